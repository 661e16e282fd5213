"""scikit-learn estimators, pipelines and wrappers, and any model that follows their style."""

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.sklearn_models.introspection import sklearn_class
from unitdelta.mechanisms.libraries.sklearn_models.pipelines import adapt_steps
from unitdelta.mechanisms.libraries.sklearn_models.single_estimator import (
    SCORE_METHODS,
    SingleEstimator,
)
from unitdelta.mechanisms.libraries.type_aliases import UserModel

# Wrappers whose scores are those of the fitted model that they hold, under this attribute.
_TRANSPARENT_WRAPPERS = {
    "GridSearchCV": "best_estimator_",
    "RandomizedSearchCV": "best_estimator_",
    "HalvingGridSearchCV": "best_estimator_",
    "HalvingRandomSearchCV": "best_estimator_",
    "FixedThresholdClassifier": "estimator_",
    "TunedThresholdClassifierCV": "estimator_",
    "FrozenEstimator": "estimator",
}


def adapt(model: UserModel) -> Estimator | None:
    """Wrap a model in its adapter. None if it only wraps a model that belongs to no library."""
    class_name = sklearn_class(model)
    if class_name in _TRANSPARENT_WRAPPERS:
        attribute = _TRANSPARENT_WRAPPERS[class_name]
        if not hasattr(model, attribute):
            raise UnitdeltaError("holds no fitted estimator.", "Fit it, with refit=True.")
        return libraries.adapt(getattr(model, attribute))
    if class_name == "Pipeline":
        pipeline = adapt_steps([step for _, step in model.steps])
        if pipeline is not None:
            return pipeline
    if not any(hasattr(model, method) for method in ("predict", *SCORE_METHODS)):
        raise UnitdeltaError(
            "cannot predict.", "Give the whole pipeline, with its final estimator."
        )
    return SingleEstimator(model)
