"""The adapter for a pipeline: transformers, and then an estimator of any library."""

from collections.abc import Sequence
from dataclasses import replace

import joblib
import pandas as pd

from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Anatomy
from unitdelta.mechanisms.libraries.estimator import UNCHECKED_CODES, Estimator
from unitdelta.mechanisms.libraries.sklearn_models.introspection import (
    call_on_frame_or_array,
    input_count,
    input_names,
    sklearn_class,
)
from unitdelta.mechanisms.libraries.sklearn_models.tracing import (
    Tracer,
    untouched_inputs,
    used_columns,
)
from unitdelta.mechanisms.libraries.type_aliases import Rows, Scores, UserModel
from unitdelta.mechanisms.output import Output
from unitdelta.options import ScoreOptions
from unitdelta.solvers.heads import Curve


def adapt_steps(steps: Sequence[UserModel]) -> Estimator | None:
    """The adapter for a pipeline of these steps, or None if the last belongs to no library."""
    *transformers, last_step = (step for step in steps if step not in (None, "passthrough"))
    final = libraries.adapt(last_step)
    if final is None or not transformers:
        return final
    return Pipeline(transformers, final)


class Pipeline(Estimator):
    """Transformers, whose output is the input of the `final` estimator.

    `sources` has, for each input of `final`, the pipeline's inputs that it is made from.
    `passed_through` maps each input of `final` that no step changed to the pipeline's input.
    """

    may_edit_input = True

    def __init__(self, transformers: list[UserModel], final: Estimator) -> None:
        self.transformers = transformers
        self.final = final
        self.names = input_names(transformers[0])
        self.width = input_count(transformers[0])
        self.classes = final.classes
        self.link = final.link
        self.gives_margin = final.gives_margin
        self.cautions = final.cautions
        self.fitted_with = final.fitted_with

        tracer = Tracer()
        features = tracer.trace(transformers, untouched_inputs(self.width), final.width)
        self.sources = [feature.inputs for feature in features]
        # From the position of an input of `final` to that of the pipeline's input that it holds.
        self.passed_through = {
            position: feature.original
            for position, feature in enumerate(features)
            if feature.original is not None
        }
        self.runs_users_code = tracer.met_users_code
        self.missing_as = tracer.missing_as
        self._read_levels(tracer)
        self._read_categories()

    def _read_levels(self, tracer: Tracer) -> None:
        """Join the levels that the encoders know to those that the final estimator knows."""
        final_levels = {
            self.passed_through[position]: levels
            for position, levels in self.final.levels.items()
            if position in self.passed_through
        }
        self.levels = tracer.known_levels(final_levels)

    def _read_categories(self) -> None:
        """Take over what the final estimator knows of Categoricals that reach it unchanged.

        Its positions count its own inputs, so each is translated to the pipeline's input.
        """
        final = self.final
        self.categories = self._originals_of(final.categories)
        self.categories_without_levels = self._originals_of(final.categories_without_levels)
        # If a step makes a Categorical whose levels the estimator did not keep, nothing can check
        # that it gets the codes of training.
        if not final.categories_without_levels.issubset(self.passed_through):
            self.cautions = [*self.cautions, UNCHECKED_CODES]
        # LightGBM keeps a list of levels per Categorical, but not which input each belongs to.
        # Its slots are the inputs that could have been those Categoricals.
        slots = [
            replace(slot, position=self.passed_through[slot.position])
            for slot in final.slots
            if slot.position in self.passed_through
        ]
        # With fewer unchanged slots than lists, some step must make Categoricals itself. The lists
        # then cannot all be matched to the pipeline's inputs, and none is taken over.
        every_list_can_have_an_input = len(slots) >= len(final.level_lists)
        if every_list_can_have_an_input:
            self.level_lists = final.level_lists
            self.slots = slots

    def _originals_of(self, final_inputs: frozenset[int]) -> frozenset[int]:
        """The pipeline's inputs that arrive unchanged at these inputs of the final estimator."""
        unchanged = final_inputs.intersection(self.passed_through)
        return frozenset(self.passed_through[position] for position in unchanged)

    @property
    def needed_inputs(self) -> Sequence[int]:
        """All its inputs, less any named ones that a leading ColumnTransformer drops."""
        used = used_columns(self.transformers[0]) if self.names else None
        return super().needed_inputs if used is None else used

    @property
    def text_inputs(self) -> frozenset[int]:
        return super().text_inputs | self._originals_of(self.final.text_inputs)

    @property
    def inverse_link(self) -> Curve | None:
        return self.final.inverse_link

    def choose(self, name: str, options: ScoreOptions) -> Output:
        output = self.final.choose(name, options)
        self.assumptions = self.final.assumptions
        return output

    def predict(self, X: Rows, output: Output) -> Scores:
        return self.final.predict(self._transform(X), output)

    def anatomy(self, output: Output) -> Anatomy:
        anatomy = self.final.anatomy(output)
        if self.width is None:
            raise Opaque("starts with a step that does not say which columns it reads")
        return anatomy.after(self._transform, self.sources)

    def _transform(self, X: Rows) -> Rows:
        """The final estimator's inputs, from rows in the form that the first step was fitted on."""
        if self.names is not None or not isinstance(X, pd.DataFrame):
            return self._run_transformers(X)
        # A scikit-learn step keeps a DataFrame's names, so one with none was fitted on an array.
        fitted_on_array = sklearn_class(self.transformers[0]) and self.width is not None
        if fitted_on_array:
            return self._run_transformers(X.to_numpy())
        return call_on_frame_or_array(self._run_transformers, X)

    def _run_transformers(self, X: Rows) -> Rows:
        """Run each step in turn on one thread, with the columns in the order that it expects."""
        with joblib.parallel_config(backend="sequential"):
            for step in self.transformers:
                names = input_names(step) if sklearn_class(step) else None
                X = step.transform(_in_order(X, names))
        return _in_order(X, self.final.names)


def _in_order(X: Rows, names: tuple[str, ...] | None) -> Rows:
    """The named columns in that order, or the rows as they are if they lack any of those.

    A user's step may pass columns on in the file's order, and with others among them.
    """
    if names is None or not isinstance(X, pd.DataFrame) or tuple(X.columns) == names:
        return X
    # LightGBM records a column's name with an underscore for each space.
    by_lightgbm_name = {str(name).replace(" ", "_"): name for name in X.columns}
    columns = [name if name in X else by_lightgbm_name.get(name) for name in names]
    return X if None in columns else X[columns]
