"""Follow each input through a pipeline's steps, to learn which features it ends up in.

A step that is not known here is taken to mix all of its inputs. That is always safe, and still
exact when the step is given one column.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

_ONE_TO_ONE = (
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer"),
    *("PowerTransformer", "QuantileTransformer", "OrdinalEncoder"),
)
_ELEMENTWISE = (np.nan_to_num, np.clip, np.round, np.asarray, np.array)
# imbalanced-learn's ensembles differ from these only in what each member is trained on.
_RESAMPLING = {
    "BalancedRandomForestClassifier": "RandomForestClassifier",
    "BalancedBaggingClassifier": "BaggingClassifier",
}


@dataclass(frozen=True)
class Feature:
    """A column somewhere inside a pipeline."""

    inputs: frozenset[int]
    raw: int | None = None  # the input whose values it still holds, if it does


def own_class(model: Any) -> str | None:
    """The class's name if scikit-learn defines it. A subclass may behave in any way."""
    if type(model).__module__.startswith("imblearn."):
        return _RESAMPLING.get(type(model).__name__)
    return type(model).__name__ if type(model).__module__.startswith("sklearn.") else None


def used_columns(step: Any) -> list[int] | None:
    """The inputs that a ColumnTransformer does not drop. It needs no others."""
    if own_class(step) != "ColumnTransformer":
        return None
    return sorted({place for _, places, _ in _branches(step) for place in places})


def _branches(step: Any) -> list[tuple[Any, list[int], int]]:
    """Each transformer that has any output, with its inputs and the number of its outputs."""
    spans = step.output_indices_
    return [
        (branch, step._transformer_to_input_indices[name], spans[name].stop - spans[name].start)
        for name, branch, _ in step.transformers_
        if spans[name].stop > spans[name].start
    ]


def _blend(features: Sequence[Feature]) -> Feature:
    return Feature(frozenset().union(*(feature.inputs for feature in features)))


@dataclass
class Tracer:
    """Collects what the steps know of each input's levels, on the way through them."""

    levels: dict[int, tuple[Any, ...]] = field(default_factory=dict)  # those that encoders hold
    missing_as: dict[int, Any] = field(default_factory=dict)

    markers: dict[int, Any] = field(default_factory=dict)  # what imputers take for missing
    met_users_code: bool = False

    def known_levels(self, more: Mapping[int, tuple[Any, ...]]) -> dict[int, tuple[Any, ...]]:
        """An imputer's marker is a value that the pipeline knows, though no encoder has it."""
        return {
            place: (*levels, self.markers[place]) if place in self.markers else levels
            for place, levels in {**self.levels, **more}.items()
        }

    def start(self, width: int | None) -> list[Feature]:
        return [Feature(frozenset([place]), place) for place in range(width or 0)]

    def through(
        self, steps: Sequence[Any], features: list[Feature], width: int | None
    ) -> list[Feature]:
        """The features after `steps`, of which there are `width` if that is known."""
        for step in steps:
            features = self._step(step, _sized(features, getattr(step, "n_features_in_", None)))
        return _sized(features, width)

    def _learn(self, features: list[Feature], levels: Mapping[int, tuple[Any, ...]]) -> None:
        for place, feature in enumerate(features):
            if feature.raw is not None and place in levels:
                self.levels[feature.raw] = levels[place]

    def _step(self, step: Any, features: list[Feature]) -> list[Feature]:
        kind = own_class(step)
        if step is None or isinstance(step, str):
            return features
        package = type(step).__module__.partition(".")[0]
        if package == "category_encoders" and hasattr(step, "cols"):
            self._learn(features, _encoded_levels(step))
            return _category_encoder(step, features)
        if package == "optbinning" and hasattr(step, "get_support"):
            self._learn(features, binned_levels(step))
            return [Feature(features[place].inputs) for place in step.get_support(indices=True)]
        if package == "imblearn" and hasattr(step, "steps"):
            kept = [inner for _, inner in step.steps if not hasattr(inner, "fit_resample")]
            return self.through(kept, features, None)
        self.met_users_code |= kind is None or getattr(step, "func", None) is not None
        if kind == "Pipeline":
            return self.through([inner for _, inner in step.steps], features, None)
        if kind == "ColumnTransformer":
            return [
                feature
                for branch, places, width in _branches(step)
                for feature in self.through([branch], [features[n] for n in places], width)
            ]
        if kind == "FeatureUnion":
            branches = [branch for _, branch in step.transformer_list if branch != "drop"]
            return [feature for branch in branches for feature in self._step(branch, features)]
        if kind == "FunctionTransformer" and step.func is None:
            return features
        if kind == "SimpleImputer":
            marker = step.missing_values
            for raw in {feature.raw for feature in features} - {None}:
                if not isinstance(marker, float) or marker == marker:
                    (self.missing_as if pd.isna(marker) else self.markers)[raw or 0] = marker
            kept = ~pd.isna(step.statistics_) | step.keep_empty_features
            marks = self._step(step.indicator_, features) if step.add_indicator else []
            return [feature for feature, keep in zip(features, kept, strict=True) if keep] + marks
        if kind and hasattr(step, "get_support"):
            return [features[place] for place in step.get_support(indices=True)]
        if kind == "PolynomialFeatures":
            return [
                _blend([features[n] for n in np.flatnonzero(powers)]) for powers in step.powers_
            ]
        if kind and hasattr(step, "categories_"):
            for feature, levels in zip(features, step.categories_, strict=True):
                if feature.raw is not None:
                    self.levels[feature.raw] = tuple(levels[~pd.isna(levels)].tolist())
                    if any(level is None for level in levels):
                        self.missing_as[feature.raw] = None
        widths = _outputs_per_input(kind, step, len(features))
        if widths is None:
            return [_blend(features)]
        return [
            Feature(f.inputs)
            for f, count in zip(features, widths, strict=True)
            for _ in range(count)
        ]


