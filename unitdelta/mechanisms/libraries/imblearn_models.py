"""imbalanced-learn's pipelines. Their samplers act only in training."""

from typing import Any

from unitdelta.mechanisms.libraries import sklearn_models
from unitdelta.mechanisms.libraries.estimator import Estimator


def adapt(model: Any) -> Estimator | None:
    steps = [step for _, step in getattr(model, "steps", ()) if not hasattr(step, "fit_resample")]
    return (sklearn_models.chained(steps) if steps else None) or sklearn_models.adapt(model)
