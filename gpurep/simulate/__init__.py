"""Cohorts with a known answer."""
