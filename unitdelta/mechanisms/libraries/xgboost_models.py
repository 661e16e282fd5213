"""XGBoost boosters and their scikit-learn wrappers."""

import json
from functools import cached_property

import numpy as np
import pandas as pd
import xgboost

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque, coordinates, is_labels
from unitdelta.mechanisms.levels import UNSEEN, level_codes
from unitdelta.mechanisms.libraries.anatomy import SINGLE_PRECISION, Linear, Trees
from unitdelta.mechanisms.libraries.estimator import Estimator, numbered_outputs, real_names
from unitdelta.mechanisms.libraries.matrices import numeric_matrix, stored_values
from unitdelta.mechanisms.libraries.type_aliases import Json, Matrix, Rows
from unitdelta.mechanisms.libraries.xgboost_levels import are_whole, completed_levels, read_levels
from unitdelta.mechanisms.output import Output
from unitdelta.options import ScoreOptions
from unitdelta.solvers.forest import Forest, LevelSplit, Tree

# By objective. Any other has the identity link.
_LINKS = {
    "binary:logistic": "logit",
    "reg:logistic": "logit",
    "binary:logitraw": "logit",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "count:poisson": "log",
    "reg:gamma": "log",
    "reg:tweedie": "log",
    "survival:cox": "log",
    "survival:aft": "log",
    "binary:hinge": "other",
}
_ALL_ROUNDS = 0  # as the end of XGBoost's iteration_range


