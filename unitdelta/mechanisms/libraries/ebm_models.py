"""interpret's Explainable Boosting Machines: a table per input, and one per pair of inputs."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries import sklearn_models
from unitdelta.mechanisms.libraries.anatomy import Linear, Reading, Trees, one_to_one
from unitdelta.mechanisms.libraries.estimator import Estimator, real_names
from unitdelta.mechanisms.libraries.matrices import dense, is_sparse
from unitdelta.mechanisms.libraries.spelled_levels import levels_of, lookup_indices, spelled
from unitdelta.mechanisms.libraries.type_aliases import Rows, UserModel
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.forest import Forest, Tree

if TYPE_CHECKING:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

_LINKS = {"identity": "identity", "log": "log", "logit": "logit", "mlogit": "softmax"}
_MISSING_BIN = 0


class _Binning(NamedTuple):
    """One way in which an input is binned. A pair has coarser bins than its inputs have alone."""

    position: int  # the input's
    term_size: int  # the number of inputs in the terms that use these bins


class Ebm(Estimator):
    """A sum of terms, each a table of scores over the bins of its inputs."""

    def __init__(self, model: ExplainableBoostingClassifier | ExplainableBoostingRegressor) -> None:
        self.model = model
        names = list(model.feature_names_in_)
        self.names = real_names(names, "feature_{:04}")
        self.width = len(names)
        self.classes = list(model.classes_) if hasattr(model, "classes_") else None
        self.link = _LINKS.get(model.link_, "other")
        self.spellings: dict[int, list[str]] = {}
        for position, binnings in enumerate(model.bins_):
            # A number's bins are an array of cuts, and a category's a dict from level to bin.
            if binnings and isinstance(binnings[0], dict):
                self.spellings[position] = list(binnings[0])
        self.levels = {position: levels_of(known) for position, known in self.spellings.items()}

    def predict(self, X: Rows, output: Output) -> Floats:
        """The chosen margin, probability or value."""
        X = self._spelled(X)
        if output.margin:
            return output.pick(self.model._predict_score(X))
        if self.classes:
            return output.pick(self.model.predict_proba(X))
        return output.pick(self.model.predict(X))

    def _spelled(self, X: Rows) -> Rows:
        """The rows in the form that it was fitted on, with levels as the text that it knows."""
        frame = _as_frame(X).copy(deep=False)
        for position, known in self.spellings.items():
            frame.isetitem(position, spelled(frame.iloc[:, position], known))
        return frame if self.names else frame.to_numpy()

    def reading(self, output: Output) -> Reading:
        """The chosen margin: a plain sum of terms or, if some are pairs, a sum of trees."""
        intercepts = np.ravel(self.model.intercept_)  # one per margin
        margin_position, sign = output.margin_and_sign(len(intercepts))
        constant = sign * intercepts[margin_position]
        terms = self.model.term_features_  # each a tuple of inputs' positions
        if all(len(term) == 1 for term in terms):
            total = Linear(np.full(len(terms), sign), constant)
            return Reading(
                total, partial(self._term_scores, margin_position), list(map(frozenset, terms))
            )
        if max(map(len, terms)) > 2:
            raise Opaque("has terms of more than two inputs")
        tables = self.model.term_scores_
        if len(intercepts) > 1:
            tables = [table[..., margin_position] for table in tables]
        return self._as_trees([sign * table for table in tables], constant)

    def _as_trees(self, tables: list[Floats], constant: float) -> Reading:
        """Make each term's table a tree over its inputs' bins, so that pairs are exact too.

        `tables` has each term's scores, with an axis per input. The trees' features are the rows'
        bin numbers, one for each way in which an input is binned.
        """
        feature_of: dict[_Binning, int] = {}
        trees = []
        for term, table in zip(self.model.term_features_, tables, strict=True):
            features = []
            for position in term:
                binning = _Binning(position, term_size=len(term))
                features.append(feature_of.setdefault(binning, len(feature_of)))
            trees.append(_table_as_tree(table, features))
        binnings = list(feature_of)
        lineage = one_to_one([binning.position for binning in binnings])
        forest = Forest(tuple(trees), constant)
        return Reading(Trees(forest), partial(self._bin_numbers, binnings), lineage)

    def _term_scores(self, margin_position: int, X: Rows) -> Floats:
        """What each term adds to one margin, as (rows, terms)."""
        scores = self.model.eval_terms(self._spelled(X))
        return scores[..., margin_position] if scores.ndim > 2 else scores

    def _bin_numbers(self, binnings: list[_Binning], X: Rows) -> Floats:
        """The bin of each row under each of these binnings, as (rows, binnings)."""
        frame = _as_frame(X)
        numbers = np.empty((len(frame), len(binnings)), order="F")
        for feature, (position, term_size) in enumerate(binnings):
            # An input lists its bins for terms of one input, then for terms of two, and so on.
            # So take the entry for this size, or the last one if there are fewer.
            bins = self.model.bins_[position][:term_size][-1]
            column = frame.iloc[:, position]
            if isinstance(bins, dict):
                numbers[:, feature] = _bins_of_levels(column, bins)
            else:
                numbers[:, feature] = _bins_of_numbers(column, bins)
        return numbers


def adapt(model: UserModel) -> Estimator | None:
    """Read a fitted EBM, and any other model from interpret as one in scikit-learn's style."""
    return Ebm(model) if hasattr(model, "term_scores_") else sklearn_models.adapt(model)


