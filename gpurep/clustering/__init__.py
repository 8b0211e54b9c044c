"""Neighbours, complete linkage and consensus."""
