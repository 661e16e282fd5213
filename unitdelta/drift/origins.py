"""Find the inputs whose new values are another input's old ones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.drift.inputs import Input

_PROBED_UNITS = 500
_FEWEST_UNITS = 10
_LEAST_CHANGED = 0.05
_GAP = -20.0  # where a missing value lies, which is away from any usual number
_SPAN_OF_LABELS = 16  # about that of numbers, so that both count alike


def origins_of(inputs: Sequence[Input]) -> dict[Input, Input]:
    """For each input whose new values are far closer to another's old ones, that other."""
    suspects = [column for column in inputs if _can_be_traced(column)]
    if len(suspects) < 2:
        return {}
    old, new = np.stack([_comparable_values(column) for column in suspects], axis=1)
    # Mean squared distances, as (new input, old input), by (a − b)² = a² + b² − 2ab.
    squares = (new**2).mean(axis=1)[:, None] + (old**2).mean(axis=1)
    distances = squares - 2 * new @ old.T / old.shape[1]
    between_strangers = squares - 2 * np.outer(new.mean(axis=1), old.mean(axis=1))
    far_closer = _far_closer(unit_count=old.shape[1])
    origins = {}
    for position, closest in enumerate(distances.argmin(axis=1)):
        # Two inputs whose levels merely crossed are no closer unit by unit than by chance.
        yardstick = min(distances[position, position], between_strangers[position, closest])
        if closest != position and distances[position, closest] < far_closer * yardstick:
            origins[suspects[position]] = suspects[closest]
    return origins


def _far_closer(unit_count: int) -> float:
    """The share of a squared distance that counts as far closer. Few units need a closer match."""
    if unit_count >= 200:
        return 0.45
    return 0.15 if unit_count >= 30 else 0.01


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
        places = hashes / np.iinfo(np.uint64).max * _SPAN_OF_LABELS
    else:
        places = np.arcsinh(values)  # like a logarithm, so that large numbers do not outweigh all
    return np.where(is_gap, _GAP, places)
