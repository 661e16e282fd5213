"""Decide which of a column's values get a level of their own. The others share one."""

from typing import NamedTuple

import numpy as np

from unitdelta.arrays import BG, FG, Bools, Floats, Ints

_RARE_SHARE = 0.005  # of the weight
_ENOUGH_ROWS = 200  # to tell a level's mean, however small its share
# Rare levels differ if their means vary this many times as much as chance would make them, and
# also this many standard errors more.
_LEAST_VARIANCE_RATIO = 1.5
_STANDARD_ERRORS = 4


class PooledSample(NamedTuple):
    """The samples of both snapshots, end to end. Each array has an entry per row."""

    sides: Ints
    shares: Floats  # of the weight of both, in which each snapshot has half
    stands_for: Floats  # rows
    deviations: Floats  # the value, less its snapshot's mean


def levels_to_keep(codes: Ints, level_count: int, sample: PooledSample, most: int) -> Ints:
    """The levels that stay apart, in order: at most `most`. A missing value has the code -1.

    A level is rare if it has little of the weight, and also few rows. Rare levels mostly add noise,
    so they are joined. But hundreds of products may each be rare and still each have its own
    price, so they stay apart if their values clearly differ. So do those that came or went.
    """
    has_level = codes >= 0
    codes = codes[has_level]
    shares = np.bincount(codes, sample.shares[has_level], level_count)
    rows = np.bincount(codes, sample.stands_for[has_level], level_count)
    is_kept = shares > 0
    is_rare = is_kept & (shares < _RARE_SHARE) & (rows < _ENOUGH_ROWS)
    deviations = sample.deviations[has_level]
    if is_rare.sum() > 1 and not _differ(is_rare, codes, deviations):
        is_kept &= ~is_rare | _came_or_went(is_rare, codes, sample.sides[has_level], deviations)
    # Rounding keeps the last bits of a sum from deciding between levels of equal weight.
    heaviest_first = np.argsort(-shares.round(12), kind="stable")
    return np.sort(heaviest_first[is_kept[heaviest_first]][:most])


def _came_or_went(is_rare: Bools, codes: Ints, sides: Ints, deviations: Floats) -> Bools:
    """The rare levels that only one snapshot has, if their values clearly differ from its mean.

    Joined with the others, they would make a change of mix look like one of rate.
    """
    came_or_went = np.zeros(len(is_rare), dtype=bool)
    for side in (BG, FG):
        is_lacking = np.bincount(codes[sides != side], minlength=len(is_rare)) == 0
        is_only_here = is_rare & is_lacking
        values = deviations[is_only_here[codes]]
        if len(values) < 2:
            continue
        spread = max(values.std(ddof=1), deviations[sides == side].std())
        if abs(values.mean()) > _STANDARD_ERRORS * spread / np.sqrt(len(values)):
            came_or_went |= is_only_here
    return came_or_went


def _differ(is_rare: Bools, codes: Ints, values: Floats) -> bool:
    """Whether the rare levels' values differ clearly, by an analysis of variance."""
    in_rare_level = is_rare[codes]
    _, codes = np.unique(codes[in_rare_level], return_inverse=True)
    values = values[in_rare_level]
    rows = np.bincount(codes)
    means = np.bincount(codes, values) / rows
    freedom_between = len(rows) - 1
    freedom_within = len(values) - len(rows)
    if freedom_within < freedom_between / 2:  # most levels have one row, as ids do
        return False
    between = rows @ (means - values.mean()) ** 2 / freedom_between
    within = ((values - means[codes]) ** 2).sum() / freedom_within
    standard_error = np.sqrt(2 / freedom_between + 2 / freedom_within)
    return bool(
        between > within * max(_LEAST_VARIANCE_RATIO, 1 + _STANDARD_ERRORS * standard_error)
    )
