"""CatBoost models."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import catboost
import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Trees
from unitdelta.mechanisms.libraries.estimator import Estimator, numbered_outputs, real_names
from unitdelta.mechanisms.libraries.type_aliases import Json, Rows
from unitdelta.mechanisms.output import Output
from unitdelta.options import ScoreOptions
from unitdelta.solvers.forest import Forest, Tree
from unitdelta.solvers.heads import Curve, exp

# By loss function.
_LINKS = {
    "Logloss": "logit",
    "CrossEntropy": "logit",
    "Focal": "logit",
    "MultiClassOneVsAll": "logit",
    "Poisson": "log",
    "Tweedie": "log",
    "MultiClass": "softmax",
}
_MULTI_LABEL_LOSSES = ("MultiLogloss", "MultiCrossEntropy")
_VARIANCE_OUTPUT = 1  # under the loss RMSEWithUncertainty, whose first output is the mean
_VARIANCE_LINK = "other"  # a variance is the only output here whose link has no name
# By link, the prediction_type that applies its inverse.
_PREDICTION_TYPES: dict[str | None, str] = {
    "logit": "Probability",
    "softmax": "Probability",
    "log": "Exponent",
    _VARIANCE_LINK: "RMSEWithUncertainty",
}


class CatBoost(Estimator):
    """A model of any of CatBoost's classes, or a sum of models."""

    knows_all_its_text = True

    def __init__(self, model: catboost.CatBoost) -> None:
        self.model = model
        self.names = real_names(model.feature_names_, "{}")
        self.width = len(model.feature_names_)
        loss = _loss_of(model)
        self.link = _LINKS.get(loss, "logit" if len(model.classes_) else "identity")
        self.gives_variance = loss == "RMSEWithUncertainty"
        self.classes_share_margin = loss != "MultiClassOneVsAll"

        is_classifier = self.link in ("logit", "softmax")
        is_multilabel = loss in _MULTI_LABEL_LOSSES
        if is_classifier and is_multilabel:
            self.classes = [0, 1]
        elif is_classifier:
            # A model that was fitted on probabilities lists no classes.
            self.classes = list(model.classes_) or [0, 1]
        if is_multilabel or not is_classifier:
            _, biases = model.get_scale_and_bias()  # one bias per output
            self.outputs = numbered_outputs(np.size(biases))

    @property
    def text_inputs(self) -> frozenset[int]:
        # CatBoost hashes a level's text, so the integer 7 and the text 7 are one level.
        categorical = self.model.get_cat_feature_indices()
        free_text = self.model.get_text_feature_indices()
        return frozenset(categorical + free_text)

    @property
    def inverse_link(self) -> Curve | None:
        if self.link == _VARIANCE_LINK:
            # The variance's trees add up to the logarithm of the standard deviation.
            return Curve(exp, scale=2.0)
        return super().inverse_link

    def choose(self, name: str, options: ScoreOptions) -> Output:
        """The output that the options ask for. Choosing the variance also changes the link."""
        output = super().choose(name, options)
        if self.gives_variance and output.output_position == _VARIANCE_OUTPUT:
            self.link = _VARIANCE_LINK
        return replace(output, link=self.link)

    def predict(self, X: Rows, output: Output) -> Floats:
        """The chosen output, from CatBoost's base class on one thread."""
        # Named outright, since the default differs between CatBoost and CatBoostRegressor.
        prediction_type = _PREDICTION_TYPES[output.link] if output.linked else "RawFormulaVal"
        if isinstance(X, pd.DataFrame):
            X = X.set_axis(self.model.feature_names_, axis=1)
        scores = catboost.CatBoost.predict(
            self.model, X, prediction_type=prediction_type, thread_count=1
        )
        return output.pick(scores)

    def margin(self, output: Output) -> Trees:
        """The trees of the chosen margin, and its bias. Raises Opaque unless inputs are numbers."""
        if self.text_inputs or self.model.get_embedding_feature_indices():
            raise Opaque("has categorical features, which CatBoost turns into counters")
        saved = _as_json(self.model)
        scale, biases = saved["scale_and_bias"]
        margin_position, sign = output.margin_and_sign(len(biases))
        roots = _roots_of(saved, margin_count=len(biases))
        features = saved["features_info"]["float_features"]
        trees = tuple(_read_tree(root, features, margin_position, sign * scale) for root in roots)
        return Trees(Forest(trees, sign * biases[margin_position]), compares_in=np.float32)