class XGBoost(Estimator):
    """A booster, alone or in its wrapper."""

    recodes_levels_itself = True
    knows_all_its_text = True

    def __init__(self, model: xgboost.Booster | xgboost.XGBModel) -> None:
        is_wrapped = isinstance(model, xgboost.XGBModel)
        booster = model.get_booster() if is_wrapped else model
        self.booster = booster.copy()
        self.booster.set_param("nthread", 1)
        self.missing_marker = model.missing if is_wrapped and model.missing is not None else np.nan
        self.lost_missing_marker = not is_wrapped
        self.objective = self._learner["objective"]["name"]
        self.is_linear = self._learner["gradient_booster"]["name"] == "gblinear"
        self.names = real_names(self.booster.feature_names, "{}")
        self.width = self.booster.num_features()
        self._choose_rounds(is_wrapped=is_wrapped)
        self._read_outputs(model)
        self._read_levels()

    def __getstate__(self) -> dict[str, object]:
        """All but the parsed model file, which is large and can be made again."""
        return {name: value for name, value in vars(self).items() if name != "_learner"}

    @cached_property
    def _learner(self) -> Json:
        """The booster, as its JSON file describes it."""
        return json.loads(self.booster.save_raw("json"))["learner"]

    @property
    def _parameters(self) -> Json:
        """The section of that file with the trees or weights, which dart nests one level deeper."""
        booster = self._learner["gradient_booster"]
        return booster.get("gbtree", booster)["model"]

    def _choose_rounds(self, *, is_wrapped: bool) -> None:
        """Settle how many rounds of trees count, and say so if early stopping leaves a doubt."""
        self.rounds = _ALL_ROUNDS
        if self.is_linear:
            return
        attributes = self._learner["attributes"]
        # The number of rounds up to the best. Without early stopping it is 0, which means all.
        best = int(attributes.get("best_iteration", -1)) + 1
        # The wrapper stops at the best round, also after save_model; a plain Booster does not.
        stops_at_best = is_wrapped or "scikit_learn" in attributes
        if stops_at_best:
            self.rounds = best
        total = self.booster.num_boosted_rounds()
        has_rounds_after_best = 0 < best < total
        if not has_rounds_after_best:
            return
        if stops_at_best:
            self.assumptions = [
                f"the trees of the best {best} of {total} rounds, as its wrapper uses"
            ]
        else:
            self.cautions = [
                f"was best after {best} rounds, but the trees of all {total} are used, as "
                "Booster.predict does. Its wrapper would stop there; for that, save "
                f"booster[:{best}]."
            ]

    def _read_outputs(self, model: xgboost.Booster | xgboost.XGBModel) -> None:
        """Find its link, its targets and its classes. Each target or class has its own margin."""
        sizes = self._learner["learner_model_param"]
        self.outputs = numbered_outputs(int(sizes.get("num_target", 1)))
        self.margin_count = max(1, int(sizes["num_class"]), len(self.outputs))
        self.gives_margin = self.objective == "binary:logitraw"
        self.link = _LINKS.get(self.objective, "identity")
        if self.objective.startswith(("binary:", "multi:")):
            classes = getattr(model, "classes_", range(max(2, self.margin_count)))
            # With several targets, each is a label that a row has or lacks.
            self.classes = [0, 1] if self.outputs else list(classes)

    def _read_levels(self) -> None:
        """Find its categorical inputs, and the levels that it stored for them."""
        encodings = self._parameters.get("cats", {}).get("enc", [])
        self.stored_levels = {
            position: read_levels(encoding)
            for position, encoding in enumerate(encodings)
            if encoding["values"]
        }
        self.levels = {
            position: levels for position, levels in self.stored_levels.items() if are_whole(levels)
        }
        self.categories = frozenset(self.levels)
        # A model without names was trained on an array of the codes themselves, and lost no levels.
        if self.names:
            input_types = enumerate(self.booster.feature_types or ())
            categorical = [position for position, input_type in input_types if input_type == "c"]
            self.categories_without_levels = frozenset(categorical).difference(self.stored_levels)

    @property
    def text_inputs(self) -> frozenset[int]:
        """The inputs with text levels, including those whose stored levels were cut short."""
        cut_short = frozenset(self.stored_levels).difference(self.levels)
        return super().text_inputs | cut_short

    def choose(self, name: str, options: ScoreOptions) -> Output:
        if options.offset or options.exposure:
            self.assumptions = [
                *self.assumptions,
                "the offset replaces base_score, as base_margin does",
            ]
        return super().choose(name, options)

    def predict(self, X: Rows, output: Output) -> Floats:
        """The chosen margin, value or probability. Never the label that some objectives predict."""
        if self.objective == "binary:hinge" and not output.margin:
            raise UnitdeltaError(
                "binary:hinge gives labels, not probabilities.", "Use --scale margin."
            )
        matrix = self.features(X)
        if self.objective == "multi:softmax" and not output.margin:  # it would predict a label
            from scipy.special import softmax

            margins = self._scores(matrix, on_margin=True, has_offset=output.offset)
            return output.pick(softmax(margins.astype(np.float64), axis=1))
        return output.pick(self._scores(matrix, on_margin=output.margin, has_offset=output.offset))

    def _scores(self, matrix: Matrix, *, on_margin: bool, has_offset: bool) -> Floats:
        """The booster's predictions, as (rows,) or (rows, margins).

        An offset replaces base_score, and is added elsewhere. So with one, margins start from 0.
        """
        base_margin = None
        if has_offset:
            base_margin = np.zeros((matrix.shape[0], self.margin_count), np.float32)
        if self.is_linear:
            data = xgboost.DMatrix(matrix, nthread=1, base_margin=base_margin)
            return self.booster.predict(data, output_margin=on_margin, validate_features=False)
        return self.booster.inplace_predict(
            matrix,
            iteration_range=(0, self.rounds),
            predict_type="margin" if on_margin else "value",
            validate_features=False,
            base_margin=base_margin,
        )

    def features(self, X: Rows) -> Matrix:
        """The rows in float32, with levels as their training codes and NaN for what is missing."""
        has_categories = self.stored_levels or self.categories_without_levels
        coder = self._training_codes if has_categories else None
        matrix = numeric_matrix(X, coder, np.float32)
        if not np.isnan(self.missing_marker):
            values = stored_values(matrix)
            values[values == np.float32(self.missing_marker)] = np.nan
        return matrix

    def _training_codes(self, position: int, column: pd.Series) -> Floats | None:
        """The codes that a categorical input's values had in training, or None for a number."""
        # It kept no levels, so the column's own codes have to stand for those of training.
        if position in self.categories_without_levels and is_labels(column):
            return coordinates(column)
        if position not in self.stored_levels:
            return None
        levels = self.levels.get(position) or completed_levels(self.stored_levels[position], column)
        codes = level_codes(column, levels)
        is_unseen = codes == UNSEEN
        if is_unseen.any():
            raise ValueError(f"XGBoost never saw {column[is_unseen].iloc[0]} in {column.name}")
        return codes

    def margin(self, output: Output) -> Linear | Trees:
        """The weights or the trees of the chosen margin, and its constant."""
        margin_position, sign = output.margin_and_sign(self.margin_count)
        # The constant is base_score, but the file stores that on a scale which depends on the
        # objective. So score a row of nothing but missing values: its margin, less the leaves
        # that it reaches, is the constant on the margin's scale.
        blank_row = np.full((1, self.width or 0), np.nan, dtype=np.float32)
        blank_margins = self._scores(blank_row, on_margin=True, has_offset=output.offset).ravel()
        at_blank = sign * float(blank_margins[margin_position])
        if self.is_linear:
            weights = np.reshape(self._parameters["weights"], (-1, self.margin_count))
            coefficients = weights[:-1, margin_position]  # the last row holds the biases
            return Linear(sign * coefficients, at_blank, SINGLE_PRECISION)
        trees = self._trees_of(margin_position, sign)
        constant = at_blank - sum(map(_leaf_of_blank_row, trees))
        forest = Forest(trees, constant)
        return Trees(forest, compares_in=np.float32, absent=np.nan, precision=SINGLE_PRECISION)

    def _trees_of(self, margin_position: int, sign: float) -> tuple[Tree, ...]:
        """The trees of one margin, up to the last round that counts, with values times `sign`."""
        parameters = self._parameters
        stored_trees = parameters["trees"]
        if self.rounds != _ALL_ROUNDS:
            # iteration_indptr has the index of each round's first tree.
            stored_trees = stored_trees[: parameters["iteration_indptr"][self.rounds]]
        booster = self._learner["gradient_booster"]
        dart_weights = booster.get("weight_drop") or parameters.get("weight_drop")
        trees = []
        for number, stored_tree in enumerate(stored_trees):
            # tree_info has the margin that each tree adds to.
            if parameters["tree_info"][number] == margin_position:
                weight = dart_weights[number] if dart_weights else 1.0
                trees.append(_read_tree(stored_tree, sign * weight))
        if any(map(_has_vector_leaves, parameters["trees"])):
            raise Opaque("has trees with several outputs to a leaf")
        return tuple(trees)


