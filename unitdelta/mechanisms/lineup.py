"""A mechanism for each snapshot, fitted or loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.mechanisms.base import Mechanism, is_labels
from unitdelta.mechanisms.binding import bind, check_outputs, columns_read, with_offsets
from unitdelta.mechanisms.codes import label_of_one
from unitdelta.mechanisms.fitting.base import Fitter, Resample, Training
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.formula import Computed
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.isolated import Isolated
from unitdelta.mechanisms.loading import Loaded, running
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.roles import Roles
from unitdelta.mechanisms.target import Target, choose_target
from unitdelta.mechanisms.tryout import tried_out
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.checks import check_filled, check_labels
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.names import find
from unitdelta.snapshots.partitions import Partitions


@dataclass(frozen=True)
class Lineup:
    """The mechanisms in the snapshots' order. Those that are the same are one object."""

    mechanisms: Sequence[Mechanism]
    target: Target | None = None
    output: Output = Output()
    fitter: Fitter | None = None
    trainings: Sequence[Training] = ()  # one per snapshot, or one for all
    reports: Sequence[dict[str, Any]] = field(default_factory=list)
    noise: Sequence[Mechanism] = ()  # --noise-model

    @classmethod
    def fitted(
        cls,
        fitter: Fitter,
        target: Target,
        trainings: Sequence[Training],
        data: Partitions,
        notes: Notes,
    ) -> "Lineup":
        _refuse_unmergeable(fitter, target, data)
        fits = fitter.fit(data, trainings, notes)
        mechanisms = fits.mechanisms * (len(data.names) // len(trainings))
        return cls(mechanisms, target, Output(), fitter, trainings, fits.reports)

    def refitted(self, data: Partitions, resample: Resample) -> Sequence[Mechanism]:
        if self.fitter is None:
            return self.mechanisms
        trainings = [replace(training, resample=resample) for training in self.trainings]
        fitted = self.fitter.fit(data, trainings, None).mechanisms
        return fitted * (len(self.mechanisms) // len(trainings))

    @property
    def observed(self) -> Target | None:
        """The target, if it is on the scale that is explained."""
        return None if self.output.margin or self.output.method else self.target

    def description(self) -> dict[str, Any]:
        """What run.json says about the models and their output."""
        target, output = self.target, self.output
        subject = target.name if target else output.title or "the output"
        if output.label is not None:
            label = label_of(output.label)
            subject = f"{target.name} = {label}" if target else f"class {label}"
            subject += f" of {output.title}" if output.title else ""
        if output.margin and output.link != "identity":
            scale = {"logit": "log-odds", "log": "logarithm"}.get(output.link or "", "margin")
        else:
            scale = "value" if output.label is None else "probability"
        return {
            "output": subject if scale == "value" else f"the {scale} of {subject}",
            "scale": scale,
            "models": [mechanism.name for mechanism in self.mechanisms],
        }


def line_up(options: Options, roles: Roles, data: Partitions, shared: bool, notes: Notes) -> Lineup:
    """`shared` says that the snapshots are one and the same."""
    frames, mechanism = data.frames, options.mechanism
    inputs = [name for name in roles.request.inputs if any(name in frame for frame in frames)]
    inputs = [name for name in inputs if name not in roles.idle]
    try_out = partial(
        tried_out, inputs=inputs, data=data, declared=roles.declared, options=mechanism, notes=notes
    )
    loaded = try_out(roles.loaded, roles.reads)
    roles = replace(roles, loaded=loaded, noise=try_out(roles.noise, roles.noise_reads))
    fits_classes = mechanism.fit in ("logit", "gbm")
    if roles.target and fits_classes and mechanism.target_class is None:
        mechanism = replace(mechanism, target_class=label_of_one(roles.target, data.sources[0]))
    target = choose_target(roles, frames, mechanism)
    if roles.loaded:
        notes.progress("Checking the models", 0, 0)
        bound = bind_all(roles, roles.loaded, roles.reads, range(len(frames)), inputs, data, notes)
        # Labels that a model knows are its own affair; it reports the ones that it does not.
        check_labels(frames, data.sources, {*roles.request.as_text, *roles.extras}, notes)
        check_outputs([*roles.loaded, *roles.noise], options, notes)
        output = next((model.output for model in roles.loaded if model.output), Output())
        noise = bind_all(
            roles, roles.noise, roles.noise_reads, [0] * len(roles.noise), inputs, data, notes
        )
        return Lineup(bound, target, output, noise=noise)
    assert target is not None
    check_labels(frames, data.sources, roles.declared | roles.extras, notes)
    dispensable = inputs if mechanism.fit == "gbm" else []
    check_filled(frames, data.sources, [*inputs, *roles.request.targets], notes, dispensable)
    notes.progress("Fitting", 0, 0)
    names = data.names[: 1 if shared else None]
    trainings = [
        Training(name, (place,), target.values, roles.request.weight)
        for place, name in enumerate(names)
    ]
    fitter = _fitter(options, roles, inputs, data, target)
    lineup = Lineup.fitted(fitter, target, trainings, data, notes)
    for report, count in zip(lineup.reports, data.rows, strict=False):
        if report["rows"] < count:
            notes.warn(
                f"The fit to {report['snapshot']} leaves out "
                f"{counted(count - report['rows'], 'row')} with a missing or undefined value."
            )
    link = "identity" if target.label is None and mechanism.fit != "logit" else "logit"
    return replace(lineup, output=Output(None, target.label, mechanism.scale == "margin", link))


def bind_all(
    roles: Roles,
    models: Sequence[Loaded],
    reads: Sequence[Any],
    places: Sequence[int],
    inputs: Sequence[str],
    data: Partitions,
    notes: Notes,
) -> list[Mechanism]:
    """Each model to the snapshot at its place. One that names no columns reads all `inputs`."""
    bound: dict[Any, Mechanism] = {}
    mechanisms = []
    for model, own, place in zip(models, reads, places, strict=True):
        columns = columns_read(own, inputs, data.frames[place])
        if (key := (id(model), columns)) not in bound:
            meet = partial(
                bind,
                columns=columns,
                sources=data.sources,
                frames=data.frames,
                declared=roles.declared,
                notes=notes,
                order_guessed=own is None,
            )
            with running(model.code):
                mechanism = with_offsets(model, roles.offsets, meet, notes)
            bound[key] = Isolated(mechanism, model.code) if model.code else mechanism
        mechanisms.append(bound[key])
    return mechanisms


def _fitter(
    options: Options, roles: Roles, inputs: list[str], data: Partitions, target: Target
) -> Fitter:
    mechanism = options.mechanism
    if not inputs:
        raise UnitdeltaError(
            "No column is left to use as an input.",
            "Name the inputs with --input. One that is constant in each file is "
            "otherwise left out.",
        )
    margin, intercept = mechanism.scale == "margin", not mechanism.no_intercept
    if mechanism.fit == "gbm":
        from unitdelta.mechanisms.fitting.boosted import BoostedFitter

        return BoostedFitter(tuple(inputs), target.label is not None, margin, options.method.seed)
    if roles.formula:
        design = roles.formula.design(roles.spelling, data.frames, intercept)
    else:
        design = Design.main_effects(inputs, data.frames, intercept)
    owner: Mapping[str, int] = {
        find(member, inputs) or member: number
        for number, group in enumerate(options.method.group)
        for member in group.partition("=")[2].split(",")
    }
    return LinearFitter(design, roles.offsets, mechanism.fit == "logit", margin, owner)


def _refuse_unmergeable(fitter: Fitter, target: Target, data: Partitions) -> None:
    """What a witness cannot stand for."""
    if data.whole or not isinstance(fitter, LinearFitter):
        return
    factors = [target.factor, *(factor for term in fitter.design.terms for factor in term.numeric)]
    learnt = [f.labels[0] for f in factors if isinstance(f, Computed) and f.learnt]
    learnt += [
        f"C({f.name})" for f in fitter.design.factors if not is_labels(data.frames[0][f.name])
    ]
    if learnt:
        raise UnitdeltaError(
            f"--cluster cannot run a --formula with {listing(learnt)}, which learns from all rows.",
            "Compute that column beforehand, or use --categorical in place of C().",
        )
