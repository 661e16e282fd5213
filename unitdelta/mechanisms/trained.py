"""A library's model as a mechanism: its own columns, dtypes and levels in, one score out.

An estimator knows its inputs by position, and the snapshots know them by name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.mechanisms.base import Levels, RawScores, Structure, Summand, is_labels, restored
from unitdelta.mechanisms.levels import UNSEEN, are_text, level_codes
from unitdelta.mechanisms.libraries.anatomy import Linear, Reading, Trees
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.matrices import dense
from unitdelta.mechanisms.output import Output
from unitdelta.snapshots.originals import Restorer, as_flags, as_objects
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.forest import Forest


@dataclass(frozen=True)
class Trained:
    """An estimator, bound to the snapshots' columns."""

    name: str
    estimator: Estimator
    output: Output
    # A column for each of the estimator's needed inputs. None takes that input's default.
    reads: tuple[str | None, ...]
    # Per column, the way back to the form in which it was stored.
    originals: Mapping[str, Restorer] = field(default_factory=dict)
    # The level lists that the estimator kept without their columns, by their inputs' positions.
    placed: Mapping[int, Levels] = field(default_factory=dict)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.columns.values())

    @cached_property
    def columns(self) -> dict[int, str]:
        """The snapshots' column for each position among the estimator's inputs."""
        # An estimator that does not know its own width takes every column, in the order read.
        positions = self.estimator.needed_inputs or range(len(self.reads))
        pairs = zip(positions, self.reads, strict=True)
        return {position: name for position, name in pairs if name}

    @cached_property
    def _levels_by_position(self) -> Mapping[int, Levels]:
        return {**self.estimator.levels, **self.placed}

    @property
    def levels(self) -> dict[str, Levels]:
        """The levels that it was trained on, for the columns where those are known."""
        known = self._levels_by_position
        return {
            name: known[position] for position, name in self.columns.items() if position in known
        }

    def predict(self, frame: pd.DataFrame) -> RawScores:
        return self.estimator.predict(self.feed(frame), self.output)

    def structure(self) -> Structure:
        anatomy = self.estimator.anatomy(self.output)
        summands = tuple(self._summand(reading) for reading in anatomy.readings)
        return Structure(summands, anatomy.head, anatomy.scale)

    def feed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows with the columns, names and types that the estimator was trained on."""
        rows = self._inputs_of(frame).copy(deep=self.estimator.may_edit_input)
        # `number` counts the columns of `rows`, and `position` the estimator's inputs. They differ
        # where the estimator skips an input.
        for number, (position, dtype) in enumerate(zip(self.columns, rows.dtypes, strict=True)):
            is_plain_number = (
                dtype.kind in "ifb"
                and position not in self._levels_by_position
                and self.inputs[number] not in self.originals
            )
            if not is_plain_number:
                column = rows.iloc[:, number]
                rows.isetitem(number, self._as_trained(position, column))
        self._name_as_trained(rows)
        return rows

    def _inputs_of(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame's columns that are inputs, in the order of `inputs`."""
        names = tuple(frame.columns.tolist())
        if names == self.inputs:
            return frame
        # A target or a segment usually follows the inputs. Slicing it off is several times faster
        # than selecting by name, which counts where the chunks are small.
        if names[: len(self.inputs)] == self.inputs:
            return frame.iloc[:, : len(self.inputs)]
        return frame[list(self.inputs)]

    def _name_as_trained(self, rows: pd.DataFrame) -> None:
        """Rename the columns in place, and add those for which the estimator has a default."""
        trained_names = self.estimator.names
        # An estimator that was fitted on an array gets its inputs' positions in place of names.
        if trained_names is None:
            if not self.estimator.may_edit_input:  # users' own code may read them by name
                rows.columns = list(self.columns)
            return
        rows.columns = [trained_names[position] for position in self.columns]
        for position, default in self.estimator.defaults.items():
            if position not in self.columns:
                rows.insert(position, trained_names[position], default)

    def _as_trained(self, position: int, column: pd.Series) -> pd.Series:
        """The column with the type and spelling that the input at `position` had in training."""
        estimator = self.estimator
        levels = self._levels_by_position.get(position)
        takes_labels = levels is not None or position in estimator.text_inputs
        if estimator.recodes_levels_itself and takes_labels:
            return column
        if levels is None:
            return restored(column, self.originals)
        if position in estimator.categories or position in self.placed:
            return _as_categorical(column, levels)
        if is_labels(column):
            return self._as_trained_levels(position, column, levels)
        # A column of True and False is read as floats if it has missing values.
        were_flags = column.dtype.kind == "f" and all(isinstance(level, bool) for level in levels)
        if were_flags:
            return as_flags(column, missing=estimator.missing_as.get(position, np.nan))
        return restored(column, self.originals)

    def _as_trained_levels(self, position: int, column: pd.Series, levels: Levels) -> pd.Series:
        """Replace each label with the level that it matches. An unseen one is left as stored."""
        # A model that has the empty text as a level was trained with that for a missing value.
        usual_missing = "" if "" in levels else np.nan
        missing = self.estimator.missing_as.get(position, usual_missing)
        each_label_once = pd.Categorical(column.cat.categories, dtype=column.dtype)
        labels = pd.Series(each_label_once, name=column.name)
        stored_values = restored(labels, self.originals)

        replacements = []
        for stored_value, code in zip(stored_values, level_codes(labels, levels), strict=True):
            if code == UNSEEN:
                replacements.append(stored_value)
            elif np.isnan(code):
                replacements.append(missing)
            else:
                replacements.append(levels[int(code)])

        values = as_objects(column, replacements, missing)
        return values if are_text(levels) else values.infer_objects()

    def _summand(self, reading: Reading) -> Summand:
        """One summand of the estimator's anatomy, in terms of the snapshots' columns.

        A summand is a weighted sum or a sum of trees, over features that are made from the inputs.
        """
        # For each feature, the positions of the inputs that it is made from.
        lineage = reading.lineage or [frozenset([position]) for position in self.columns]
        sources = [self._columns_at(positions) for positions in lineage]
        if isinstance(reading.model, Linear):
            return self._linear_summand(reading, reading.model, sources)
        return self._forest_summand(reading, reading.model, sources)

    def _columns_at(self, positions: frozenset[int]) -> frozenset[str]:
        """The columns for these inputs. One that takes its default has none."""
        columns = self.columns
        return frozenset(columns[position] for position in positions if position in columns)

    def _linear_summand(
        self, reading: Reading, model: Linear, sources: Sequence[frozenset[str]]
    ) -> Summand:
        """A weighted sum, in which the features that are made from the same columns are one term.

        `sources` has those columns for each feature.
        """
        from scipy import sparse

        term_sources = tuple(dict.fromkeys(sources))
        term_by_sources = {columns: term for term, columns in enumerate(term_sources)}
        term_of_feature = [term_by_sources[columns] for columns in sources]
        cells = (term_of_feature, np.arange(len(sources)))
        coefficients = model.coefficients.astype(np.float64)
        weights = sparse.csr_matrix((coefficients, cells))  # (terms, features)

        def encode(frame: pd.DataFrame) -> Floats:
            """Each term's value in each row, as (terms, rows)."""
            features = reading.features(self.feed(frame))  # (rows, features)
            return dense(weights @ features.T)

        return Summand(Sum(model.intercept), term_sources, encode, model.precision, reading.margin)

    def _forest_summand(
        self, reading: Reading, model: Trees, sources: Sequence[frozenset[str]]
    ) -> Summand:
        """A sum of trees, over only the features that some tree splits on.

        `sources` has, for each feature, the columns that it is made from.
        """
        used_features = _features_split_on(model.forest)
        forest = _renumbered(model.forest, used_features)
        used_sources = tuple(sources[feature] for feature in used_features)
        # Named apart, so that `encode` does not keep the trees of every bootstrap replicate alive.
        features_of = reading.features
        absent = model.absent
        compares_in = model.compares_in

        def encode(frame: pd.DataFrame) -> Floats:
            """The used features as (features, rows), in the float type that the trees compare."""
            features = features_of(self.feed(frame))  # (rows, features)
            if len(used_features) != features.shape[1]:
                features = features[:, used_features]
            features = dense(features, absent)
            return np.require(features.T, compares_in, ["C_CONTIGUOUS", "WRITEABLE"])

        return Summand(forest, used_sources, encode, model.precision, reading.margin)


def _as_categorical(column: pd.Series, levels: Levels) -> pd.Series:
    """The column as a Categorical of exactly these levels. Any other value becomes a gap."""
    codes = np.nan_to_num(level_codes(column, levels), nan=-1).astype(int)
    values = pd.Categorical.from_codes(codes, pd.Index(levels))
    return pd.Series(values, column.index)


def _features_split_on(forest: Forest) -> Ints:
    """The features that any tree splits on, in ascending order."""
    per_tree = [tree.feature[tree.left >= 0] for tree in forest.trees]  # a leaf has no child
    return np.unique(np.concatenate(per_tree))


def _renumbered(forest: Forest, used_features: Ints) -> Forest:
    """The same trees, with each feature numbered by its position in `used_features`."""
    trees = []
    for tree in forest.trees:
        features = np.searchsorted(used_features, tree.feature)
        trees.append(replace(tree, feature=features))
    return Forest(tuple(trees), forest.constant)
