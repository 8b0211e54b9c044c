"""Cohorts with a known answer."""

from gpurep.simulate.settings import Scenario
from gpurep.simulate.writing import Simulation, simulate

__all__ = ["Scenario", "Simulation", "simulate"]
