"""--fit gbm: scikit-learn's histogram gradient boosting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import on_threads
from unitdelta.mechanisms.base import Mechanism, coordinates, is_labels
from unitdelta.mechanisms.fitting.base import Fits, Training, check_size, no_usable_rows
from unitdelta.mechanisms.libraries import adapt
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.snapshots.partitions import Part, Partitions

_MOST_LEVELS = 255


class _Boosted(Trained):
    """Takes labels as their codes, which all snapshots share."""

    def _as_trained(self, place: int, column: pd.Series) -> pd.Series:
        return pd.Series(coordinates(column), index=column.index)


@dataclass(frozen=True)
class BoostedFitter:
    """Needs all of a snapshot's rows at once, so it runs on one machine only."""

    inputs: tuple[str, ...]
    classifier: bool
    margin: bool
    seed: int

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame

    def fit(self, data: Partitions, snapshots: Sequence[Training], notes: Notes | None) -> Fits:
        (tables,) = data.map(lambda part: [self._table(own, part) for own in snapshots])
        by_level = [is_labels(data.frames[0][name]) for name in self.inputs]
        # The same rows give the same model, so fit them once and call the mechanism unchanged.
        firsts = [next(n for n, t in enumerate(tables) if t.equals(table)) for table in tables]
        distinct = sorted(set(firsts))
        fitted = on_threads(lambda n: self._fit(snapshots[n], tables[n], by_level), distinct)
        results = [fitted[distinct.index(first)] for first in firsts]
        reports = [
            {**report, "snapshot": snapshot.name}
            for snapshot, (_, report) in zip(snapshots, results, strict=True)
        ]
        return Fits([mechanism for mechanism, _ in results], reports if notes else [])

    def _table(self, snapshot: Training, part: Part) -> pd.DataFrame:
        """Inputs, target, draws and weights, in an order that does not depend on the file's."""
        blocks = []
        for rows in snapshot.rows(part):
            draws = np.ones(len(rows.frame)) if rows.draws is None else rows.draws
            columns = [coordinates(rows.frame[name]) for name in self.inputs]
            weights = [] if rows.weights is None else [rows.weights]
            usable = np.isfinite(rows.target) & (draws > 0)
            blocks.append(np.column_stack([*columns, rows.target, draws, *weights])[usable])
        table = pd.DataFrame(np.vstack(blocks))
        if table.empty:
            raise no_usable_rows(snapshot.name)
        order = np.argsort(pd.util.hash_pandas_object(table, index=False).to_numpy(), kind="stable")
        return table.iloc[order].reset_index(drop=True)

    def _fit(
        self, snapshot: Training, table: pd.DataFrame, by_level: list[bool]
    ) -> tuple[Mechanism, dict[str, Any]]:
        width = len(self.inputs)
        rows = table.to_numpy().repeat(table[width + 1].astype(int), axis=0)
        X, y, weights = rows[:, :width], rows[:, width], rows[:, -1] if snapshot.weight else None
        check_size(snapshot.name, y)
        for place, name in enumerate(self.inputs):
            if by_level[place] and (levels := table[place].nunique()) > _MOST_LEVELS:
                raise UnitdeltaError(
                    f"Column {name} has {levels:,} levels; --fit gbm takes up to {_MOST_LEVELS}.",
                    f"Merge the rare ones, or use --ignore '{name}'.",
                )
            if np.isnan(X[:, place]).all():
                X[:, place] = 0  # nothing to learn from, and scikit-learn cannot bin it
        if self.classifier and y.min() == y.max():
            raise UnitdeltaError(f"The target has only one class in {snapshot.name}.")
        kind = HistGradientBoostingClassifier if self.classifier else HistGradientBoostingRegressor
        model = kind(categorical_features=by_level, early_stopping=False, random_state=self.seed)
        estimator = adapt(model.fit(X, y, sample_weight=weights))
        assert estimator is not None
        estimator.levels = {}  # those are codes, not the snapshots' labels
        output = Output(1 if self.classifier else None, None, self.margin, estimator.link)
        fitted = estimator.predict(X, replace(output, margin=False))
        spread = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        r2 = 1 - np.average((y - fitted) ** 2, weights=weights) / spread if spread else np.nan
        mechanism = _Boosted(f"fitted to {snapshot.name}", estimator, output, self.inputs)
        return mechanism, {"rows": len(y), "r2": r2, "r2_kind": "in-sample"}
