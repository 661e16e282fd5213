"""--hotspots: groups of units, each named by a short rule, in which a cause stands out.

`meter.py` measures them, `search.py` finds the rules, and `rules.py` spells and applies them.
"""
