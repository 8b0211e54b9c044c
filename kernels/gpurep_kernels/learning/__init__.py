"""Thousands of small fits at once.

A fit is one row of `roles`, an int8 array of fits x samples: 1 for a training case, 0 for a
training control, and `HELD_OUT` for a sample that is only scored.
"""

HELD_OUT = -1
