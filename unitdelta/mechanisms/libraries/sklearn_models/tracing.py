"""Follow each input through a pipeline's steps, to learn which features it ends up in.

A step that is not known here is taken to mix all of its inputs. That is always safe, and still
exact when the step is given one column.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from unitdelta.mechanisms.libraries import package_of
from unitdelta.mechanisms.libraries.sklearn_models.introspection import (
    sklearn_class,
    steps_without_samplers,
    without_missing,
)
from unitdelta.mechanisms.libraries.sklearn_models.third_party_encoders import (
    CategoryEncoder,
    binned_levels,
    category_encoder_levels,
    column_mappings,
)
from unitdelta.mechanisms.libraries.type_aliases import Level, Levels, UserModel

if TYPE_CHECKING:
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import FeatureUnion
    from sklearn.preprocessing import PolynomialFeatures

_ONE_TO_ONE_STEPS = (
    "StandardScaler",
    "MinMaxScaler",
    "MaxAbsScaler",
    "RobustScaler",
    "Binarizer",
    "PowerTransformer",
    "QuantileTransformer",
    "OrdinalEncoder",
)
_ELEMENTWISE_FUNCTIONS = (np.nan_to_num, np.clip, np.round, np.asarray, np.array)  # beside ufuncs


@dataclass(frozen=True)
class Feature:
    """A column somewhere inside a pipeline."""

    inputs: frozenset[int]  # the pipeline's inputs that it is made from
    original: int | None = None  # the input whose values it still holds, if it does

    def transformed(self) -> Feature:
        """A feature with other values, which is made from this one alone."""
        return Feature(self.inputs)


class _Branch(NamedTuple):
    """One of a ColumnTransformer's transformers."""

    transformer: UserModel
    input_positions: list[int]
    output_count: int


def untouched_inputs(width: int | None) -> list[Feature]:
    """The features before a pipeline's first step, which are its inputs."""
    return [Feature(frozenset([position]), original=position) for position in range(width or 0)]


def used_columns(step: UserModel) -> list[int] | None:
    """The inputs that a ColumnTransformer keeps, and so needs. None for any other step."""
    if sklearn_class(step) != "ColumnTransformer":
        return None
    used: set[int] = set()
    for branch in _branches(step):
        used.update(branch.input_positions)
    return sorted(used)


@dataclass
class Tracer:
    """Follows features through steps, and collects what those know of the pipeline's inputs."""

    levels: dict[int, Levels] = field(default_factory=dict)  # those that encoders hold
    missing_as: dict[int, Level] = field(default_factory=dict)  # a gap's form, if not NaN
    markers: dict[int, Level] = field(default_factory=dict)  # values that imputers take for gaps
    met_users_code: bool = False

    def known_levels(self, final_levels: Mapping[int, Levels]) -> dict[int, Levels]:
        """Each input's levels, from the pipeline's final estimator or else from the encoders.

        An imputer's marker is a value that the pipeline knows too, though no encoder has it.
        """
        levels = {**self.levels, **final_levels}
        for position, marker in self.markers.items():
            if position in levels:
                levels[position] = (*levels[position], marker)
        return levels

    def trace(
        self, steps: Sequence[UserModel], features: list[Feature], output_count: int | None = None
    ) -> list[Feature]:
        """The features after these steps, of which there are `output_count` if that is known."""
        for step in steps:
            features = _resized(features, getattr(step, "n_features_in_", None))
            features = self._after_step(step, features)
        return _resized(features, output_count)

    def _after_step(self, step: UserModel, features: list[Feature]) -> list[Feature]:
        """The features after one step of any library."""
        if step is None or isinstance(step, str):  # "passthrough"
            return features
        package = package_of(type(step))
        if package == "category_encoders" and hasattr(step, "cols"):
            self._record_levels(features, category_encoder_levels(step))
            return _after_category_encoder(step, features)
        if package == "optbinning" and hasattr(step, "get_support"):
            self._record_levels(features, binned_levels(step))
            return [feature.transformed() for feature in _selected_by(step, features)]
        if package == "imblearn" and hasattr(step, "steps"):
            return self.trace(steps_without_samplers(step), features)
        class_name = sklearn_class(step)
        # A class from elsewhere, or a FunctionTransformer with a function, runs the user's code.
        if class_name is None or getattr(step, "func", None) is not None:
            self.met_users_code = True
        if class_name is None:  # an unknown step is taken to mix all of its inputs
            return [_blend(features)]
        return self._after_sklearn_step(class_name, step, features)

    def _after_sklearn_step(
        self, class_name: str, step: UserModel, features: list[Feature]
    ) -> list[Feature]:
        """The features after a step whose class scikit-learn defines."""
        if class_name == "Pipeline":
            return self.trace([inner_step for _, inner_step in step.steps], features)
        if class_name == "ColumnTransformer":
            return self._after_column_transformer(step, features)
        if class_name == "FeatureUnion":
            return self._after_union(step, features)
        if class_name == "FunctionTransformer" and step.func is None:
            return features
        if class_name == "SimpleImputer":
            return self._after_imputer(step, features)
        if hasattr(step, "get_support"):  # a feature selector
            return _selected_by(step, features)
        if class_name == "PolynomialFeatures":
            return _after_polynomial(step, features)
        if hasattr(step, "categories_"):
            self._record_categories(features, step.categories_)
        return _after_columnwise_step(class_name, step, features)

    def _after_column_transformer(
        self, step: ColumnTransformer, features: list[Feature]
    ) -> list[Feature]:
        """The outputs of its branches, side by side. Each branch reads some of the features."""
        outputs = []
        for branch in _branches(step):
            inputs = [features[position] for position in branch.input_positions]
            outputs += self.trace([branch.transformer], inputs, branch.output_count)
        return outputs

    def _after_union(self, step: FeatureUnion, features: list[Feature]) -> list[Feature]:
        """The outputs of its transformers, side by side. Each reads all of the features."""
        outputs = []
        for _, transformer in step.transformer_list:
            if transformer != "drop":
                outputs += self._after_step(transformer, features)
        return outputs

    def _after_imputer(self, step: SimpleImputer, features: list[Feature]) -> list[Feature]:
        """The features that an imputer keeps, and then its indicators of gaps if it adds those."""
        self._record_marker(features, step.missing_values)
        # A column that was empty in training has no value to fill in, and is dropped by default.
        is_kept = ~pd.isna(step.statistics_) | step.keep_empty_features
        outputs = [feature for feature, keep in zip(features, is_kept, strict=True) if keep]
        if step.add_indicator:
            outputs += self._after_step(step.indicator_, features)
        return outputs

    def _record_marker(self, features: list[Feature], marker: Level) -> None:
        """Note what an imputer takes for missing: another form of gap, or a value such as -1."""
        if isinstance(marker, float) and math.isnan(marker):  # the usual form needs no note
            return
        record = self.missing_as if pd.isna(marker) else self.markers
        for feature in features:
            if feature.original is not None:
                record[feature.original] = marker

    def _record_levels(self, features: list[Feature], levels: Mapping[int, Levels]) -> None:
        """Note the levels that a step knows, by position among the features that it is given."""
        for position, feature in enumerate(features):
            if feature.original is not None and position in levels:
                self.levels[feature.original] = levels[position]

    def _record_categories(self, features: list[Feature], categories: list[np.ndarray]) -> None:
        """Note the levels in a scikit-learn encoder's `categories_`, and whether a gap was None."""
        for feature, levels in zip(features, categories, strict=True):
            if feature.original is None:
                continue
            self.levels[feature.original] = without_missing(levels)
            if any(level is None for level in levels):
                self.missing_as[feature.original] = None


