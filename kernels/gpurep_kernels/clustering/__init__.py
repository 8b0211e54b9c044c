"""Close pairs, complete linkage, consensus and the nearest of fixed centres."""
