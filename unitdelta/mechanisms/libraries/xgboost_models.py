"""XGBoost boosters and their scikit-learn wrappers."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import Opaque, coordinates, is_labels
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries.anatomy import Linear, Trees
from unitdelta.mechanisms.libraries.estimator import (
    SINGLE_PRECISION,
    Estimator,
    is_sparse,
    numbered,
    numeric_matrix,
    real_names,
)
from unitdelta.mechanisms.output import Output
from unitdelta.options import MechanismOptions
from unitdelta.solvers.forest import Forest, LevelSplit, Tree

_LINKS = {
    **dict.fromkeys(("binary:logistic", "reg:logistic", "binary:logitraw"), "logit"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "log"),
    **dict.fromkeys(("survival:cox", "survival:aft"), "log"),
    "binary:hinge": "other",
}


@dataclass(frozen=True)
class _CutShort:
    """A level of which the model file kept only the length and the start."""

    start: str
    length: int

    def fits(self, label: str) -> bool:
        return len(label) == self.length and label.startswith(self.start)


class XGBoost(Estimator):
    """A booster, alone or in its wrapper."""

    codes_levels = True
    knows_all_its_text = True

    def __init__(self, model: Any) -> None:
        wrapped = isinstance(model, xgboost.XGBModel)
        self.booster = (model.get_booster() if wrapped else model).copy()
        self.booster.set_param("nthread", 1)
        self.missing = model.missing if wrapped and model.missing is not None else np.nan
        learner = self._learner
        self.objective = learner["objective"]["name"]
        self.linear = learner["gradient_booster"]["name"] == "gblinear"
        # The wrapper stops at the best round, also after save_model; a plain Booster does not.
        attributes = learner["attributes"]
        stops = (wrapped or "scikit_learn" in attributes) and not self.linear
        self.rounds = int(attributes.get("best_iteration", -1)) + 1 if stops else 0
        self._say_which_rounds(int(attributes.get("best_iteration", -1)) + 1)
        self.lost_missing_marker = not wrapped
        sizes = learner["learner_model_param"]
        self.outputs = numbered(int(sizes.get("num_target", 1)))
        self.groups = max(1, int(sizes["num_class"]), len(self.outputs))
        self.gives_margin = self.objective == "binary:logitraw"
        self.names = real_names(self.booster.feature_names, "{}")
        self.width = self.booster.num_features()
        self.link = _LINKS.get(self.objective, "identity")
        if self.objective.startswith(("binary:", "multi:")):
            classes = getattr(model, "classes_", range(max(2, self.groups)))
            self.classes = [0, 1] if self.outputs else list(classes)
        encodings = _body(learner).get("cats", {}).get("enc", [])
        self.stored = {n: _levels(entry) for n, entry in enumerate(encodings) if entry["values"]}
        self.levels = {
            place: levels
            for place, levels in self.stored.items()
            if not isinstance(levels[-1], _CutShort)
        }
        self.categories = frozenset(self.levels)
        if self.names:  # trained on an array, it takes the codes themselves
            kinds = enumerate(self.booster.feature_types or ())
            self.unlisted = frozenset(n for n, kind in kinds if kind == "c") - set(self.stored)

    @property
    def text(self) -> frozenset[int]:
        return super().text | frozenset(self.stored) - frozenset(self.levels)

    def predict(self, X: Any, output: Output) -> Floats:
        raw = self.objective == "multi:softmax"  # it predicts a label
        if self.objective == "binary:hinge" and not output.margin:
            raise UnitdeltaError(
                "binary:hinge gives labels, not probabilities.", "Use --scale margin."
            )
        scores = self._scores(self.features(X), output.margin or raw, output.offset)
        if raw and not output.margin:
            from scipy.special import softmax

            scores = softmax(scores.astype(np.float64), axis=1)
        return output.pick(scores)

    def features(self, X: Any) -> Any:
        matrix = numeric_matrix(X, self._code if self.stored or self.unlisted else None, np.float32)
        values = matrix.data if is_sparse(matrix) else matrix
        if not np.isnan(self.missing):
            values[values == np.float32(self.missing)] = np.nan
        return matrix

    def margin(self, output: Output) -> Linear | Trees:
        learner = self._learner
        body = _body(learner)
        group, sign = output.group(self.groups)
        blank = np.full((1, self.width or 0), np.nan, dtype=np.float32)
        at_blank = sign * float(self._scores(blank, True, output.offset).ravel()[group])
        if self.linear:
            weights = np.reshape(body["weights"], (-1, self.groups))[:-1, group]
            return Linear(sign * weights, at_blank, SINGLE_PRECISION)
        count = body["iteration_indptr"][self.rounds] if self.rounds else len(body["trees"])
        drop = learner["gradient_booster"].get("weight_drop") or body.get("weight_drop")
        trees = tuple(
            _tree(tree, sign * (drop[number] if drop else 1.0))
            for number, tree in enumerate(body["trees"][:count])
            if body["tree_info"][number] == group
        )
        if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in body["trees"]):
            raise Opaque("has trees with several outputs to a leaf")
        # base_score is stored on a scale that depends on the objective. The margin of a row
        # with nothing but missing values, less its leaves, is the same number on the right one.
        constant = at_blank - sum(map(_default_leaf, trees))
        return Trees(Forest(trees, constant), np.float32, np.nan, SINGLE_PRECISION)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_learner"}

    @cached_property
    def _learner(self) -> Any:
        return json.loads(self.booster.save_raw("json"))["learner"]

    def choose(self, name: str, options: MechanismOptions) -> Output:
        if options.offset or options.exposure:
            self.choices = [*self.choices, "the offset replaces base_score, as base_margin does"]
        return super().choose(name, options)

    def _say_which_rounds(self, best: int) -> None:
        rounds = self.booster.num_boosted_rounds()
        if 0 < best < rounds and self.rounds:
            self.choices = [f"the trees of the best {best} of {rounds} rounds, as its wrapper uses"]
        elif 0 < best < rounds and not self.linear:
            self.cautions = [
                f"was best after {best} rounds, but the trees of all {rounds} are used, as "
                "Booster.predict does. Its wrapper would stop there; for that, save "
                f"booster[:{best}]."
            ]

    def _scores(self, matrix: Any, margin: bool, offset: bool) -> Any:
        start = np.zeros((matrix.shape[0], self.groups), np.float32) if offset else None
        if self.linear:
            data = xgboost.DMatrix(matrix, nthread=1, base_margin=start)
            return self.booster.predict(data, output_margin=margin, validate_features=False)
        return self.booster.inplace_predict(
            matrix,
            iteration_range=(0, self.rounds),
            predict_type="margin" if margin else "value",
            validate_features=False,
            base_margin=start,
        )

    def _code(self, place: int, column: pd.Series) -> Floats | None:
        if place in self.unlisted and is_labels(column):
            return coordinates(column)
        if place not in self.stored:
            return None
        codes = level_codes(column, self.levels.get(place) or _restore(self.stored[place], column))
        if (codes == -1).any():
            raise ValueError(f"XGBoost never saw {column[codes == -1].iloc[0]} in {column.name}")
        return codes


def adapt(model: Any) -> Estimator:
    return XGBoost(model)


def _body(learner: Any) -> Any:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _levels(encoding: Any) -> tuple[Any, ...]:
    """XGBoost 3.2 counts characters but keeps that many bytes, so accents cost the last levels."""
    if "offsets" not in encoding:
        return tuple(encoding["values"])
    data = bytes(value % 256 for value in encoding["values"])
    spans = list(pairwise(encoding["offsets"]))
    text = data.decode(errors="ignore")
    return tuple(
        text[start:end] if end <= len(text) else _CutShort(text[start:end], end - start)
        for start, end in spans
    )


def _restore(stored: tuple[Any, ...], column: pd.Series) -> list[Any]:
    """Complete the levels that were cut short from the column's own, where that is unambiguous."""
    whole = [level for level in stored if isinstance(level, str)]
    labels = column.cat.categories if hasattr(column, "cat") else column.dropna().unique()
    others = sorted(set(labels) - set(whole))
    lost = stored[len(whole) :]
    fits = [[label for label in others if level.fits(label)] for level in lost]
    claimed = [label for labels in fits for label in labels]
    if len(claimed) == len(set(claimed)) and all(len(labels) < 2 for labels in fits):
        return whole + [
            labels[0] if labels else level for labels, level in zip(fits, lost, strict=True)
        ]
    in_order = len(others) == len(lost) and all(map(_CutShort.fits, lost, others))
    if in_order and len(whole) > 1 and whole + others == sorted(whole + others):
        return whole + others
    raise UnitdeltaError(
        f"XGBoost lost the names of some levels of {column.name} when it stored their accents, "
        f"so {listing(dict.fromkeys(claimed))} cannot be told apart.",
        "Wrap the model in a file.py:name that sets the training categories, "
        "or retrain on ASCII levels.",
    )


def _tree(tree: Any, weight: float) -> Tree:
    numbers = np.array(tree["split_conditions"], dtype=np.float32).astype(np.float64)
    spans = zip(*(tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes")), strict=True)
    return Tree(
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        feature=np.array(tree["split_indices"]),
        threshold=np.nextafter(numbers, -np.inf),  # XGBoost tests `<`
        missing_left=np.array(tree["default_left"], dtype=bool),
        value=weight * numbers,
        level_splits={
            node: LevelSplit(tuple(tree["categories"][start : start + size]), go_left=False)
            for node, start, size in spans
            if tree["left_children"][node] >= 0
        },
    )


def _default_leaf(tree: Tree) -> float:
    node = 0
    while tree.left[node] >= 0:
        node = tree.left[node] if tree.missing_left[node] else tree.right[node]
    return float(tree.value[node])
