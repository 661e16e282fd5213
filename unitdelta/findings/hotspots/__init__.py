"""--hotspots: groups of units, each named by a short rule, in which a cause stands out.

`meter.py` measures them, and `search.py` finds the rules. `snapshots/conditions.py` spells those.
"""