def _blend(features: Sequence[Feature]) -> Feature:
    """A feature that is made from all of these."""
    return Feature(frozenset().union(*(feature.inputs for feature in features)))


def _resized(features: list[Feature], count: int | None) -> list[Feature]:
    """The features if there are `count` of them, or else `count` that each mix all their inputs.

    A step that is not known here is traced as giving a single feature, since it does not say how
    many it gives. The next step knows how many it takes, and that is `count`.
    """
    if count is None or count == len(features):
        return features
    return [_blend(features)] * count


def _branches(step: ColumnTransformer) -> list[_Branch]:
    """Those of its transformers that have any output."""
    branches = []
    for name, transformer, _ in step.transformers_:
        span = step.output_indices_[name]
        if span.stop > span.start:
            input_positions = step._transformer_to_input_indices[name]
            branches.append(_Branch(transformer, input_positions, span.stop - span.start))
    return branches


def _selected_by(selector: UserModel, features: list[Feature]) -> list[Feature]:
    """The features that a feature selector keeps."""
    return [features[position] for position in selector.get_support(indices=True)]


def _after_polynomial(step: PolynomialFeatures, features: list[Feature]) -> list[Feature]:
    """A feature per product, which is made from the factors whose power is not 0."""
    products = []
    for powers in step.powers_:
        factors = [features[position] for position in np.flatnonzero(powers)]
        products.append(_blend(factors))
    return products


def _after_category_encoder(step: CategoryEncoder, features: list[Feature]) -> list[Feature]:
    """The outputs of an encoder from category_encoders, which are traced by their names.

    An encoded column keeps its name, or becomes the columns of its mapping.
    """
    inputs = dict(zip(step.feature_names_in_, features, strict=True))
    encoded = {name: inputs[name].transformed() for name in step.cols}
    # An output under any other name, such as a HashingEncoder's, may mix all encoded columns.
    hashed = _blend(list(encoded.values()))
    for entry in column_mappings(step):
        new_names = getattr(entry["mapping"], "columns", ())
        encoded |= dict.fromkeys(new_names, encoded[entry["col"]])
    by_name = {**inputs, **encoded}
    return [by_name.get(name, hashed) for name in step.get_feature_names_out()]


def _after_columnwise_step(
    class_name: str, step: UserModel, features: list[Feature]
) -> list[Feature]:
    """The outputs of a step that makes one or more from each feature alone, as a scaler does.

    If the step is not known to work so, the result is one feature that is made from them all.
    """
    output_counts = _outputs_per_input(class_name, step, len(features))
    if output_counts is None:
        return [_blend(features)]
    outputs = []
    for feature, count in zip(features, output_counts, strict=True):
        outputs += [feature.transformed()] * int(count)
    return outputs


def _outputs_per_input(class_name: str, step: UserModel, input_count: int) -> Sequence[int] | None:
    """How many outputs a step makes from each input alone, or None if it may mix its inputs."""
    one_each = [1] * input_count
    if class_name in _ONE_TO_ONE_STEPS:
        return one_each
    if class_name == "FunctionTransformer":
        is_elementwise = isinstance(step.func, np.ufunc) or step.func in _ELEMENTWISE_FUNCTIONS
        return one_each if is_elementwise else None
    if class_name == "OneHotEncoder":
        return step._n_features_outs
    if class_name == "TargetEncoder":
        return [len(step.encodings_) // input_count] * input_count
    if class_name == "SplineTransformer":
        return [step.n_features_out_ // input_count] * input_count
    if class_name == "KBinsDiscretizer":
        return one_each if step.encode == "ordinal" else step.n_bins_
    if class_name == "MissingIndicator":
        return np.bincount(step.features_, minlength=input_count).tolist()
    return None
