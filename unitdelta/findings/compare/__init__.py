"""The findings of `compare`, which has no units to measure.

Each reads a `Comparison` in its `of_comparison`, in place of having a meter. `drivers.py` is a
short example.
"""
