"""Sizes past which a run is refused. docs/limits.md says why, and when each is checked."""

COLUMNS = 2_000  # columns in one snapshot's file or table
LEVELS = 2_000  # levels of one input in a linear fit
DESIGN_COLUMNS = 4_000  # coefficients in a linear fit, apart from the intercept
BUDGET = 2**20  # model evaluations per unit (--budget)
EXACT_INPUTS = 30  # changed inputs of one unit under --solver exact
REPLICATES = 10_000  # refits (--bootstrap)
REFERENCE_ROWS = 1_000_000  # background rows that are drawn (--reference-size)
SEGMENTS = 100_000  # segments that --by gives
COMPARED_SEGMENTS = 5_000  # the same in compare, which solves each on its own
JUDGED_ROWS = 50_000_000  # of a snapshot whose performance is measured, on a single machine
SNAPSHOTS = 1_000  # snapshots in a series
TOP = 1_000  # units, segments and hotspots that are listed (--top)
BINS = 1_000  # ranges that a numeric --by column is cut into (--bins)
REASONS = 100  # reasons given for each unit (--reasons)
JOBS = 1_024  # cores or local workers (--jobs)
LARGEST = 1e150  # the absolute size of an output, or of a value in a fit
