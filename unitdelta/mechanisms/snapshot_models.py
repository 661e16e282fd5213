"""Give each snapshot its mechanism, by fitting one or by binding a loaded model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.mechanisms.base import Mechanism, is_labels
from unitdelta.mechanisms.binding import bind, bind_with_offsets, columns_read
from unitdelta.mechanisms.fit_memory import memory_for_fit
from unitdelta.mechanisms.fitting.base import Fitter, Resample, Training
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.formula import Computed
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.isolated import Isolated
from unitdelta.mechanisms.loading import LoadedModel, ModelColumns, Reads, running
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.output_checks import check_outputs
from unitdelta.mechanisms.roles import Roles
from unitdelta.mechanisms.target import Target, choose_target
from unitdelta.mechanisms.tryout import tried_out
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions, ModelOptions, ScoreOptions
from unitdelta.snapshots.checks import check_filled, check_labels
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.names import find
from unitdelta.snapshots.partitions import Partitions

_JsonObject: TypeAlias = dict[str, Any]  # on its way to run.json

_MARGIN_NAMES = {"logit": "log-odds", "log": "logarithm"}  # by the link


class NoiseModel(NamedTuple):
    """One of the two models, trained again."""

    side: int  # whose model it repeats
    mechanism: Mechanism


@dataclass(frozen=True)
class SnapshotModels:
    """The mechanisms in the snapshots' order. Those that are the same are one object."""

    mechanisms: Sequence[Mechanism]
    target: Target | None = None
    output: Output = Output()  # which score is explained
    fitter: Fitter | None = None  # None if the models were loaded
    trainings: Sequence[Training] = ()  # one per snapshot, or one for all
    reports: Sequence[_JsonObject] = field(default_factory=list)  # on each training's fit
    noise: Sequence[NoiseModel] = ()

    @classmethod
    def fitted(
        cls,
        fitter: Fitter,
        target: Target,
        trainings: Sequence[Training],
        data: Partitions,
        notes: Notes,
    ) -> "SnapshotModels":
        """Fit a mechanism for each training. A single training serves all the snapshots."""
        with memory_for_fit(fitter):
            fits = fitter.fit(data, trainings, notes)
        snapshots_per_fit = len(data.names) // len(trainings)
        mechanisms = fits.mechanisms * snapshots_per_fit
        return cls(mechanisms, target, Output(), fitter, trainings, fits.reports)

    def refitted(self, data: Partitions, resample: Resample) -> Sequence[Mechanism]:
        """The mechanisms of one bootstrap replicate. Loaded models stay as they are."""
        if self.fitter is None:
            return self.mechanisms
        trainings = [replace(training, resample=resample) for training in self.trainings]
        fits = self.fitter.fit(data, trainings, None)
        snapshots_per_fit = len(self.mechanisms) // len(trainings)
        return fits.mechanisms * snapshots_per_fit

    @property
    def observed(self) -> Target | None:
        """The target, or None if a margin or another method's score is explained in its place."""
        if self.output.margin or self.output.method:
            return None
        return self.target

    def description(self) -> _JsonObject:
        """What run.json says about the models and their output."""
        scale = _scale_name(self.output)
        subject = _subject(self.target, self.output)
        return {
            "output": subject if scale == "value" else f"the {scale} of {subject}",
            "scale": scale,
            "models": [mechanism.name for mechanism in self.mechanisms],
        }


def _scale_name(output: Output) -> str:
    """The word for the scale that is explained, such as "probability" or "log-odds"."""
    if output.margin and output.link != "identity":
        return _MARGIN_NAMES.get(output.link or "", "margin")
    return "value" if output.label is None else "probability"


def _subject(target: Target | None, output: Output) -> str:
    """The words for what is predicted, such as "price", "churn = yes" or "class 2 of output 1"."""
    if output.label is None:
        if target is not None:
            return target.name
        return output.title or "the output"
    label = label_of(output.label)
    subject = f"{target.name} = {label}" if target else f"class {label}"
    if output.title:
        subject += f" of {output.title}"
    return subject


def fit_or_load(
    roles: Roles,
    data: Partitions,
    models: ModelOptions,
    score: ScoreOptions,
    method: MethodOptions,
    notes: Notes,
    *,
    shared: bool,
) -> SnapshotModels:
    """Bind the loaded models to the snapshots or, if there are none, fit a mechanism to each.

    `shared` says that the snapshots are one and the same, so that one fit serves both.
    """
    inputs = _model_inputs(roles, data.frames)
    roles = _with_outputs_chosen(roles, inputs, data, score, notes)
    target = choose_target(roles, data, models.fit, score.target_class)
    if roles.loaded:
        return _bind_loaded_models(roles, target, inputs, data, score, notes)

    assert target is not None
    _check_columns_of_fit(roles, inputs, data, models.fit, notes)
    notes.progress("Fitting", 0, 0)
    trainings = _trainings(data, target, roles.request.weight, shared=shared)
    fitter = choose_fitter(roles, target, inputs, data, models, score, method)
    fitted = SnapshotModels.fitted(fitter, target, trainings, data, notes)
    _warn_of_rows_left_out(fitted.reports, data.rows, notes)
    return replace(fitted, output=_output_of_fit(target, models.fit, score.scale))


