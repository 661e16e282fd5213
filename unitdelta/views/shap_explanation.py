"""A run as a shap.Explanation, for shap's own plots."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.errors import optional
from unitdelta.findings.shared.finished_run import FinishedRun

if TYPE_CHECKING:
    from shap import Explanation


def to_shap(run: FinishedRun, units: pd.DataFrame) -> "Explanation":
    """The unit table `units` as an Explanation, in which each cause is a feature.

    A feature's data is the new value of the cause's column. It is blank for a cause that has no
    single column, such as the mechanism or a group, and in a run that kept no values.
    """
    run.require_units()
    # In a review the mechanism is the only player, and so its parts say more.
    names = run.causes.parts if run.is_review else list(run.causes.players)
    causes = [run.causes[name] for name in names]
    values = run.table("values")
    numbers = np.full((len(units), len(causes)), np.nan)
    shown = np.full(numbers.shape, "", object)  # or shap would label the mechanism with nan
    for position, cause in enumerate(causes):
        if values is None or len(cause.columns) != 1:
            continue
        column = values.get(f"fg_{cause.columns[0]}")
        if column is not None:
            shown[:, position] = column
            numbers[:, position] = _as_numbers(column)

    start_column, _ = run.causes.ends
    return optional("shap", "shap").Explanation(
        values=units[names].to_numpy(),
        base_values=units[start_column].to_numpy(),
        data=numbers,
        display_data=shown,
        feature_names=[cause.label for cause in causes],
    )


def _as_numbers(column: pd.Series) -> np.ndarray:
    """A column's values, or for labels and dates their ranks, which shap's plots colour by."""
    if column.dtype.kind in "ifb":
        return column.to_numpy()
    ranks, _ = pd.factorize(column, sort=True)
    return ranks
