"""imbalanced-learn's pipelines and ensembles, which predict as scikit-learn's do."""

from unitdelta.mechanisms.libraries import sklearn_models
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.sklearn_models.introspection import steps_without_samplers
from unitdelta.mechanisms.libraries.sklearn_models.pipelines import adapt_steps
from unitdelta.mechanisms.libraries.type_aliases import UserModel


def adapt(model: UserModel) -> Estimator | None:
    """Read a pipeline without its samplers, and anything else as scikit-learn's."""
    steps = steps_without_samplers(model)
    pipeline = adapt_steps(steps) if steps else None
    return pipeline or sklearn_models.adapt(model)
