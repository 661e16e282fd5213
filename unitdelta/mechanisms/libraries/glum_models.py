"""glum's generalised linear models, with or without a formula."""

from typing import Any

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.fitting.formula import plain_column
from unitdelta.mechanisms.libraries.anatomy import Linear
from unitdelta.mechanisms.libraries.estimator import Estimator, numeric_matrix, real_names
from unitdelta.mechanisms.libraries.spellings import levels_of, spelled
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.heads import Curve


class Glum(Estimator):
    """Its feature_names_ are the design's columns; the inputs are what those are made from."""

    def __init__(self, model: Any) -> None:
        self.model = model
        link = type(model.link_instance).__name__.removesuffix("Link").lower()
        self.link = link if link in ("identity", "log", "logit") else "other"
        terms = getattr(model, "term_names_", None) or [
            f"_col_{n}" for n in range(len(model.coef_))
        ]
        if spec := getattr(model, "X_model_spec_", None):
            read = {
                str(t): sorted(v & spec.required_variables) for t, v in spec.term_variables.items()
            }
            self.sources = [list(map(str, read[term])) for term in terms]
        else:
            self.sources = [[term] for term in terms]
        inputs = list(dict.fromkeys(name for own in self.sources for name in own))
        self.inputs, self.width = inputs, len(inputs)
        self.names = real_names(inputs, "_col_{}")
        known = getattr(model, "categorical_levels_", None) or {}
        self.levels = {inputs.index(n): tuple(known[n]) for n in known if n in inputs}
        self.categories = frozenset(self.levels)
        self.spellings = _spellings(spec) if spec else {}
        self.levels |= {inputs.index(n): levels_of(own) for n, own in self.spellings.items()}

    def _spelled(self, X: Any) -> Any:
        return X.assign(**{name: spelled(X[name], own) for name, own in self.spellings.items()})

    @property
    def inverse(self) -> Curve | None:
        return super().inverse or Curve(self._mean)

    def predict(self, X: Any, output: Output) -> Floats:
        X = self._spelled(X) if self.names else numeric_matrix(X)
        return self.model.linear_predictor(X) if output.margin else self.model.predict(X)

    def margin(self, output: Output) -> Linear:
        return Linear(self.model.coef_, float(self.model.intercept_))

    def features(self, X: Any) -> Any:
        if self.names is None:
            return super().features(X)
        return self.model._convert_from_df(self._spelled(X)).toarray()

    def lineage(self) -> list[frozenset[int]]:
        return [frozenset(map(self.inputs.index, own)) for own in self.sources]

    def _mean(self, margin: Floats) -> Floats:
        return self.model.link_instance.inverse(margin.ravel()).reshape(margin.shape)


def _spellings(spec: Any) -> dict[str, list[str]]:
    """The levels, which a formula keeps as text, of the columns that it uses in no other way."""
    spellings = {}
    for name in map(str, spec.required_variables):
        uses = [str(factor) for factor, read in spec.factor_variables.items() if name in read]
        found = [spec.encoder_state.get(use, (None, {}))[1].get("categories") for use in uses]
        are_text = (own is not None and all(isinstance(n, str) for n in own) for own in found)
        if uses and all(plain_column(use, [name]) for use in uses) and all(are_text):
            spellings[name] = list(found[0])
    return spellings


def adapt(model: Any) -> Estimator:
    if not hasattr(model, "coef_"):
        raise UnitdeltaError("is not fitted.", "Call fit() before you save it.")
    return Glum(model)
