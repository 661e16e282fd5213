"""--fit gbm: scikit-learn's histogram gradient boosting."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import on_threads
from unitdelta.mechanisms.base import Mechanism, coordinates, is_labels
from unitdelta.mechanisms.fitting.base import (
    FitReport,
    Fits,
    Training,
    TrainingRows,
    check_size,
    no_usable_rows,
)
from unitdelta.mechanisms.libraries import adapt
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.snapshots.partitions import Partition, Partitions

_MOST_LEVELS = 255  # scikit-learn's own limit


class _BoostedMechanism(Trained):
    """A boosted fit. It takes labels as their codes, which all snapshots share."""

    def _as_trained(self, position: int, column: pd.Series) -> pd.Series:
        """The column as floats, which is how every input was trained on."""
        return pd.Series(coordinates(column), index=column.index)


class _Sample(NamedTuple):
    """The arrays that scikit-learn learns from, in which a row occurs once per draw."""

    X: Floats  # (rows, inputs)
    y: Floats  # (rows,)
    weights: Floats | None  # (rows,)


class _BoostedFit(NamedTuple):
    """One fitted model, and what run.json says of it."""

    mechanism: Mechanism
    report: FitReport


@dataclass(frozen=True)
class BoostedFitter:
    """Fits boosted trees. It needs all of a snapshot's rows at once, so one machine only."""

    inputs: tuple[str, ...]
    _: KW_ONLY
    classifier: bool
    margin: bool  # explain a classifier's log-odds, and not its probability
    seed: int

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame

    def fit(self, data: Partitions, trainings: Sequence[Training], notes: Notes | None) -> Fits:
        """Fit a model to each training, side by side on threads."""

        def tables_of(partition: Partition) -> list[pd.DataFrame]:
            return [self._table(training, partition) for training in trainings]

        (tables,) = data.map(tables_of)  # on one machine, there is a single partition
        holds_labels = [is_labels(data.frames[0][name]) for name in self.inputs]

        def fit_one(position: int) -> _BoostedFit:
            return self._fit_table(trainings[position].name, tables[position], holds_labels)

        # The same rows give the same model, so fit them once and call the mechanism unchanged.
        first_equals = [_first_equal(table, tables) for table in tables]
        distinct = sorted(set(first_equals))
        fit_at = dict(zip(distinct, on_threads(fit_one, distinct), strict=True))
        fits = [fit_at[position] for position in first_equals]

        mechanisms = [fit.mechanism for fit in fits]
        if notes is None:  # a bootstrap replicate needs no reports
            return Fits(mechanisms, [])
        reports = [
            {**fit.report, "snapshot": training.name}
            for training, fit in zip(trainings, fits, strict=True)
        ]
        return Fits(mechanisms, reports)

    def _table(self, training: Training, partition: Partition) -> pd.DataFrame:
        """The training's usable rows, in an order that does not depend on the file's.

        The inputs' columns are labelled by their positions. After them come "target", "draws"
        (how often a bootstrap drew the row, or else 1) and, under --weight, "weight".
        """
        labels = [*range(len(self.inputs)), "target", "draws"]
        if training.weight:
            labels.append("weight")
        per_snapshot = [self._usable_rows(rows) for rows in training.rows(partition)]
        table = pd.DataFrame(np.vstack(per_snapshot), columns=labels)
        if table.empty:
            raise no_usable_rows(training.name)
        hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
        order = np.argsort(hashes, kind="stable")
        return table.iloc[order].reset_index(drop=True)

    def _usable_rows(self, rows: TrainingRows) -> Floats:
        """The rows that have a target and were drawn, as (rows, columns of `_table`)."""
        draws = np.ones(len(rows.frame)) if rows.draws is None else rows.draws
        columns = [coordinates(rows.frame[name]) for name in self.inputs]
        columns += [rows.target, draws]
        if rows.weights is not None:
            columns.append(rows.weights)
        usable = np.isfinite(rows.target) & (draws > 0)
        return np.column_stack(columns)[usable]

    def _fit_table(self, name: str, table: pd.DataFrame, holds_labels: list[bool]) -> _BoostedFit:
        """Fit one model to a table from `_table`. `holds_labels` has a flag per input."""
        sample = self._sample(table)
        check_size(name, sample.y)
        self._check_level_counts(table, holds_labels)
        if self.classifier and sample.y.min() == sample.y.max():
            raise UnitdeltaError(f"The target has only one class in {name}.")

        estimator = self._train(sample, holds_labels)
        # A classifier's output is its second class, the one whose target is 1.
        class_column = 1 if self.classifier else None
        output = Output(class_column, margin=self.margin, link=estimator.link)
        predicted = estimator.predict(sample.X, replace(output, margin=False))
        report = {"rows": len(sample.y), "r2": _r2(sample, predicted), "r2_kind": "in-sample"}
        mechanism = _BoostedMechanism(f"fitted to {name}", estimator, output, self.inputs)
        return _BoostedFit(mechanism, report)

    def _sample(self, table: pd.DataFrame) -> _Sample:
        """Repeat each row of a table from `_table` as often as it was drawn."""
        draws = table["draws"].to_numpy().astype(int)
        inputs = table.iloc[:, : len(self.inputs)]
        X = inputs.to_numpy().repeat(draws, axis=0)
        y = table["target"].to_numpy().repeat(draws)
        weights = table["weight"].to_numpy().repeat(draws) if "weight" in table else None
        for column in X.T:
            if np.isnan(column).all():
                column[:] = 0  # nothing to learn from, and scikit-learn cannot bin it
        return _Sample(X, y, weights)

    def _check_level_counts(self, table: pd.DataFrame, holds_labels: list[bool]) -> None:
        """Refuse an input with more levels than scikit-learn takes."""
        for position, name in enumerate(self.inputs):
            if not holds_labels[position]:
                continue
            levels = table[position].nunique()
            if levels > _MOST_LEVELS:
                raise UnitdeltaError(
                    f"Column {name} has {levels:,} levels; --fit gbm takes up to {_MOST_LEVELS}.",
                    f"Merge the rare ones, or use --ignore '{name}'.",
                )

    def _train(self, sample: _Sample, holds_labels: list[bool]) -> Estimator:
        """Train scikit-learn's model, and adapt it as a user's own would be."""
        if self.classifier:
            model_class = HistGradientBoostingClassifier
        else:
            model_class = HistGradientBoostingRegressor
        model = model_class(
            categorical_features=holds_labels, early_stopping=False, random_state=self.seed
        )
        model.fit(sample.X, sample.y, sample_weight=sample.weights)
        estimator = adapt(model)
        assert estimator is not None
        # The model knows its levels as codes, which must not be matched with the snapshots' labels.
        estimator.levels = {}
        return estimator


def _first_equal(table: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> int:
    """The position of the first of `tables` that has the same rows as `table`."""
    return next(position for position, other in enumerate(tables) if other.equals(table))


def _r2(sample: _Sample, predicted: Floats) -> float:
    """The share of the target's variance that is predicted, or NaN for a constant target."""
    mean = np.average(sample.y, weights=sample.weights)
    variance = np.average((sample.y - mean) ** 2, weights=sample.weights)
    if not variance:
        return np.nan
    mean_squared_error = np.average((sample.y - predicted) ** 2, weights=sample.weights)
    return 1 - mean_squared_error / variance
