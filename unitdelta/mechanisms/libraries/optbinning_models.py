"""optbinning's Scorecard: a binning process, and then an estimator or a table of points."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.libraries import sklearn_models
from unitdelta.mechanisms.libraries.anatomy import Anatomy, Linear, Reading, one_to_one
from unitdelta.mechanisms.libraries.estimator import Estimator, not_fitted
from unitdelta.mechanisms.libraries.sklearn_models.third_party_encoders import binned_levels
from unitdelta.mechanisms.libraries.type_aliases import Rows, UserModel
from unitdelta.mechanisms.output import Output
from unitdelta.options import ScoreOptions
from unitdelta.solvers.heads import Curve

if TYPE_CHECKING:
    import optbinning

_POINTS_METHOD = "score"  # the card's method that gives its points
_NAMES_FOR_POINTS = ("points", _POINTS_METHOD)


class Scorecard(Estimator):
    """A card, whose output is that of its `final` estimator or, with --score points, its points."""

    def __init__(self, card: optbinning.Scorecard, final: Estimator) -> None:
        self.card = card
        self.final = final
        process = card.binning_process_
        self.names = tuple(process.variable_names)
        self.width = len(self.names)
        self.selected_inputs = list(map(int, process.get_support(indices=True)))
        self.levels = binned_levels(process)
        self.classes = final.classes
        self.link = final.link

    @property
    def needed_inputs(self) -> list[int]:
        return self.selected_inputs

    @property
    def inverse_link(self) -> Curve | None:
        return self.final.inverse_link

    def choose(self, name: str, options: ScoreOptions) -> Output:
        """The points if --score asks for them, and otherwise an output of the final estimator."""
        if options.score not in _NAMES_FOR_POINTS:
            return self.final.choose(name, options)
        if options.scale == "margin" or options.target_class is not None:
            raise UnitdeltaError(
                f"The points of {name} have no margin or class.", "Drop --scale and --target-class."
            )
        return Output(method=_POINTS_METHOD, title="the score in points", link=None)

    def predict(self, X: Rows, output: Output) -> Floats:
        if output.method == _POINTS_METHOD:
            return self.card.intercept_ + self._points(X).sum(axis=1)
        return self.final.predict(self._evidence(X), output)

    def anatomy(self, output: Output) -> Anatomy:
        """The points as a plain sum over the inputs, or the final estimator behind the binning."""
        sources = one_to_one(self.selected_inputs)
        if output.method == _POINTS_METHOD:
            total = Linear(np.ones(len(sources)), float(self.card.intercept_))
            return Anatomy([Reading(total, self._points, sources)])
        return self.final.anatomy(output).after(self._evidence, sources)

    def _evidence(self, X: Rows) -> Rows:
        """The final estimator's inputs: each bin's value, such as its weight of evidence."""
        # What missing and special values stand for was given to the card's fit, not the process's.
        return self.card.binning_process_.transform(
            X,
            metric=None,
            metric_special=self.card._metric_special,
            metric_missing=self.card._metric_missing,
        )

    def _points(self, X: Rows) -> Floats:
        """The points that each row gets from each variable, as (rows, selected inputs)."""
        table = self.card.table()
        bins = self.card.binning_process_.transform(
            X, metric="indices", metric_special="empirical", metric_missing="empirical"
        )
        all_points = table["Points"].to_numpy()
        columns = []
        for name in bins:
            points_per_bin = all_points[table["Variable"] == name]
            columns.append(points_per_bin[bins[name]])
        return np.column_stack(columns)


def adapt(model: UserModel) -> Estimator | None:
    """Read a Scorecard. Other models, and cards with an unknown estimator, are only called."""
    if not hasattr(model, "binning_process_"):
        return sklearn_models.adapt(model)
    if model.estimator_ is None:
        raise not_fitted()
    final = libraries.adapt(model.estimator_)
    if final is None:
        return sklearn_models.adapt(model)
    return Scorecard(model, final)
