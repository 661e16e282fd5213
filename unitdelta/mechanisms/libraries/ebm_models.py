"""interpret's Explainable Boosting Machines: a table per input, and one per pair of inputs."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries import sklearn_models
from unitdelta.mechanisms.libraries.anatomy import Linear, Reading, Trees
from unitdelta.mechanisms.libraries.estimator import Estimator, dense, is_sparse
from unitdelta.mechanisms.libraries.spellings import levels_of, spelled
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.forest import Forest, Tree

_LINKS = {"identity": "identity", "log": "log", "logit": "logit", "mlogit": "softmax"}


class Ebm(Estimator):
    """Each term becomes a tree over its inputs' bins, so that pairs are exact too."""

    def __init__(self, model: Any) -> None:
        self.model, names = model, list(model.feature_names_in_)
        made_up = all(name == f"feature_{place:04}" for place, name in enumerate(names))
        self.names, self.width = None if made_up else tuple(names), len(names)
        self.classes = list(model.classes_) if hasattr(model, "classes_") else None
        self.link = _LINKS.get(model.link_, "other")
        bins = {place: own[0] for place, own in enumerate(model.bins_) if own}
        self.spellings = {p: list(own) for p, own in bins.items() if isinstance(own, dict)}
        self.levels = {place: levels_of(own) for place, own in self.spellings.items()}

    def _spelled(self, X: Any) -> Any:
        X = pd.DataFrame(dense(X) if is_sparse(X) else X).copy(deep=False)
        for place, known in self.spellings.items():
            X.isetitem(place, spelled(X.iloc[:, place], known))
        return X if self.names else X.to_numpy()

    def predict(self, X: Any, output: Output) -> Floats:
        X = self._spelled(X)
        if output.margin:
            return output.pick(self.model._predict_score(X))
        return output.pick(self.model.predict_proba(X) if self.classes else self.model.predict(X))

    def reading(self, output: Output) -> Reading:
        model, intercept = self.model, np.ravel(self.model.intercept_)
        group, sign = output.group(len(intercept))
        if all(len(term) == 1 for term in model.term_features_):
            terms = Linear(np.full(len(model.term_features_), sign), sign * intercept[group])
            return Reading(
                terms, partial(self._terms, group), list(map(frozenset, model.term_features_))
            )
        if max(map(len, model.term_features_)) > 2:
            raise Opaque("has terms of more than two inputs")
        # A pair has coarser bins than its inputs have on their own.
        keys = {(place, len(term)): None for term in model.term_features_ for place in term}
        trees = tuple(
            _tree(
                sign * (table[..., group] if len(intercept) > 1 else table),
                [list(keys).index((p, len(term))) for p in term],
            )
            for term, table in zip(model.term_features_, model.term_scores_, strict=True)
        )
        forest = Trees(Forest(trees, sign * intercept[group]))
        return Reading(
            forest, partial(self._bins, list(keys)), [frozenset([place]) for place, _ in keys]
        )

    def _terms(self, group: int, X: Any) -> Floats:
        terms = self.model.eval_terms(self._spelled(X))
        return terms[..., group] if terms.ndim > 2 else terms

    def _bins(self, keys: list[tuple[int, int]], X: Any) -> Floats:
        """0 is missing, and the last is for an unseen level."""
        X = pd.DataFrame(dense(X) if is_sparse(X) else X)
        bins = np.empty((len(X), len(keys)), order="F")
        for column, (place, size) in enumerate(keys):
            known, values = self.model.bins_[place][:size][-1], X.iloc[:, place]
            if isinstance(known, dict):
                codes = np.nan_to_num(level_codes(values, list(known)), nan=-2).astype(int)
                bins[:, column] = np.array([*known.values(), 0, max(known.values()) + 1])[codes]
            else:
                numbers = values.to_numpy(np.float64)
                bins[:, column] = (1 + np.searchsorted(known, numbers, "right")) * ~np.isnan(
                    numbers
                )
        return bins


def _tree(table: Floats, features: list[int]) -> Tree:
    """A complete tree, in heap order, that halves each axis of the table in turn."""
    depths = [(size - 1).bit_length() for size in table.shape]
    leaves = np.pad(
        table, [(0, 2**d - size) for d, size in zip(depths, table.shape, strict=True)], "edge"
    )
    feature, threshold, above = [], [], 0
    for own, depth in zip(features, depths, strict=True):
        for level in range(depth):
            places = np.arange(2 ** (above + level)) % 2**level
            threshold.append((2 * places + 1) * 2 ** (depth - level - 1) - 0.5)
            feature.append(np.full(len(places), own))
        above += depth
    inner, ends = np.arange(leaves.size - 1), np.zeros(leaves.size, int)
    left = np.r_[2 * inner + 1, ends - 1]
    return Tree(
        left,
        left + 1,
        np.concatenate([*feature, ends]),
        np.concatenate([*threshold, ends]),
        np.zeros(len(left), bool),
        np.r_[0.0 * inner, leaves.ravel()],
    )


def adapt(model: Any) -> Estimator | None:
    return Ebm(model) if hasattr(model, "term_scores_") else sklearn_models.adapt(model)
