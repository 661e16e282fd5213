"""LightGBM boosters and their scikit-learn wrappers."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque, is_labels
from unitdelta.mechanisms.levels import UNSEEN, are_numbers_as_text, level_codes
from unitdelta.mechanisms.libraries import lightgbm_text
from unitdelta.mechanisms.libraries.anatomy import Trees
from unitdelta.mechanisms.libraries.estimator import Estimator, real_names
from unitdelta.mechanisms.libraries.matrices import numeric_matrix, stored_values
from unitdelta.mechanisms.libraries.type_aliases import Levels, Matrix, Rows
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.forest import Forest
from unitdelta.solvers.heads import Curve, sigmoid

if TYPE_CHECKING:
    from lightgbm import Booster, LGBMModel

# By objective. Any other has the identity link.
_LINKS = {
    "binary": "logit",
    "cross_entropy": "logit",
    "multiclassova": "logit",
    "poisson": "log",
    "gamma": "log",
    "tweedie": "log",
    "multiclass": "softmax",
    "cross_entropy_lambda": "other",
}
_CLASSIFYING_OBJECTIVES = ("binary", "multiclass", "multiclassova")
_LARGEST_ZERO = float(np.float32(1e-35))  # LightGBM reads anything smaller as 0


class LightGBM(Estimator):
    """A booster, alone or in its wrapper."""

    def __init__(self, model: Booster | LGBMModel) -> None:
        self.booster = getattr(model, "booster_", model)
        model_text = self.booster.model_to_string()  # up to the best iteration, as predict goes
        header = lightgbm_text.read_header(model_text)
        self.names = real_names(self.booster.feature_name(), "Column_{}")
        self.width = self.booster.num_feature()

        self.margin_count = int(header["num_tree_per_iteration"])
        self.classes_share_margin = self.margin_count == 1
        # In random-forest mode the raw score is the trees' sum, but the link takes their mean.
        self.divisor = 1
        if "average_output" in header:
            self.divisor = lightgbm_text.count_trees(model_text) // self.margin_count
        self._read_objective(header.get("objective", "custom"))
        if hasattr(model, "classes_"):
            self.classes = list(model.classes_)
        elif self.objective in _CLASSIFYING_OBJECTIVES:
            self.classes = list(range(max(2, self.margin_count)))

        self.level_lists = [tuple(levels) for levels in self.booster.pandas_categorical or []]
        self.slots = lightgbm_text.read_slots(header) if self.level_lists else []
        self.knows_all_its_text = not self.level_lists

        # Only the wrapper passes these on when it predicts.
        settings = model.get_params() if model is not self.booster else {}
        self.early_stop_settings = {
            name: value for name, value in settings.items() if name.startswith("pred_early_stop")
        }

    def _read_objective(self, description: str) -> None:
        """Find the link, from a text such as "binary sigmoid:1" or "regression sqrt"."""
        self.objective, *words = description.split()
        settings = dict(word.split(":") for word in words if ":" in word)
        self.steepness = float(settings.get("sigmoid", 1))
        self.fits_square_root = "sqrt" in words
        # With another steepness than 1, the margin is no log-odds.
        if self.fits_square_root or self.steepness != 1:
            self.link = "other"
        else:
            self.link = _LINKS.get(self.objective, "identity")

    @property
    def text_inputs(self) -> frozenset[int]:
        """The inputs whose levels are text that a CSV reader would take for numbers, such as 007.

        LightGBM does not say which input each list of levels belongs to. That is certain only if it
        splits exactly as many inputs by level as it has lists. Otherwise none is returned.
        """
        positions = [slot.position for slot in self.slots if slot.by_level]
        if len(positions) != len(self.level_lists):
            return frozenset()
        pairs = zip(positions, self.level_lists, strict=True)
        return frozenset(position for position, levels in pairs if are_numbers_as_text(levels))

    @property
    def inverse_link(self) -> Curve | None:
        """The curve from the margin to the prediction, including those of unnamed links."""
        if self.steepness != 1:
            return Curve(sigmoid, self.steepness)
        if self.fits_square_root:
            return Curve(_signed_square)
        if self.objective == "cross_entropy_lambda":
            return Curve(_softplus)
        return super().inverse_link

    def predict(self, X: Rows, output: Output) -> Floats:
        """The chosen output, from the booster itself on one thread."""
        lacks_probabilities = self.classes is not None and self.objective not in _LINKS
        if lacks_probabilities and not output.margin:
            raise UnitdeltaError("A custom objective gives no probability.", "Use --scale margin.")
        scores = self.booster.predict(
            self.features(X), raw_score=output.margin, num_threads=1, **self.early_stop_settings
        )
        if output.margin:
            scores = scores / self.divisor
        return output.pick(scores)

    def features(self, X: Rows) -> Matrix:
        """The rows as LightGBM reads them: levels as their training codes, tiny numbers as 0."""
        levels = self._levels_by_position(X) if isinstance(X, pd.DataFrame) else {}
        coder = partial(_training_codes, levels) if levels else None
        matrix = numeric_matrix(X, coder)
        values = stored_values(matrix)
        values[abs(values) <= _LARGEST_ZERO] = 0
        return matrix

    def _levels_by_position(self, X: pd.DataFrame) -> dict[int, Levels]:
        """Give the level lists to the Categoricals in order, which is LightGBM's own rule."""
        columns = (column for _, column in X.items())
        positions = [position for position, column in enumerate(columns) if is_labels(column)]
        if self.level_lists and len(positions) != len(self.level_lists):
            raise ValueError(f"it takes {len(self.level_lists)} Categoricals, not {len(positions)}")
        # The lengths differ only if the model has no lists, and then no input gets levels.
        return dict(zip(positions, self.level_lists, strict=False))

    def margin(self, output: Output) -> Trees:
        """The trees of the chosen margin. LightGBM keeps its constant in the first tree."""
        if self.early_stop_settings.get("pred_early_stop"):
            raise Opaque("stops adding trees once it is sure of a row (pred_early_stop)")
        margin_position, sign = output.margin_and_sign(self.margin_count)
        all_blocks = lightgbm_text.tree_blocks(self.booster.model_to_string())
        # Each round adds one tree to every margin in turn.
        blocks = all_blocks[margin_position :: self.margin_count]
        trees = tuple(lightgbm_text.read_tree(block, sign / self.divisor) for block in blocks)
        return Trees(Forest(trees, 0.0))


def adapt(model: Booster | LGBMModel) -> Estimator:
    return LightGBM(model)


def _training_codes(
    levels: Mapping[int, Levels], position: int, column: pd.Series
) -> Floats | None:
    """A categorical input's codes, with an unseen level as missing. None for a number."""
    if position not in levels:
        return None
    codes = level_codes(column, levels[position])
    return np.where(codes == UNSEEN, np.nan, codes)


def _signed_square(margin: Floats) -> Floats:
    return margin * abs(margin)


def _softplus(margin: Floats) -> Floats:
    return np.logaddexp(0, margin)
