"""How closely an input's new values follow its old ones, unit by unit."""

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.drift.inputs import Input, Side, quantiles

_WITHOUT_TAILS = (0.02, 0.98)


def persistence(column: Input) -> float:
    """The correlation of new with old values or, for labels, their agreement beyond chance.

    It is 1 if they follow fully, and 0 if not at all.
    """
    assert column.units is not None
    if not column.units.changed_share:
        return 1.0
    in_both = column.units.in_both
    if not (in_both.any() and column.has_values):
        return 0.0
    old = column.units.old[in_both]
    new = column.units.new[in_both]
    if column.kind != "labels":
        return float(_standardised(_tamed(old, column.bg)) @ _standardised(_tamed(new, column.fg)))
    # This is Cohen's kappa.
    pairs_alike = column.bg.counts @ column.fg.count_of(column.bg.distinct)
    by_chance = pairs_alike / len(column.bg.known) / len(column.fg.known)
    return 1.0 if by_chance == 1 else (np.mean(old == new) - by_chance) / (1 - by_chance)


def rank_correlation(first: Floats, second: Floats) -> float:
    """The correlation of the ranks of two variables without gaps. It is 0 if either is constant."""
    ranks = [pd.Series(values).rank().to_numpy() for values in (first, second)]
    return float(_standardised(ranks[0]) @ _standardised(ranks[1]))


def _tamed(values: Floats, side: Side) -> Floats:
    """The values with their tails cut, lest a few of them decide a correlation."""
    low, high = quantiles(side.known, _WITHOUT_TAILS)
    return values.clip(low, high) if low < high else values


def _standardised(values: Floats) -> Floats:
    """The values less their mean, as a vector of length 1. Constant values give zeros."""
    centred = values - values.mean()
    length = np.sqrt(centred @ centred)
    return centred / length if length else centred
