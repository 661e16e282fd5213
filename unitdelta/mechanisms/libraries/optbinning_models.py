"""optbinning's Scorecard: a binning process, and then an estimator or a table of points."""

from typing import Any

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.libraries import sklearn_models
from unitdelta.mechanisms.libraries.anatomy import Anatomy, Linear, Reading
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.sklearn_steps import binned_levels
from unitdelta.mechanisms.output import Output
from unitdelta.options import MechanismOptions
from unitdelta.solvers.heads import Curve

_POINTS = ("points", "score")  # the second is the method's name


class Scorecard(Estimator):
    """Explains its estimator's output, or with --score points the card's points."""

    def __init__(self, model: Any, final: Estimator) -> None:
        self.model, self.final, process = model, final, model.binning_process_
        self.names, self.width = tuple(process.variable_names), len(process.variable_names)
        self.kept = list(map(int, process.get_support(indices=True)))
        self.levels = binned_levels(process)
        self.classes, self.link = self.final.classes, self.final.link

    @property
    def reads(self) -> list[int]:
        return self.kept

    @property
    def inverse(self) -> Curve | None:
        return self.final.inverse

    def choose(self, name: str, options: MechanismOptions) -> Output:
        if options.score not in _POINTS:
            return self.final.choose(name, options)
        if options.scale == "margin" or options.target_class is not None:
            raise UnitdeltaError(
                f"The points of {name} have no margin or class.", "Drop --scale and --target-class."
            )
        return Output(method="score", title="the score in points", link=None)

    def predict(self, X: Any, output: Output) -> Floats:
        if output.method == "score":
            return self.model.intercept_ + self._points(X).sum(axis=1)
        return self.final.predict(self._evidence(X), output)

    def anatomy(self, output: Output) -> Anatomy:
        sources = [frozenset([place]) for place in self.kept]
        if output.method == "score":
            total = Linear(np.ones(len(sources)), float(self.model.intercept_))
            return Anatomy([Reading(total, self._points, sources)])
        return self.final.anatomy(output).after(self._evidence, sources)

    def _evidence(self, X: Any) -> Any:
        # What missing and special values stand for was given to the card's fit, not the process's.
        return self.model.binning_process_.transform(
            X, None, self.model._metric_special, self.model._metric_missing
        )

    def _points(self, X: Any) -> Floats:
        card = self.model.table()
        bins = self.model.binning_process_.transform(X, "indices", "empirical", "empirical")
        return np.column_stack(
            [card["Points"].to_numpy()[card["Variable"] == name][bins[name]] for name in bins]
        )


def adapt(model: Any) -> Estimator | None:
    if not hasattr(model, "binning_process_"):
        return sklearn_models.adapt(model)
    if model.estimator_ is None:
        raise UnitdeltaError("is not fitted.", "Call fit() before you save it.")
    final = libraries.adapt(model.estimator_)
    return Scorecard(model, final) if final else sklearn_models.adapt(model)
