"""Judge whether a column of numbers bears out that some suspect rows sum up the others."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints

_ROUNDING = 1e-3
_MOST_LEVELS = 4  # of subtotals within subtotals
_MANY_MATCHES = 5  # too many for chance, wherever they stand
_NEARLY = 0.9  # the share of its rows' sum that a subtotal of rounded figures reaches
_ROWS_PER_SUBTOTAL = 1.5  # at the least


class Evidence(IntEnum):
    """How strongly a column of numbers says that the suspects are subtotals."""

    NONE = 0
    LIKELY = 1
    CERTAIN = 2


@dataclass(frozen=True)
class _Blocks:
    """A column of numbers, cut into blocks that each end in a suspect.

    A suspect is a row that may be a subtotal, as its label suggests. Its block is the rows between
    it and the suspect before it. Each array has one entry per suspect.
    """

    claimed: Floats  # the suspects' own values
    sums: Floats  # of each block's values
    value_counts: Ints  # how many of each block's values are not 0
    ends_the_file: bool  # whether the last row is a suspect, as a report's last subtotal is

    @classmethod
    def of(cls, values: Floats, suspects: Bools) -> "_Blocks":
        """Cut a column into blocks that each end in a suspect.

        A suspect that is 0, or follows nothing but zeros, tells nothing and is left out.
        """
        claimed = values[suspects]
        others = values[~suspects]
        block_of = np.cumsum(suspects)[~suspects]
        block_count = len(claimed) + 1  # the rows after the last suspect make one more, to drop
        sums = np.bincount(block_of, others, block_count)[:-1]
        value_counts = np.bincount(block_of[others != 0], minlength=block_count)[:-1]
        telling = (claimed != 0) & (value_counts > 0)
        return cls(
            claimed[telling], sums[telling], value_counts[telling], ends_the_file=bool(suspects[-1])
        )

    @classmethod
    def both_ways(cls, values: Floats, suspects: Bools) -> tuple["_Blocks", "_Blocks"]:
        """Cut a column from each end, since a subtotal stands below its rows or above them."""
        return cls.of(values, suspects), cls.of(values[::-1], suspects[::-1])

    def evidence_of_sums(self) -> Evidence:
        """How strongly these blocks say that each suspect is the sum of its block."""
        matches = _close(self.claimed, self.sums)
        has_several_rows = self.value_counts > 1
        # A match with a block of one row may be just a repeated value, so some block must be
        # longer.
        most_match = 2 * matches.sum() > len(matches) and has_several_rows[matches].any()
        like_a_report = matches.sum() > 1 and self.ends_the_file
        if most_match and (like_a_report or matches.sum() >= _MANY_MATCHES):
            return Evidence.CERTAIN
        # Figures that were rounded add up to nearly their subtotal. Where some were withheld, the
        # subtotal is larger than the rest.
        all_near = (self.sums > 0).all() and (self.claimed >= _NEARLY * self.sums).all()
        roughly_a_report = all_near and has_several_rows.sum() > 1 and self.ends_the_file
        return Evidence.LIKELY if most_match or roughly_a_report else Evidence.NONE

    def are_means(self) -> bool:
        """Whether every suspect is the mean of its block.

        Most would not be enough: a value is some rows' mean by chance far more often than a sum.
        """
        # In a constant column, or with blocks of one row, the means would match and show nothing.
        varied = len(np.unique(self.claimed)) > 1 and (self.value_counts > 1).sum() > 1
        all_match = bool(_close(self.claimed, self.sums / self.value_counts).all())
        return bool(varied) and self.ends_the_file and all_match


def evidence_of_sums(values: Floats, suspects: Bools) -> Evidence:
    """Judge whether the suspects add up all the other rows, in any order, or block by block.

    `values` is a column of numbers, and `suspects` flags its rows that may be subtotals.
    """
    others = values[~suspects]
    claimed = values[suspects]
    # With subtotals by region and a grand total, the suspects add up to twice the other rows.
    # `depth` is that number of levels.
    for depth in range(1, min(_MOST_LEVELS, len(claimed)) + 1):
        # Subtotals are fewer than the rows that they sum. Without this test, two halves of a column
        # that happen to be equal would pass.
        are_few = _ROWS_PER_SUBTOTAL * np.count_nonzero(claimed) <= depth * np.count_nonzero(others)
        if are_few and _close(claimed.sum(), depth * others.sum()):
            return Evidence.CERTAIN
    return max(blocks.evidence_of_sums() for blocks in _Blocks.both_ways(values, suspects))


def evidence_of_means(values: Floats, suspects: Bools) -> Evidence:
    """Judge whether each suspect is the mean of the block of rows beside it.

    `values` is a column of numbers, and `suspects` flags its rows that may be averages.
    """
    # In a sorted column such as years, a row is the mean of its block merely by repeating it. So
    # suspects that all equal the row above or below them are no evidence.
    repeats = (values == np.roll(values, 1)) | (values == np.roll(values, -1))
    if repeats[suspects].all():
        return Evidence.NONE
    are_means = any(blocks.are_means() for blocks in _Blocks.both_ways(values, suspects))
    return Evidence.CERTAIN if are_means else Evidence.NONE


def _close(claimed: Floats, computed: Floats) -> Bools:
    """Whether each claimed value equals the computed one up to rounding. A 0 never counts."""
    return (claimed != 0) & (abs(claimed - computed) <= _ROUNDING * abs(claimed))
