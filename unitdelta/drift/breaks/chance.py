"""Tell a real rise in a share from the luck of a few rows."""

import math

FEWEST_ROWS = 5  # that show a fault; fewer may be an oddity of the data
_STANDARD_ERRORS = 4  # chance gives such a rise about once in 30,000 times


def surely_rose(before: float, rows_before: int, after: float, rows_after: int) -> bool:
    """Whether a share rose by more than chance allows, given the rows behind each of the two."""
    pooled = (before * rows_before + after * rows_after) / (rows_before + rows_after)
    variance = pooled * (1 - pooled) * (1 / rows_before + 1 / rows_after)
    return after - before > _STANDARD_ERRORS * math.sqrt(max(variance, 0))
