"""CatBoost models."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Trees
from unitdelta.mechanisms.libraries.estimator import Estimator, numbered, real_names
from unitdelta.mechanisms.output import Output
from unitdelta.options import MechanismOptions
from unitdelta.solvers.forest import Forest, Tree
from unitdelta.solvers.heads import Curve, exp

_LINKS = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll"), "logit"),
    **dict.fromkeys(("Poisson", "Tweedie"), "log"),
    "MultiClass": "softmax",
}
_VARIANCE_LINK = "other"  # a variance is the only output here whose link has no name
_PREDICTION_TYPES: dict[str | None, str] = {
    "logit": "Probability",
    "softmax": "Probability",
    "log": "Exponent",
    _VARIANCE_LINK: "RMSEWithUncertainty",
}
_MULTI_LABEL = ("MultiLogloss", "MultiCrossEntropy")


class CatBoost(Estimator):
    """A model of any of CatBoost's classes, or a sum of models."""

    knows_all_its_text = True

    def __init__(self, model: Any) -> None:
        self.model = model
        stored = dict(model.get_metadata())  # a sum of models keeps its parts' parameters
        settings = next((v for k, v in sorted(stored.items()) if _is_params(k)), "{}")
        settings = json.loads(stored.get("params", settings))
        loss = settings.get("loss_function", {}).get("type", "")
        self.link = _LINKS.get(loss, "logit" if len(model.classes_) else "identity")
        if self.link in ("logit", "softmax"):
            self.classes = list(model.classes_) or [0, 1]
        if self.classes is None or loss in _MULTI_LABEL:
            self.outputs = numbered(np.size(model.get_scale_and_bias()[1]))
            self.classes = self.classes and [0, 1]
        self.gives_variance = loss == "RMSEWithUncertainty"  # as its second output
        self.one_margin = loss != "MultiClassOneVsAll"
        self.names = real_names(model.feature_names_, "{}")
        self.width = len(model.feature_names_)

    @property
    def text(self) -> frozenset[int]:
        # CatBoost hashes a level's text, so the integer 7 and the text 7 are one level.
        return frozenset(
            self.model.get_cat_feature_indices() + self.model.get_text_feature_indices()
        )

    def choose(self, name: str, options: MechanismOptions) -> Output:
        output = super().choose(name, options)
        if self.gives_variance and output.part == 1:
            self.link = _VARIANCE_LINK
        return replace(output, link=self.link)

    @property
    def inverse(self) -> Curve | None:
        """The variance's trees add up to the logarithm of the standard deviation."""
        return Curve(exp, 2.0) if self.link == _VARIANCE_LINK else super().inverse

    def predict(self, X: Any, output: Output) -> Floats:
        # Named outright, since the default differs between CatBoost and CatBoostRegressor.
        kind = _PREDICTION_TYPES[output.link] if output.linked else "RawFormulaVal"
        if isinstance(X, pd.DataFrame):
            X = X.set_axis(self.model.feature_names_, axis=1)
        scores = catboost.CatBoost.predict(self.model, X, prediction_type=kind, thread_count=1)
        return output.pick(scores)

    def margin(self, output: Output) -> Trees:
        if self.text or self.model.get_embedding_feature_indices():
            raise Opaque("has categorical features, which CatBoost turns into counters")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            self.model.save_model(str(path), format="json")
            model = json.loads(path.read_bytes())
        scale, biases = model["scale_and_bias"]
        group, sign = output.group(len(biases))
        roots = model.get("trees") or [
            _nested(tree["splits"] or [], np.reshape(tree["leaf_values"], (-1, len(biases))))
            for tree in model["oblivious_trees"]
        ]
        features = model["features_info"]["float_features"]
        trees = tuple(_tree(root, features, group, sign * scale) for root in roots)
        return Trees(Forest(trees, sign * biases[group]), np.float32)


def adapt(model: Any) -> Estimator:
    return CatBoost(model)


def _is_params(key: str) -> bool:
    return key.rpartition(":")[2] == "params"


def _nested(splits: list[Any], leaves: Floats) -> dict[str, Any]:
    """An oblivious tree in the other kinds' layout. Split d sets bit d of the leaf's index."""
    if not splits:
        return {"value": leaves[0]}
    left, right = (_nested(splits[1:], leaves[bit::2]) for bit in (0, 1))
    return {"split": splits[0], "left": left, "right": right}


def _tree(root: dict[str, Any], features: list[Any], group: int, weight: float) -> Tree:
    nodes, rows = [root], []
    for node in nodes:
        if "split" not in node:
            rows.append((-1, -1, 0, 0.0, False, weight * np.ravel(node["value"])[group]))
            continue
        feature = features[node["split"]["float_feature_index"]]
        border = float(np.float32(node["split"]["border"]))
        missing_left = feature["nan_value_treatment"] != "AsTrue"
        rows.append(
            (len(nodes), len(nodes) + 1, feature["flat_feature_index"], border, missing_left, 0)
        )
        nodes += [node["left"], node["right"]]
    left, right, column, threshold, missing, value = map(np.array, zip(*rows, strict=True))
    return Tree(left, right, column, threshold, missing, value)
