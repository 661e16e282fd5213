"""Read scikit-learn's trees, forests and boosters into the common tree format."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Trees, one_to_one
from unitdelta.mechanisms.libraries.sklearn_models.introspection import without_missing
from unitdelta.mechanisms.libraries.type_aliases import Levels, Lineage, Rows, UserModel
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.forest import Forest, LevelSplit, Tree

if TYPE_CHECKING:
    from sklearn.ensemble._forest import BaseForest
    from sklearn.ensemble._gb import BaseGradientBoosting
    from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
    from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
    from sklearn.tree import BaseDecisionTree


def _read_forest(model: BaseForest | BaseDecisionTree, output: Output) -> Trees:
    """A forest's trees, or a single tree.

    A forest adds up on the scale of its prediction, even where that is a probability.
    """
    members = getattr(model, "estimators_", [model])
    trees = []
    for member in members:
        output_position = output.output_position or 0
        values = member.tree_.value[:, output_position, :]  # (nodes, classes), or (nodes, 1)
        if output.class_position is not None:
            values = values / values.sum(axis=1, keepdims=True)  # each class's share of the node
        chosen_values = values[:, output.class_position or 0]
        trees.append(_read_tree(member, chosen_values / len(members)))
    return Trees(Forest(tuple(trees), 0.0), compares_in=np.float32)


def _read_booster(model: BaseGradientBoosting, output: Output) -> Trees:
    """The trees of one margin of a GradientBoosting model, and the constant that it starts from."""
    if model.init not in (None, "zero"):
        raise Opaque("starts from another model's prediction")
    members = model.estimators_  # (rounds, margins)
    margin_position, sign = output.margin_and_sign(members.shape[1])
    weight = sign * model.learning_rate
    trees = []
    for member in members[:, margin_position]:
        values = member.tree_.value[:, 0, 0]  # a regression tree's values are (nodes, 1, 1)
        trees.append(_read_tree(member, weight * values))
    # The starting value is the same for every row, so any row shows it.
    any_row = np.zeros((1, model.n_features_in_), dtype=np.float32)
    start = model._raw_predict_init(any_row)[0, margin_position]
    return Trees(Forest(tuple(trees), sign * start), compares_in=np.float32)


def _read_tree(member: BaseDecisionTree, values: Floats) -> Tree:
    """A fitted tree's splits, with these values, one per node."""
    tree = member.tree_
    return Tree(
        left=tree.children_left,
        right=tree.children_right,
        feature=tree.feature,
        threshold=tree.threshold,
        missing_left=tree.missing_go_to_left.astype(bool),
        value=values,
    )


def _read_histogram_booster(model: BaseHistGradientBoosting, output: Output) -> Trees:
    """The trees of one margin of a HistGradientBoosting model, and its baseline."""
    margin_position, sign = output.margin_and_sign(model.n_trees_per_iteration_)
    trees = tuple(_read_histogram_tree(stage[margin_position], sign) for stage in model._predictors)
    baseline = model._baseline_prediction[0, margin_position]
    return Trees(Forest(trees, sign * baseline))


def _read_histogram_tree(predictor: TreePredictor, sign: float) -> Tree:
    """One tree of a HistGradientBoosting model, with its values times `sign`."""
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    left = np.where(is_leaf, -1, nodes["left"].astype(np.int64))
    right = nodes["right"].astype(np.int64)
    missing_left = nodes["missing_go_to_left"].astype(bool)
    return Tree(
        left=left,
        right=right,
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        missing_left=missing_left,
        value=sign * nodes["value"],
        level_splits=_histogram_level_splits(predictor),
    )


def _histogram_level_splits(predictor: TreePredictor) -> dict[int, LevelSplit]:
    """The splits by level, by node. Each has a bitset of the codes that go left."""
    nodes = predictor.nodes
    bitset_bytes = predictor.raw_left_cat_bitsets.view(np.uint8)
    goes_left = np.unpackbits(bitset_bytes, axis=1, bitorder="little")  # (bitsets, codes)
    splits_by_level = nodes["is_categorical"].astype(bool) & ~nodes["is_leaf"].astype(bool)
    level_splits = {}
    for node in np.flatnonzero(splits_by_level).tolist():
        bitset = nodes["bitset_idx"][node]
        codes = np.flatnonzero(goes_left[bitset]).tolist()
        level_splits[node] = LevelSplit(tuple(codes), go_left=True)
    return level_splits


# By the name of the model's class.
READERS: dict[str, Callable[[UserModel, Output], Trees]] = {
    "DecisionTreeRegressor": _read_forest,
    "DecisionTreeClassifier": _read_forest,
    "ExtraTreeRegressor": _read_forest,
    "ExtraTreeClassifier": _read_forest,
    "RandomForestRegressor": _read_forest,
    "RandomForestClassifier": _read_forest,
    "ExtraTreesRegressor": _read_forest,
    "ExtraTreesClassifier": _read_forest,
    "GradientBoostingRegressor": _read_booster,
    "GradientBoostingClassifier": _read_booster,
    "HistGradientBoostingRegressor": _read_histogram_booster,
    "HistGradientBoostingClassifier": _read_histogram_booster,
}


def _encodes_its_inputs(model: UserModel) -> bool:
    """Whether it is a HistGradientBoosting model with categorical columns.

    Such a model codes those columns itself, and moves them to the front.
    """
    return getattr(model, "_preprocessor", None) is not None and hasattr(model, "is_categorical_")


def encoded_levels(model: UserModel) -> dict[int, Levels]:
    """The levels of the inputs that the model codes itself, by their positions."""
    if not _encodes_its_inputs(model):
        return {}
    encoder = model._preprocessor.named_transformers_["encoder"]
    positions = np.flatnonzero(model.is_categorical_).tolist()
    return dict(zip(positions, map(without_missing, encoder.categories_), strict=True))


def encoded_rows(model: UserModel, X: Rows) -> Rows:
    """The rows after any coding and reordering that the model does itself."""
    return model._preprocessor.transform(X) if _encodes_its_inputs(model) else X


def encoded_lineage(model: UserModel) -> Lineage | None:
    """The input behind each column of `encoded_rows`, or None if the model does not move them."""
    if not _encodes_its_inputs(model):
        return None
    categorical_first = np.argsort(~model.is_categorical_, kind="stable")
    return one_to_one(categorical_first.tolist())
