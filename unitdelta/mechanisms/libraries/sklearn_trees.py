"""scikit-learn's trees, forests and boosters in the common tree format."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Trees
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.forest import Forest, LevelSplit, Tree


def _tree(fitted: Any, values: Floats) -> Tree:
    tree = fitted.tree_
    missing_left = tree.missing_go_to_left.astype(bool)
    return Tree(
        tree.children_left, tree.children_right, tree.feature, tree.threshold, missing_left, values
    )


def _averaged(model: Any, output: Output) -> Trees:
    """A forest adds up on the scale of its prediction, a probability included."""
    members = getattr(model, "estimators_", [model])
    trees = []
    for member in members:
        values = member.tree_.value[:, output.part or 0, :]
        if output.column is not None:
            values = values / values.sum(axis=1, keepdims=True)
        trees.append(_tree(member, values[:, output.column or 0] / len(members)))
    return Trees(Forest(tuple(trees), 0.0), compares_in=np.float32)


def _boosted(model: Any, output: Output) -> Trees:
    if model.init not in (None, "zero"):
        raise Opaque("starts from another model's prediction")
    group, sign = output.group(model.estimators_.shape[1])
    weight = sign * model.learning_rate
    trees = [_tree(m, weight * m.tree_.value[:, 0, 0]) for m in model.estimators_[:, group]]
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
    return Trees(Forest(tuple(trees), sign * start[0, group]), np.float32)


def _histogram_boosted(model: Any, output: Output) -> Trees:
    group, sign = output.group(model.n_trees_per_iteration_)
    trees = tuple(_histogram_tree(stage[group], sign) for stage in model._predictors)
    return Trees(Forest(trees, sign * model._baseline_prediction[0, group]))


def _histogram_tree(predictor: Any, sign: float) -> Tree:
    nodes = predictor.nodes
    leaf = nodes["is_leaf"].astype(bool)
    bits = np.unpackbits(predictor.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
    return Tree(
        left=np.where(leaf, -1, nodes["left"].astype(np.int64)),
        right=nodes["right"].astype(np.int64),
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"].astype(bool),
        value=sign * nodes["value"],
        level_splits={
            node: LevelSplit(tuple(np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist()), True)
            for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~leaf).tolist()
        },
    )


READERS: dict[str | None, Callable[[Any, Output], Trees]] = {
    family + task: reader
    for family, reader in {
        **dict.fromkeys(("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), _averaged),
        "GradientBoosting": _boosted,
        "HistGradientBoosting": _histogram_boosted,
    }.items()
    for task in ("Regressor", "Classifier")
}


# HistGradientBoosting codes its categorical columns itself, and moves them to the front.


def _encodes(model: Any) -> bool:
    return getattr(model, "_preprocessor", None) is not None and hasattr(model, "is_categorical_")


def own_levels(model: Any) -> dict[int, tuple[Any, ...]]:
    if not _encodes(model):
        return {}
    known = model._preprocessor.named_transformers_["encoder"].categories_
    places = np.flatnonzero(model.is_categorical_).tolist()
    return {
        n: tuple(levels[~pd.isna(levels)].tolist()) for n, levels in zip(places, known, strict=True)
    }


def preprocessed(model: Any, X: Any) -> Any:
    return model._preprocessor.transform(X) if _encodes(model) else X


def column_order(model: Any) -> list[frozenset[int]] | None:
    if not _encodes(model):
        return None
    return [frozenset([int(place)]) for place in np.argsort(~model.is_categorical_, kind="stable")]