def _model_inputs(roles: Roles, frames: Sequence[pd.DataFrame]) -> list[str]:
    """The inputs of a fit, or of a model that names none: all that were read, less the offsets."""
    inputs = []
    for name in roles.request.inputs:
        was_read = any(name in frame for frame in frames)
        if was_read and name not in roles.only_offsets:
            inputs.append(name)
    return inputs


def _with_outputs_chosen(
    roles: Roles, inputs: Sequence[str], data: Partitions, score: ScoreOptions, notes: Notes
) -> Roles:
    """The roles, after trying out each model whose output cannot be chosen without rows."""
    loaded = tried_out(roles.loaded, roles.reads, inputs, data, roles.declared, score, notes)
    noise = tried_out(roles.noise, roles.noise_reads, inputs, data, roles.declared, score, notes)
    return replace(roles, loaded=loaded, noise=noise)


def _bind_loaded_models(
    roles: Roles,
    target: Target | None,
    inputs: Sequence[str],
    data: Partitions,
    score: ScoreOptions,
    notes: Notes,
) -> SnapshotModels:
    """Bind each snapshot's model and the noise models, and check that they can be compared."""
    notes.progress("Checking the models", 0, 0)
    each_snapshot = range(len(data.frames))
    mechanisms = bind_all(roles, roles.loaded, roles.reads, each_snapshot, inputs, data, notes)
    # Labels that a model knows are its own affair; it reports the ones that it does not.
    trusted = {*roles.request.as_text, *roles.extras}
    check_labels(data.frames, data.sources, trusted, notes)
    check_outputs([*roles.loaded, *roles.noise], score, notes)
    _check_noise_models_columns(roles, notes)
    sides = roles.noise_sides
    retrained = bind_all(roles, roles.noise, roles.noise_reads, sides, inputs, data, notes)
    noise = list(map(NoiseModel, sides, retrained))
    outputs = [model.output for model in roles.loaded if model.output]
    output = outputs[0] if outputs else Output()
    return SnapshotModels(mechanisms, target, output, noise=noise)


def _check_noise_models_columns(roles: Roles, notes: Notes) -> None:
    """Refuse a noise model that reads a column which the run does not, and warn of a mix-up."""
    for model, reads, side in zip(roles.noise, roles.noise_reads, roles.noise_sides, strict=True):
        columns = [name for name in reads or () if name]
        unread = [name for name in columns if name not in roles.request.inputs]
        if unread:
            raise UnitdeltaError(
                f"The noise model {model.name} reads {listing(unread)}, which the others do not.",
                "Train it as the model that it repeats was.",
            )
        of_original = roles.reads[side]
        foreign = [name for name in columns if of_original and name not in of_original]
        if foreign:
            notes.warn(
                f"The noise model {model.name} reads {listing(foreign)}, which "
                f"{roles.loaded[side].name} does not. So it is not that model trained again."
            )


def bind_all(
    roles: Roles,
    models: Sequence[LoadedModel],
    reads: Sequence[Reads],
    snapshot_positions: Sequence[int],
    inputs: Sequence[str],
    data: Partitions,
    notes: Notes,
) -> list[Mechanism]:
    """Bind each model to its columns. The same model on the same columns gives one object.

    `reads` and `snapshot_positions` have an entry per model: its columns, and the position of its
    snapshot. A model that names no columns gets all the `inputs` which that snapshot has.
    """
    already_bound: dict[tuple[int, ModelColumns], Mechanism] = {}
    mechanisms = []
    for model, named_columns, snapshot in zip(models, reads, snapshot_positions, strict=True):
        columns = columns_read(named_columns, inputs, data.frames[snapshot])
        key = (id(model), columns)
        if key not in already_bound:
            already_bound[key] = _bind_one(
                model, columns, roles, data, notes, order_guessed=named_columns is None
            )
        mechanisms.append(already_bound[key])
    return mechanisms


def _bind_one(
    model: LoadedModel,
    columns: ModelColumns,
    roles: Roles,
    data: Partitions,
    notes: Notes,
    *,
    order_guessed: bool,
) -> Mechanism:
    """Bind a model to its columns, with the run's offsets and with any code that it ships."""
    bind_columns = partial(
        bind,
        columns=columns,
        data=data,
        declared=roles.declared,
        notes=notes,
        order_guessed=order_guessed,
    )
    with running(model.code):
        mechanism = bind_with_offsets(model, roles.offsets, bind_columns, notes)
    return Isolated(mechanism, model.code) if model.code else mechanism