def adapt(model: xgboost.Booster | xgboost.XGBModel) -> Estimator:
    return XGBoost(model)


def _has_vector_leaves(tree: Json) -> bool:
    return int(tree["tree_param"]["size_leaf_vector"]) > 1


def _read_tree(tree: Json, weight: float) -> Tree:
    """One tree of the model file, with its values times `weight`."""
    # A split's threshold or a leaf's value, rounded to the float32 that XGBoost computes with.
    conditions = np.array(tree["split_conditions"], dtype=np.float32).astype(np.float64)
    thresholds = np.nextafter(conditions, -np.inf)  # XGBoost tests `<`, and a Tree `<=`
    missing_left = np.array(tree["default_left"], dtype=bool)
    return Tree(
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        feature=np.array(tree["split_indices"]),
        threshold=thresholds,
        missing_left=missing_left,
        value=weight * conditions,
        level_splits=_read_level_splits(tree),
    )


def _read_level_splits(tree: Json) -> dict[int, LevelSplit]:
    """The splits by level, by node. Each has a stretch of `categories`: the codes that go right."""
    stretches = zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    )
    level_splits = {}
    for node, start, size in stretches:
        is_leaf = tree["left_children"][node] < 0
        if not is_leaf:
            codes = tree["categories"][start : start + size]
            level_splits[node] = LevelSplit(tuple(codes), go_left=False)
    return level_splits


def _leaf_of_blank_row(tree: Tree) -> float:
    """The value that a tree gives to a row with nothing but missing values."""
    node = 0
    while tree.left[node] >= 0:
        node = tree.left[node] if tree.missing_left[node] else tree.right[node]
    return float(tree.value[node])
