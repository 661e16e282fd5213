"""--weight: a row of weight 0 is absent, and a missing or negative weight is an error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError, counted
from unitdelta.notes import Notes
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.labels import as_labels
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source


def present_rows(request: Request, source: Source, before: int = 0) -> Ints | None:
    """None if all of them are. `before` counts the rows ahead of this piece."""
    if request.weight is None:
        return None
    weights = numbers_in(request.weight, source, "--weight")
    wrong = ~np.isfinite(weights) | ((weights < 0) & (not request.signed_weights))
    if wrong.any():
        row = int(wrong.argmax())
        ids = [
            f"{n} {as_labels(source.column(n)[row : row + 1])[0]}"
            for n in request.ids
            if n in source.positions
        ]
        where = f"{source.name}, {', '.join(ids) or f'data row {before + row + 1:,}'}"
        if weights[row] < 0:
            raise UnitdeltaError(
                f"{where}: the weight {request.weight} is negative ({weights[row]:g}).",
                "Net returns are allowed with --total and a --model. Otherwise correct that row.",
            )
        raise UnitdeltaError(
            f"{where}: the weight {request.weight} is missing.", "Fill it in; 0 means absent."
        )
    return None if weights.all() else np.flatnonzero(weights)


def warn_of_lost_amounts(request: Request, source: Source, present: Ints, notes: Notes) -> None:
    absent = source.selected(np.setdiff1d(np.arange(source.rows), present))
    for name in request.amounts:
        amounts = np.nan_to_num(numbers_in(name, absent, None))
        if amounts.any():
            notes.warn(
                f"{source.name} has {amounts.sum():,.2f} of {name} in "
                f"{counted(int(np.count_nonzero(amounts)), 'unit')} whose {request.weight} is 0. "
                "They count as absent, so the figures are without that amount."
            )


def weights_of(frame: pd.DataFrame, weight: str | None) -> Floats:
    """1 without --weight, and 0 in a frame that stands for no row."""
    if weight is None:
        return np.ones(len(frame))
    return frame[weight].to_numpy(np.float64) if weight in frame else np.zeros(len(frame))


def require_rows(names: Sequence[str], rows: Sequence[int]) -> None:
    for name, count in zip(names, rows, strict=True):
        if not count:
            raise UnitdeltaError(f"Every row of {name} has weight 0.", "Check --weight.")
