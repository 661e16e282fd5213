"""Read and check --weight. A row of weight 0 is absent from its snapshot."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError, counted
from unitdelta.notes import Notes
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.labels import as_labels
from unitdelta.snapshots.snapshot import Amount, Request
from unitdelta.snapshots.source import Source


def present_rows(request: Request, source: Source, rows_before: int = 0) -> Ints | None:
    """Find the rows whose weight is not 0, or give None if that is all of them.

    A missing weight is an error, and so is a negative one unless the request allows it. Where the
    source is a piece of a file, `rows_before` counts the rows ahead of it, for that message.
    """
    if request.weight is None:
        return None
    weights = numbers_in(request.weight, source, "--weight")
    is_wrong = ~np.isfinite(weights)
    if not request.signed_weights:
        is_wrong |= weights < 0
    if is_wrong.any():
        row = int(is_wrong.argmax())
        row_name = _id_of_row(request.ids, source, row) or f"data row {rows_before + row + 1:,}"
        raise _bad_weight(f"{source.name}, {row_name}", request.weight, weights[row])
    return None if weights.all() or request.keeps_weightless else np.flatnonzero(weights)


def _id_of_row(ids: Sequence[str], source: Source, row: int) -> str:
    """Write a row's id, as in "shop 7, sku A". It is empty if the source has no id columns."""
    cells = []
    for name in ids:
        if name in source.positions:
            (label,) = as_labels(source.column(name)[row : row + 1])
            cells.append(f"{name} {label}")
    return ", ".join(cells)


def _bad_weight(where: str, name: str, weight: float) -> UnitdeltaError:
    """Word the error for a weight that is negative or missing."""
    if weight < 0:
        return UnitdeltaError(
            f"{where}: the weight {name} is negative ({weight:g}).",
            "Net returns are allowed with --amount or --total, unless a model is fitted. "
            "Otherwise correct that row.",
        )
    return UnitdeltaError(f"{where}: the weight {name} is missing.", "Fill it in; 0 means absent.")


def warn_of_lost_amounts(request: Request, source: Source, present: Ints, notes: Notes) -> None:
    """Warn of each amount, such as revenue, that drops out with the rows that are not present."""
    absent = source.selected(np.setdiff1d(np.arange(source.rows), present))
    for amount in request.amounts:
        lost = _amount_per_row(amount, absent)
        if lost.any():
            name = "*".join(amount)
            units = counted(int(np.count_nonzero(lost)), "unit")
            notes.warn(
                f"{source.name} has {lost.sum():,.2f} of {name} in {units} whose {request.weight} "
                "is 0. They count as absent, so the figures are without that amount."
            )


def _amount_per_row(amount: Amount, source: Source) -> Floats:
    """Multiply the columns that `amount` names, such as price and quantity, in each row.

    A gap gives 0, and so does whatever cannot be read as a number.
    """
    try:
        factors = [numbers_in(name, source, None) for name in amount]
    except UnitdeltaError:  # if the run needs the column, the reading itself will report that
        return np.zeros(source.rows)
    return np.nan_to_num(np.prod(factors, axis=0))


def weights_of(frame: pd.DataFrame, weight: str | None) -> Floats:
    """Give each row's weight, which is 1 without --weight.

    It is 0 if the frame lacks the column `weight`. Such a frame stands for a snapshot that these
    units are not in.
    """
    if weight is None:
        return np.ones(len(frame))
    if weight not in frame:
        return np.zeros(len(frame))
    return frame[weight].to_numpy(np.float64)


def require_rows(names: Sequence[str], rows: Sequence[int]) -> None:
    """Raise if one of the named snapshots has no rows left once those of weight 0 are gone."""
    for name, count in zip(names, rows, strict=True):
        if not count:
            raise UnitdeltaError(f"Every row of {name} has weight 0.", "Check --weight.")
