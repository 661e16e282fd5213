"""Fitted statsmodels results, with or without a formula."""

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.statsmodels_results.from_formula import FormulaResults
from unitdelta.mechanisms.libraries.statsmodels_results.from_matrix import MatrixResults
from unitdelta.mechanisms.libraries.type_aliases import UserModel


def adapt(results: UserModel) -> Estimator:
    """Wrap what a statsmodels model's fit() returned in its adapter."""
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise UnitdeltaError("is not fitted.", "Save what fit() returns.")
    data = results.model.data
    # Only a fit from a formula has this, under a name that depends on the version of statsmodels.
    formula_spec = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
    if formula_spec is None:
        return MatrixResults(results)
    return FormulaResults(results, formula_spec)