def _category_encoder(step: Any, features: list[Feature]) -> list[Feature]:
    """An encoded column keeps its name, or becomes the columns of its mapping."""
    named = dict(zip(step.feature_names_in_, features, strict=True))
    made = {name: Feature(named[name].inputs) for name in step.cols}
    hashed = _blend(list(made.values()))  # hashing lets all the encoded columns share its outputs
    for entry in _mappings(step):
        made |= dict.fromkeys(getattr(entry["mapping"], "columns", ()), made[entry["col"]])
    known = {**named, **made}
    return [known.get(name, hashed) for name in step.get_feature_names_out()]


def _mappings(encoder: Any) -> list[dict[str, Any]]:
    mapping = getattr(encoder, "mapping", None)
    return mapping if isinstance(mapping, list) else []


def _encoded_levels(step: Any) -> dict[int, tuple[Any, ...]]:
    """Most of category_encoders first number the levels, with an OrdinalEncoder."""
    first = getattr(step, "ordinal_encoder", None) or step
    known = {entry["col"]: entry["mapping"] for entry in _mappings(first)}
    if not known and isinstance(getattr(first, "mapping", None), dict):
        known = first.mapping
    known = {name: pd.Series(own) if isinstance(own, dict) else own for name, own in known.items()}
    return {
        place: tuple(level for level in known[name].index if not pd.isna(level))
        for place, name in enumerate(step.feature_names_in_)
        if isinstance(known.get(name), pd.Series | pd.DataFrame)
    }


def binned_levels(process: Any) -> dict[int, tuple[Any, ...]]:
    """The levels of a BinningProcess's categorical variables, special codes among them."""
    levels = {}
    for place in process.get_support(indices=True):
        binning = process.get_binned_variable(process.variable_names[place])
        if getattr(binning, "dtype", None) == "categorical":
            special = binning.special_codes
            special = special.values() if isinstance(special, dict) else [special]
            groups = [*binning.splits, *(own for own in special if own is not None)]
            levels[int(place)] = tuple(
                dict.fromkeys(level for own in groups for level in np.ravel(np.array(own, object)))
            )
    return levels


def _sized(features: list[Feature], width: int | None) -> list[Feature]:
    """An unknown step gave one feature for all of its outputs; the next step knows how many."""
    return features if width in (None, len(features)) else [_blend(features)] * (width or 0)


def _outputs_per_input(kind: str | None, step: Any, inputs: int) -> Sequence[int] | None:
    if kind in _ONE_TO_ONE:
        return [1] * inputs
    if kind == "FunctionTransformer":
        return (
            [1] * inputs if isinstance(step.func, np.ufunc) or step.func in _ELEMENTWISE else None
        )
    if kind == "OneHotEncoder":
        return step._n_features_outs
    if kind == "TargetEncoder":
        return [len(step.encodings_) // inputs] * inputs
    if kind == "SplineTransformer":
        return [step.n_features_out_ // inputs] * inputs
    if kind == "KBinsDiscretizer":
        return [1] * inputs if step.encode == "ordinal" else step.n_bins_
    if kind == "MissingIndicator":
        return np.bincount(step.features_, minlength=inputs).tolist()
    return None
