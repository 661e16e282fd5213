"""LightGBM boosters and their scikit-learn wrappers."""

import re
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries.estimator import (
    Estimator,
    Output,
    Trees,
    is_sparse,
    numeric_matrix,
    real_names,
)
from unitdelta.solvers.forest import Forest, LevelSplit, Tree

_LINKS = {
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), "logit"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "log"),
    "multiclass": "softmax",
    "cross_entropy_lambda": "other",
}
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything smaller as 0
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of decision_type; the next two hold the missing type
_MISSING_NONE, _MISSING_ZERO = 0, 1


class LightGBM(Estimator):
    codes_levels = True

    def __init__(self, model: Any) -> None:
        self.booster = getattr(model, "booster_", model)
        text = self.booster.model_to_string()  # up to the best iteration, as predict goes
        header = _fields(text.partition("\n\n")[0])
        objective = header.get("objective", "custom").split()
        self.groups = int(header["num_tree_per_iteration"])
        # In random-forest mode the raw score is the trees' sum, but the link takes their mean.
        self.divisor = text.count("\nTree=") // self.groups if "average_output" in header else 1
        self.names = real_names(self.booster.feature_name(), "Column_{}")
        self.width = self.booster.num_feature()
        self.link = "other" if "sqrt" in objective else _LINKS.get(objective[0], "identity")
        if hasattr(model, "classes_"):
            self.classes = list(model.classes_)
        elif objective[0] in ("binary", "multiclass", "multiclassova"):
            self.classes = list(range(max(2, self.groups)))
        self.margin_only = self.classes is not None and objective[0] not in _LINKS
        self.level_lists = [tuple(levels) for levels in self.booster.pandas_categorical or []]
        listed = re.search(r"\[categorical_feature: ([\d,]+)\]", text)
        self.declared = sorted(map(int, listed[1].split(","))) if listed else []
        if len(self.declared) == len(self.level_lists):
            self.levels = dict(zip(self.declared, self.level_lists, strict=True))
        self.categories = frozenset(self.levels)

    def predict(self, X: Any, output: Output) -> Floats:
        if self.margin_only and not output.margin:
            raise UnitdeltaError("A custom objective gives no probability.", "Use --scale margin.")
        scores = self.booster.predict(self.features(X), raw_score=output.margin, num_threads=1)
        return output.pick(scores / self.divisor if output.margin else scores)

    def features(self, X: Any) -> Any:
        levels = self._levels_in(X) if isinstance(X, pd.DataFrame) else {}

        def code(place: int, column: pd.Series) -> Floats | None:
            if place not in levels:
                return None
            codes = level_codes(column, levels[place])
            return np.where(codes == -1, np.nan, codes)

        matrix = numeric_matrix(X, code if levels else None)
        values = matrix.data if is_sparse(matrix) else matrix
        values[abs(values) <= _ZERO] = 0
        return matrix

    def head(self, output: Output) -> Trees:
        group, sign = output.group(self.groups)
        blocks = self.booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]
        trees = [_tree(_fields(b), sign / self.divisor) for b in blocks[group :: self.groups]]
        return Trees(Forest(tuple(trees), 0.0), output.linked)

    def _levels_in(self, X: pd.DataFrame) -> dict[int, tuple[Any, ...]]:
        """LightGBM keeps the Categoricals' levels in column order, but not their columns."""
        if not self.level_lists:
            return {}
        text = [n for n, dtype in enumerate(X.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
        if self.levels and set(text) <= set(self.levels):
            return dict(self.levels)
        numbers = [place for place in self.declared if place not in text]
        places = sorted(text + (numbers if len(text) < len(self.level_lists) else []))
        if len(places) == len(self.level_lists):
            return dict(zip(places, self.level_lists, strict=True))
        raise UnitdeltaError(
            f"This LightGBM model was trained on {len(self.level_lists)} pandas Categoricals, "
            "and does not record which columns those were.",
            "Name each of them with --categorical.",
        )


def adapt(model: Any) -> Estimator:
    return LightGBM(model)


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.splitlines())}


def _tree(fields: dict[str, str], weight: float) -> Tree:
    if fields.get("is_linear") == "1":
        raise Opaque("has linear trees, whose leaves are not constants")

    def numbers(key: str, kind: type = np.int64) -> Any:
        return np.array(fields.get(key, "").split(), dtype=kind)

    leaves, kinds = numbers("leaf_value", float), numbers("decision_type")
    threshold, missing = numbers("threshold", float), kinds >> 2 & 3
    categorical = kinds & _CATEGORICAL > 0

    def padded(values: Any, fill: Any = 0) -> Any:
        """LightGBM numbers its splits and leaves apart; here the leaves follow the splits."""
        return np.concatenate([values, np.full(len(leaves), fill, dtype=values.dtype)])

    def children(key: str) -> Ints:
        return padded(np.where(numbers(key) < 0, len(kinds) + ~numbers(key), numbers(key)), -1)

    bounds, words = numbers("cat_boundaries"), numbers("cat_threshold").astype("<u4")
    level_splits = {}
    for node in np.flatnonzero(categorical).tolist():
        start, end = bounds[int(threshold[node]) :][:2]
        bits = np.unpackbits(words[start:end].view(np.uint8), bitorder="little")
        level_splits[node] = LevelSplit(tuple(np.flatnonzero(bits).tolist()), go_left=True)
    # Without a missing type NaN counts as 0. At a level split it always goes right.
    missing_left = np.where(missing == _MISSING_NONE, threshold >= 0, kinds & _DEFAULT_LEFT > 0)
    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        feature=padded(numbers("split_feature")),
        threshold=padded(threshold),
        missing_left=padded(missing_left & ~categorical),
        value=weight * np.concatenate([np.zeros(len(kinds)), leaves]),
        level_splits=level_splits,
        zero_is_missing=padded((missing == _MISSING_ZERO) & ~categorical),
    )
