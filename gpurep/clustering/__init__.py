"""Neighbours, complete linkage and consensus."""

from gpurep.clustering.clusters import Clusters, cluster
from gpurep.clustering.neighbors import Neighbors, neighbors

__all__ = ["Clusters", "Neighbors", "cluster", "neighbors"]
