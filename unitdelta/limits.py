"""Sizes past which a run is refused at once. docs/limits.md gives the reasons."""

COLUMNS = 2_000
LEVELS = 2_000
DESIGN_COLUMNS = 4_000
BUDGET = 2**20
EXACT_INPUTS = 30
REPLICATES = 10_000
REFERENCE_ROWS = 1_000_000
SEGMENTS = 100_000
SNAPSHOTS = 1_000
TOP = 1_000
JOBS = 1_024
