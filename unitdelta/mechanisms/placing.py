"""Find the columns of level lists that a model kept in order, but without their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.levels import level_codes

Placing = tuple[int, ...]  # per list, its input's position


@dataclass(frozen=True)
class Slot:
    """An input that held only whole numbers from 0 up in training, as codes do."""

    place: int
    low: float
    high: float
    by_level: bool  # the model splits it as a category


def place_lists(
    lists: Sequence[tuple[Any, ...]], slots: Sequence[Slot], columns: Mapping[int, pd.Series]
) -> dict[int, tuple[Any, ...]]:
    """The placing, in order, that fits the columns' distinct values best."""
    # By the number of lists placed so far: the best fit, and up to two placings that have it.
    best: dict[int, tuple[float, list[Placing]]] = {0: (0.0, [()])}
    for slot in slots:
        for count in sorted(set(best) - {len(lists)}, reverse=True):
            fit = _fit(slot, lists[count], columns[slot.place])
            if fit is not None:
                fit = round(fit + best[count][0], 9)
                placings = [(*placing, slot.place) for placing in best[count][1]]
                rival, theirs = best.get(count + 1, (-np.inf, []))
                if fit >= rival:
                    best[count + 1] = fit, (theirs * (fit == rival) + placings)[:2]
    found = [dict(zip(p, lists, strict=True)) for p in best.get(len(lists), (0, []))[1]]
    recoded = [{n: v for n, v in own.items() if v != tuple(range(len(v)))} for own in found]
    if not found or recoded[0] != recoded[-1]:
        raise UnitdeltaError(
            f"This LightGBM model was trained on {len(lists)} pandas Categoricals, "
            "and does not record which columns those were.",
            "Name each of them with --categorical.",
        )
    return found[0]


def _fit(slot: Slot, levels: tuple[Any, ...], values: pd.Series) -> float | None:
    """How much better the values read as these levels than as the numbers seen in training."""
    values = values.dropna()
    known = np.mean(level_codes(values, levels) >= 0) if len(values) else 0
    numbers = pd.to_numeric(values.astype(object), errors="coerce")
    if slot.high >= len(levels) or not (known or numbers.isna().all()):
        return None
    plain = numbers.between(slot.low, slot.high).mean() if len(values) else 0
    hints = 0.1 * (slot.high == len(levels) - 1) + 0.01 * slot.by_level
    return float(2 * is_labels(values) + known - plain + hints)