def adapt(model: catboost.CatBoost) -> Estimator:
    return CatBoost(model)


def _loss_of(model: catboost.CatBoost) -> str:
    """The name of the loss function that it was trained with, or "" if it kept none."""
    metadata = dict(model.get_metadata())
    # A sum of models keeps each summand's parameters, under a key that ends in ":params".
    keys = ["params", *sorted(key for key in metadata if key.endswith(":params"))]
    for key in keys:
        if key in metadata:
            parameters = json.loads(metadata[key])
            return parameters.get("loss_function", {}).get("type", "")
    return ""


def _as_json(model: catboost.CatBoost) -> Json:
    """The model as its JSON file describes it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        return json.loads(path.read_bytes())


def _roots_of(saved: Json, margin_count: int) -> list[Json]:
    """The root of each tree in the model file, as nested nodes.

    A file has either "trees", which are in that form already, or "oblivious_trees". Those make the
    same split all across each depth, are stored as a list of splits and one of leaves, and are
    converted.
    """
    if saved.get("trees"):
        return saved["trees"]
    roots = []
    for tree in saved["oblivious_trees"]:
        leaves = np.reshape(tree["leaf_values"], (-1, margin_count))
        roots.append(_nested(tree["splits"] or [], leaves))
    return roots


def _nested(splits: list[Json], leaves: Floats) -> Json:
    """Nested nodes for an oblivious tree, which makes the same split all across each depth.

    `leaves` is (2 ** len(splits), margins). Split d sets bit d of the leaf's index, so the first
    one divides even leaves from odd.
    """
    if not splits:
        return {"value": leaves[0]}
    left = _nested(splits[1:], leaves[0::2])
    right = _nested(splits[1:], leaves[1::2])
    return {"split": splits[0], "left": left, "right": right}


class _Node(NamedTuple):
    """One node's entries in a Tree. The defaults are a leaf's."""

    left: int = -1
    right: int = -1
    feature: int = 0
    threshold: float = 0.0
    missing_left: bool = False
    value: float = 0.0


def _read_tree(root: Json, features: list[Json], margin_position: int, weight: float) -> Tree:
    """Number a tree's nested nodes breadth first, with one margin's values times `weight`.

    `features` are the model file's entries for its numeric inputs, to which the splits refer.
    """
    queue = [root]  # it grows as it is walked, and a node's number is its position in it
    nodes = []
    for nested_node in queue:
        if "split" in nested_node:
            nodes.append(_read_split(nested_node["split"], features, first_child=len(queue)))
            queue += [nested_node["left"], nested_node["right"]]
        else:
            value = np.ravel(nested_node["value"])[margin_position]
            nodes.append(_Node(value=weight * value))
    arrays = map(np.array, zip(*nodes, strict=True))  # one per field of a node
    left, right, feature, threshold, missing_left, values = arrays
    return Tree(left, right, feature, threshold, missing_left, values)


def _read_split(split: Json, features: list[Json], first_child: int) -> _Node:
    """A node that splits, whose children have the numbers from `first_child` on."""
    feature = features[split["float_feature_index"]]
    return _Node(
        left=first_child,
        right=first_child + 1,
        feature=feature["flat_feature_index"],
        threshold=float(np.float32(split["border"])),
        missing_left=feature["nan_value_treatment"] != "AsTrue",
    )
