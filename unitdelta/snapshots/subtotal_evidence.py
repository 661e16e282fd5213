"""Whether a column of numbers bears out that some suspect rows sum up the others."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints

_ROUNDING = 1e-3
_MOST_LEVELS = 4  # of subtotals within subtotals
_MANY_MATCHES = 5  # too many for chance, wherever they stand


class Evidence(IntEnum):
    """How strongly a column of numbers says that the suspects are subtotals."""

    NONE = 0
    LIKELY = 1
    CERTAIN = 2


@dataclass(frozen=True)
class _Blocks:
    """Each suspect, beside the rows between it and the suspect before it."""

    claimed: Floats  # the suspects' own values
    sums: Floats
    sizes: Ints  # the number of values that are not 0
    ends_the_file: bool  # as a report's last subtotal does

    @classmethod
    def of(cls, values: Floats, suspects: Bools) -> "_Blocks":
        """A suspect that is 0, or follows nothing but zeros, tells nothing and is left out."""
        claimed = values[suspects]
        others = values[~suspects]
        block_of = np.cumsum(suspects)[~suspects]
        sums = np.bincount(block_of, others, len(claimed) + 1)[:-1]
        sizes = np.bincount(block_of[others != 0], minlength=len(claimed) + 1)[:-1]
        telling = (claimed != 0) & (sizes > 0)
        return cls(claimed[telling], sums[telling], sizes[telling], bool(suspects[-1]))

    @classmethod
    def both_ways(cls, values: Floats, suspects: Bools) -> tuple["_Blocks", "_Blocks"]:
        """A subtotal stands below its rows, or above them."""
        return cls.of(values, suspects), cls.of(values[::-1], suspects[::-1])

    def evidence_of_sums(self) -> Evidence:
        """How strongly these blocks say that each suspect is the sum of its own."""
        matches = _close(self.claimed, self.sums)
        has_several_rows = self.sizes > 1
        most_match = 2 * matches.sum() > len(matches) and has_several_rows[matches].any()
        like_a_report = matches.sum() > 1 and self.ends_the_file
        if most_match and (like_a_report or matches.sum() >= _MANY_MATCHES):
            return Evidence.CERTAIN
        # Rounded figures come near their subtotal, and suppressed ones leave it larger.
        all_near = (self.sums > 0).all() and (self.claimed >= 0.9 * self.sums).all()
        roughly_a_report = all_near and has_several_rows.sum() > 1 and self.ends_the_file
        return Evidence.LIKELY if most_match or roughly_a_report else Evidence.NONE

    def are_means(self) -> bool:
        """A value is some rows' mean by chance far more often, so every suspect has to be one."""
        varied = len(np.unique(self.claimed)) > 1 and (self.sizes > 1).sum() > 1
        all_match = bool(_close(self.claimed, self.sums / self.sizes).all())
        return bool(varied) and self.ends_the_file and all_match


def evidence_of_sums(values: Floats, suspects: Bools) -> Evidence:
    """Whether the suspects add up all the other rows, in whatever order, or block by block."""
    others = values[~suspects]
    for depth in range(1, min(_MOST_LEVELS, suspects.sum()) + 1):
        # Subtotals are fewer than the rows that they sum, where two halves may just be equal.
        are_few = 1.5 * np.count_nonzero(values[suspects]) <= depth * np.count_nonzero(others)
        if are_few and _close(values[suspects].sum(), depth * others.sum()):
            return Evidence.CERTAIN
    return max(blocks.evidence_of_sums() for blocks in _Blocks.both_ways(values, suspects))


def evidence_of_means(values: Floats, suspects: Bools) -> Evidence:
    """Whether each suspect is the mean of the block of rows beside it."""
    # In a sorted column of years, every row is the mean of the rows beside it.
    repeats = (values == np.roll(values, 1)) | (values == np.roll(values, -1))
    if repeats[suspects].all():
        return Evidence.NONE
    found = any(blocks.are_means() for blocks in _Blocks.both_ways(values, suspects))
    return Evidence.CERTAIN if found else Evidence.NONE


def _close(claimed: Floats, computed: Floats) -> Bools:
    return (claimed != 0) & (abs(claimed - computed) <= _ROUNDING * abs(claimed))
