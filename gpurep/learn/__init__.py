"""Selection, models, holdouts, permutations and metrics."""
