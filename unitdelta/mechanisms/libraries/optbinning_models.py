"""optbinning's Scorecard: a binning process, and then an estimator."""

from typing import Any

from unitdelta.mechanisms.libraries import sklearn_models
from unitdelta.mechanisms.libraries.estimator import Estimator


def adapt(model: Any) -> Estimator | None:
    if hasattr(model, "binning_process_"):
        return sklearn_models.chained([model.binning_process_, model.estimator_])
    return sklearn_models.adapt(model)
