"""A library's model as a mechanism: its own columns, dtypes and levels in, one score out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.mechanisms.base import Structure, Summand, is_labels, restored
from unitdelta.mechanisms.levels import are_text, level_codes
from unitdelta.mechanisms.libraries.anatomy import Linear, Reading, Trees
from unitdelta.mechanisms.libraries.estimator import Estimator, dense
from unitdelta.mechanisms.output import Output
from unitdelta.snapshots.originals import Restorer, as_objects
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.forest import Forest


@dataclass(frozen=True)
class Trained:
    """An estimator, bound to the snapshots' columns."""

    name: str
    estimator: Estimator
    output: Output
    reads: tuple[str | None, ...]  # one per entry of estimator.reads; None takes its default
    originals: Mapping[str, Restorer] = field(default_factory=dict)

    placed: Mapping[int, tuple[Any, ...]] = field(default_factory=dict)  # its level lists

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.columns.values())

    @cached_property
    def columns(self) -> dict[int, str]:
        """From a position among the estimator's inputs to the snapshots' column."""
        places = self.estimator.reads or range(len(self.reads))
        return {place: name for place, name in zip(places, self.reads, strict=True) if name}

    @cached_property
    def _known(self) -> Mapping[int, tuple[Any, ...]]:
        return {**self.estimator.levels, **self.placed}

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        known = self._known
        return {name: known[place] for place, name in self.columns.items() if place in known}

    def predict(self, frame: pd.DataFrame) -> Any:
        return self.estimator.predict(self.feed(frame), self.output)

    def structure(self) -> Structure:
        anatomy = self.estimator.anatomy(self.output)
        return Structure(tuple(map(self._summand, anatomy.readings)), anatomy.head, anatomy.scale)

    def _summand(self, reading: Reading) -> Summand:
        lineage = reading.lineage or [frozenset([place]) for place in self.columns]
        sources = [frozenset(filter(None, map(self.columns.get, places))) for places in lineage]
        if isinstance(reading.model, Linear):
            return self._sum(reading, reading.model, sources)
        return self._forest(reading, reading.model, sources)

    def _sum(self, reading: Reading, model: Linear, sources: list[frozenset[str]]) -> Summand:
        from scipy import sparse

        terms = {columns: term for term, columns in enumerate(dict.fromkeys(sources))}
        where = ([terms[columns] for columns in sources], np.arange(len(sources)))
        weights = sparse.csr_matrix((model.coefficients.astype(np.float64), where))

        def encode(frame: pd.DataFrame) -> Floats:
            features = reading.features(self.feed(frame))
            return dense(weights @ features.T)

        return Summand(Sum(model.intercept), tuple(terms), encode, model.precision, reading.margin)

    def _forest(self, reading: Reading, model: Trees, sources: list[frozenset[str]]) -> Summand:
        trees = model.forest.trees
        used: Ints = np.unique(np.concatenate([tree.feature[tree.left >= 0] for tree in trees]))
        trees = tuple(replace(tree, feature=np.searchsorted(used, tree.feature)) for tree in trees)
        # Named apart, so that `encode` does not keep the trees of every bootstrap replicate alive.
        features, absent, compares_in = reading.features, model.absent, model.compares_in

        def encode(frame: pd.DataFrame) -> Floats:
            matrix = features(self.feed(frame))
            matrix = dense(matrix if len(used) == matrix.shape[1] else matrix[:, used], absent)
            return np.require(matrix.T, compares_in, ["C", "W"])

        forest = Forest(trees, model.forest.constant)
        columns = tuple(sources[feature] for feature in used)
        return Summand(forest, columns, encode, model.precision, reading.margin)

    def feed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows with the columns, names and types that the estimator was trained on."""
        names = self.estimator.names
        fed = frame if tuple(frame.columns) == self.inputs else frame[list(self.inputs)]
        fed = fed.copy(deep=self.estimator.may_edit_input)
        for number, (place, dtype) in enumerate(zip(self.columns, fed.dtypes, strict=True)):
            if (
                dtype.kind not in "ifb"
                or place in self._known
                or self.inputs[number] in self.originals
            ):
                fed.isetitem(number, self._as_trained(place, fed.iloc[:, number]))
        if names is not None:
            fed.columns = [names[place] for place in self.columns]
        elif not self.estimator.may_edit_input:  # users' own code may read them by name
            fed.columns = list(self.columns)
        for place, value in self.estimator.defaults.items():
            if place not in self.columns and names is not None:
                fed.insert(place, names[place], value)
        return fed

    def _as_trained(self, place: int, column: pd.Series) -> pd.Series:
        estimator, levels = self.estimator, self._known.get(place)
        if estimator.codes_levels and (levels is not None or place in estimator.text):
            return column
        if levels is None:
            return restored(column, self.originals)
        if place in estimator.categories or place in self.placed:
            codes = np.nan_to_num(level_codes(column, levels), nan=-1).astype(int)
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels)), column.index)
        if not is_labels(column):
            flags = column.dtype.kind == "f" and all(isinstance(level, bool) for level in levels)
            return (
                column.map({0: False, 1: True})
                .astype(object)
                .where(column.notna(), estimator.missing_as.get(place, np.nan))
                if flags
                else restored(column, self.originals)
            )
        labels = column.cat.categories
        every = pd.Series(pd.Categorical(labels, dtype=column.dtype), name=column.name)
        missing = estimator.missing_as.get(place, "" if "" in levels else np.nan)
        values = [
            stored if code == -1 else missing if np.isnan(code) else levels[int(code)]
            for stored, code in zip(
                restored(every, self.originals), level_codes(every, levels), strict=True
            )
        ]
        objects = as_objects(column, values, missing)
        return objects if are_text(levels) else objects.infer_objects()
