"""LightGBM boosters and their scikit-learn wrappers."""

from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque, is_labels
from unitdelta.mechanisms.levels import level_codes, spell_numbers
from unitdelta.mechanisms.libraries.anatomy import Trees
from unitdelta.mechanisms.libraries.estimator import (
    Estimator,
    is_sparse,
    numeric_matrix,
    real_names,
)
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.placing import Slot
from unitdelta.solvers.forest import Forest, LevelSplit, Tree
from unitdelta.solvers.heads import Curve, sigmoid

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
    """A booster, alone or in its wrapper."""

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
        self.slots = _slots(header["feature_infos"]) if self.level_lists else []
        self.knows_all_its_text = not self.level_lists
        self.objective, self.one_margin = objective, self.groups == 1
        self.steepness = float(dict(o.split(":") for o in objective if ":" in o).get("sigmoid", 1))
        if self.steepness != 1:
            self.link = "other"  # the margin is then no log-odds
        # Only the wrapper passes these on when it predicts.
        settings = model.get_params() if model is not self.booster else {}
        self.shortcuts = {k: v for k, v in settings.items() if k.startswith("pred_early_stop")}

    @property
    def text(self) -> frozenset[int]:
        places = [slot.place for slot in self.slots if slot.by_level]
        paired = zip(places, self.level_lists, strict=False)
        sure = len(places) == len(self.level_lists)
        return frozenset(place for place, levels in paired if sure and spell_numbers(levels))

    @property
    def inverse(self) -> Curve | None:
        if self.steepness != 1:
            return Curve(sigmoid, self.steepness)
        if "sqrt" in self.objective:
            return Curve(_signed_square)
        return Curve(_softplus) if self.objective[0] == "cross_entropy_lambda" else super().inverse

    def predict(self, X: Any, output: Output) -> Floats:
        if self.margin_only and not output.margin:
            raise UnitdeltaError("A custom objective gives no probability.", "Use --scale margin.")
        settings = {"raw_score": output.margin, "num_threads": 1, **self.shortcuts}
        scores = self.booster.predict(self.features(X), **settings)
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

    def margin(self, output: Output) -> Trees:
        if self.shortcuts.get("pred_early_stop"):
            raise Opaque("stops adding trees once it is sure of a row (pred_early_stop)")
        group, sign = output.group(self.groups)
        blocks = self.booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]
        trees = [_tree(_fields(b), sign / self.divisor) for b in blocks[group :: self.groups]]
        return Trees(Forest(tuple(trees), 0.0))

    def _levels_in(self, X: pd.DataFrame) -> dict[int, tuple[Any, ...]]:
        """LightGBM's own rule: the Categoricals take the lists in order."""
        places = [place for place, (_, column) in enumerate(X.items()) if is_labels(column)]
        if self.level_lists and len(places) != len(self.level_lists):
            raise ValueError(f"it takes {len(self.level_lists)} Categoricals, not {len(places)}")
        return dict(zip(places, self.level_lists, strict=False))


def adapt(model: Any) -> Estimator:
    return LightGBM(model)


def _signed_square(margin: Floats) -> Floats:
    return margin * abs(margin)


def _softplus(margin: Floats) -> Floats:
    return np.logaddexp(0, margin)


def _slots(infos: str) -> list[Slot]:
    """Each entry is [least:most] for a number, its codes for a category, or none if unused."""
    slots = []
    for place, info in enumerate(infos.split()):
        by_level = info[0] != "["
        seen = [0.0] if info == "none" else list(map(float, info.strip("[]").split(":")))
        seen = [value for value in seen if not by_level or value >= 0]
        if seen and all(value >= 0 and value.is_integer() for value in seen):
            slots.append(Slot(place, min(seen), max(seen), by_level and info != "none"))
    return slots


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
