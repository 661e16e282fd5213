"""How a step's inputs relate to each other, for the breaks that one column alone cannot show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.drift.inputs import Input, Side, quantiles

_STEADY = 0.5  # a correlation of new with old values
_FEWEST_STEADY = 2
_MOST_INPUTS = 0.6
_WITHOUT_TAILS = (0.02, 0.98)

# For telling whose old values an input has.
_PROBED_UNITS = 500
_FEWEST_UNITS = 10
_LEAST_CHANGED = 0.05
# By the fewest units that it takes: the share of a squared distance that counts as far closer.
_FAR_CLOSER = {200: 0.45, 30: 0.15, _FEWEST_UNITS: 0.01}
_GAP = -20.0  # where a missing value lies, which is away from any usual number


def correlation(first: Floats, second: Floats) -> float:
    """The correlation of the ranks of two variables without gaps. It is 0 if either is constant."""
    ranks = [pd.Series(values).rank().to_numpy() for values in (first, second)]
    return float(_standardised(ranks[0]) @ _standardised(ranks[1]))


@dataclass(frozen=True)
class Neighbours:
    """All the inputs of one step. Each property is worked out once, if it is asked for."""

    inputs: Sequence[Input]

    @cached_property
    def origins(self) -> dict[Input, Input]:
        """For each input whose new values are far closer to another's old ones, that other."""
        suspects = [column for column in self.inputs if _can_be_traced(column)]
        if len(suspects) < 2:
            return {}
        old, new = np.stack([_comparable_values(column) for column in suspects], axis=1)
        # Mean squared distances, as (new input, old input), by (a − b)² = a² + b² − 2ab.
        squares = (new**2).mean(axis=1)[:, None] + (old**2).mean(axis=1)
        distances = squares - 2 * new @ old.T / old.shape[1]
        between_strangers = squares - 2 * np.outer(new.mean(axis=1), old.mean(axis=1))
        unit_count = old.shape[1]
        far_closer = next(share for units, share in _FAR_CLOSER.items() if unit_count >= units)
        origins = {}
        for position, closest in enumerate(distances.argmin(axis=1)):
            # Two inputs whose levels merely crossed are no closer unit by unit than by chance.
            yardstick = min(distances[position, position], between_strangers[position, closest])
            if closest != position and distances[position, closest] < far_closer * yardstick:
                origins[suspects[position]] = suspects[closest]
        return origins

    @cached_property
    def persistence(self) -> dict[Input, float]:
        """How closely each input's new values follow its old ones: 1 fully, and 0 not at all."""
        return {column: _persistence(column) for column in self.inputs}

    @cached_property
    def are_drifting(self) -> bool:
        """Whether most inputs stayed near their old values, and some of those did move."""
        steady = [column for column, value in self.persistence.items() if value >= _STEADY]
        are_most = len(steady) >= max(_FEWEST_STEADY, _MOST_INPUTS * len(self.inputs))
        return are_most and any(column.units and column.units.changed_share for column in steady)


def _persistence(column: Input) -> float:
    """The correlation of new with old values or, for labels, their agreement beyond chance."""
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


def _tamed(values: Floats, side: Side) -> Floats:
    """The values with their tails cut, lest a few of them decide a correlation."""
    low, high = quantiles(side.known, _WITHOUT_TAILS)
    return values.clip(low, high) if low < high else values


def _standardised(values: Floats) -> Floats:
    """The values less their mean, as a vector of length 1. Constant values give zeros."""
    centred = values - values.mean()
    length = np.sqrt(centred @ centred)
    return centred / length if length else centred


def _can_be_traced(column: Input) -> bool:
    """Whether an input changed enough, and tells its units apart enough, to be followed."""
    if column.units is None or len(column.units) < _FEWEST_UNITS:
        return False
    # Two flags that mark the snapshots, as this year and last year do, also change places.
    return len(column.bg.distinct) > 1 and column.units.changed_share >= _LEAST_CHANGED


def _comparable_values(column: Input) -> Floats:
    """(2, units): some units' old and new values, on a scale that all inputs share."""
    assert column.units is not None
    spacing = max(1, len(column.units) // _PROBED_UNITS)
    values = np.array([column.units.old[::spacing], column.units.new[::spacing]])
    is_gap = np.isnan(values)
    if column.kind == "labels":
        # Each column numbers its levels in its own way, so a label's text has to give its place.
        labels = column.labels.to_numpy()[np.where(is_gap, 0, values).astype(int)]
        hashes = pd.util.hash_array(labels.ravel()).reshape(labels.shape)
        places = hashes / 2.0**60
    else:
        places = np.arcsinh(values)  # like a logarithm, so that large numbers do not outweigh all
    return np.where(is_gap, _GAP, places)