def _check_columns_of_fit(
    roles: Roles, inputs: Sequence[str], data: Partitions, fit: str | None, notes: Notes
) -> None:
    """Look for doubtful labels and empty columns, which would pass for a new mechanism."""
    check_labels(data.frames, data.sources, roles.declared | roles.extras, notes)
    needed = [*inputs, *roles.request.targets]
    may_be_empty = inputs if fit == "gbm" else []  # boosted trees can take missing values
    check_filled(data.frames, data.sources, needed, notes, may_be_empty)


def _trainings(
    data: Partitions, target: Target, weight: str | None, *, shared: bool
) -> list[Training]:
    """What to fit on: each snapshot's rows, or the first's alone if all are the same (`shared`)."""
    names = data.names[:1] if shared else data.names
    return [
        Training(name, (snapshot,), target.values, weight) for snapshot, name in enumerate(names)
    ]


def choose_fitter(
    roles: Roles,
    target: Target,
    inputs: list[str],
    data: Partitions,
    models: ModelOptions,
    score: ScoreOptions,
    method: MethodOptions,
) -> Fitter:
    """The fitter that --fit and --formula ask for."""
    if not inputs:
        raise UnitdeltaError(
            "No column is left to use as an input.",
            "Name the inputs with --input. One that is constant in each file is "
            "otherwise left out.",
        )
    margin = score.scale == "margin"
    if models.fit == "gbm":
        from unitdelta.mechanisms.fitting.boosted import BoostedFitter

        classifier = target.label is not None
        return BoostedFitter(tuple(inputs), classifier=classifier, margin=margin, seed=method.seed)
    intercept = not models.no_intercept
    if roles.formula:
        design = roles.formula.design(roles.spelling, data.frames, intercept=intercept)
    else:
        design = Design.main_effects(inputs, data.frames, intercept=intercept)
    group_of_column = _group_numbers(method.group, inputs)
    logit = models.fit == "logit"
    fitter = LinearFitter(
        design, roles.offsets, logit=logit, margin=margin, group_of=group_of_column
    )
    _refuse_unmergeable(fitter, target, data)
    return fitter


def _group_numbers(groups: Sequence[str], inputs: Sequence[str]) -> dict[str, int]:
    """For each column in a --group, which is written name=a,b, the number of its group."""
    number_by_column = {}
    for number, group in enumerate(groups):
        _name, _, members = group.partition("=")
        for member in members.split(","):
            column = find(member, inputs) or member
            number_by_column[column] = number
    return number_by_column


def _refuse_unmergeable(fitter: LinearFitter, target: Target, data: Partitions) -> None:
    """On a cluster, refuse a formula term that learns from the rows, as a spline's knots do.

    There `data.frames` holds only a few of the rows, and the term would learn from those alone.
    """
    if data.has_all_rows:
        return
    numeric_factors = [target.factor]
    for term in fitter.design.terms:
        numeric_factors += term.numeric
    learning_terms = []
    for factor in numeric_factors:
        if isinstance(factor, Computed) and factor.learnt:
            learning_terms.append(factor.labels[0])
    for categorical in fitter.design.level_factors:
        # Labels list all their levels, but C() of a numeric column has to find them in the rows.
        if not is_labels(data.frames[0][categorical.name]):
            learning_terms.append(f"C({categorical.name})")
    if learning_terms:
        raise UnitdeltaError(
            f"--cluster cannot run a --formula with {listing(learning_terms)}, "
            "which learns from all rows.",
            "Compute that column beforehand, or use --categorical in place of C().",
        )


def _warn_of_rows_left_out(
    reports: Sequence[_JsonObject], snapshot_rows: Sequence[int], notes: Notes
) -> None:
    """Warn of each fit that used fewer rows than its snapshot has."""
    # Where one fit serves snapshots that are the same, there is only the first one's report.
    for report, rows in zip(reports, snapshot_rows, strict=False):
        left_out = rows - report["rows"]
        if left_out > 0:
            notes.warn(
                f"The fit to {report['snapshot']} leaves out {counted(left_out, 'row')} "
                "with a missing or undefined value."
            )


def _output_of_fit(target: Target, fit: str | None, scale: str) -> Output:
    """The score that fitted mechanisms give: a value, or a probability or its log-odds."""
    gives_probability = target.label is not None or fit == "logit"
    link = "logit" if gives_probability else "identity"
    return Output(label=target.label, margin=scale == "margin", link=link)