def _as_frame(X: Rows) -> pd.DataFrame:
    return pd.DataFrame(dense(X) if is_sparse(X) else X)


def _bins_of_levels(column: pd.Series, bin_of_level: dict[str, int]) -> Ints:
    """Each value's bin. The one after all the levels' bins is for an unseen level."""
    unseen_bin = max(bin_of_level.values()) + 1
    bins = np.array([*bin_of_level.values(), _MISSING_BIN, unseen_bin])
    return bins[lookup_indices(column, list(bin_of_level))]


def _bins_of_numbers(column: pd.Series, cuts: Floats) -> Ints:
    """Each value's bin, counted from 1. A value on a cut belongs to the bin above."""
    values = column.to_numpy(np.float64)
    bins = 1 + np.searchsorted(cuts, values, side="right")
    return np.where(np.isnan(values), _MISSING_BIN, bins)


def _table_as_tree(table: Floats, features: list[int]) -> Tree:
    """A complete tree that looks a row up in the table, by halving each axis in turn.

    `features` holds, per axis, the feature with the row's bin. The nodes are in heap order: the
    children of node n are 2n + 1 and 2n + 2, and the leaves come last.
    """
    depths = [(size - 1).bit_length() for size in table.shape]  # the halvings that an axis needs
    padding = [(0, 2**depth - size) for depth, size in zip(depths, table.shape, strict=True)]
    leaves = np.pad(table, padding, mode="edge").ravel()

    layer_features = []
    layer_thresholds = []
    layer_size = 1
    for feature, depth in zip(features, depths, strict=True):
        for halvings in range(depth):
            # The axis is in 2 ** halvings stretches, and each node splits one at its middle.
            # With 8 bins, the thresholds are 3.5, then 1.5 and 5.5, then 0.5, 2.5, 4.5 and 6.5.
            stretches = np.arange(layer_size) % 2**halvings
            half_length = 2 ** (depth - halvings - 1)
            layer_thresholds.append((2 * stretches + 1) * half_length - 0.5)
            layer_features.append(np.full(layer_size, feature))
            layer_size *= 2

    splits = np.arange(len(leaves) - 1)
    unused_at_leaves = np.zeros(len(leaves), dtype=int)
    left = np.concatenate([2 * splits + 1, np.full(len(leaves), -1)])
    node_features = np.concatenate([*layer_features, unused_at_leaves])
    thresholds = np.concatenate([*layer_thresholds, unused_at_leaves])
    values = np.concatenate([np.zeros(len(splits)), leaves])
    return Tree(
        left=left,
        right=left + 1,
        feature=node_features,
        threshold=thresholds,
        missing_left=np.zeros(len(left), dtype=bool),  # a gap has a bin, so it never gets here
        value=values,
    )
