"""The mechanisms of attribute, series and explain: one per snapshot, fitted or loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.games.players import Players
from unitdelta.games.rules import BG, FG, Models
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.fitting.base import Fits, Fitter, Training
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.fitting.stability import mechanism_p_value
from unitdelta.mechanisms.scorer import Scorer, examine
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.source import Source
from unitdelta.workflows.binding import bind, check_outputs
from unitdelta.workflows.casting import Cast
from unitdelta.workflows.reading import check_filled, check_labels
from unitdelta.workflows.target import Target, choose_target


@dataclass
class Study:
    """`frames` stand for the snapshots: all their rows or, on a cluster, their dtypes and gaps."""

    options: Options
    cast: Cast
    names: Sequence[str]
    frames: Sequence[pd.DataFrame]
    notes: Notes
    target: Target | None
    fitter: Fitter | None
    reads: Sequence[tuple[str, ...]]  # per snapshot, the columns that its mechanism reads
    mechanisms: list[Mechanism] = field(default_factory=list)
    reports: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        options: Options,
        cast: Cast,
        sources: Sequence[Source],
        frames: Sequence[pd.DataFrame],
        notes: Notes,
    ) -> "Study":
        inputs = [name for name in cast.request.inputs if any(name in frame for frame in frames)]
        target = choose_target(cast, frames, options.mechanism)
        names = [source.name for source in sources]
        if not cast.loaded:
            check_labels(frames, sources, cast.declared, notes)
            dispensable = inputs if options.mechanism.fit == "gbm" else []
            check_filled(frames, sources, [*inputs, *cast.request.targets], notes, dispensable)
            fitter, columns = _fitter(options, cast, inputs, frames, target)
            return cls(options, cast, names, frames, notes, target, fitter, [columns] * len(frames))
        reads = [
            tuple(name for name in inputs if name in frame) if columns is None else columns
            for columns, frame in zip(cast.reads, frames, strict=True)
        ]
        bound: dict[tuple[int, tuple[str, ...]], Mechanism] = {}
        keys = [(id(model), columns) for model, columns in zip(cast.loaded, reads, strict=True)]
        for model, key in zip(cast.loaded, keys, strict=True):
            if key not in bound:
                bound[key] = bind(model, key[1], sources, frames, cast.declared, notes)
        # Labels that a model knows are its own affair; it reports the ones that it does not.
        check_labels(frames, sources, cast.request.as_text, notes)
        check_outputs(cast.loaded, options, notes)
        return cls(
            options, cast, names, frames, notes, target, None, reads, [bound[k] for k in keys]
        )

    def trainings(self, draws: Sequence[Floats] | None = None) -> list[Training]:
        assert self.target is not None
        return [
            Training(
                name, frame, self.target.values(frame), None if draws is None else draws[number]
            )
            for number, (name, frame) in enumerate(zip(self.names, self.frames, strict=True))
        ]

    def fit(self, shared: bool = False) -> None:
        """`shared` says that all the snapshots are one and the same."""
        if self.fitter is not None:
            trainings = self.trainings()[: 1 if shared else None]
            self.adopt(self.fitter.fit(trainings, self.notes), [len(t.frame) for t in trainings])
            self.mechanisms *= len(self.frames) // len(trainings)

    def adopt(self, fits: Fits, rows: Sequence[int]) -> None:
        self.mechanisms, self.reports = fits.mechanisms, fits.reports
        for report, count in zip(fits.reports, rows, strict=True):
            if report["rows"] < count:
                self.notes.warn(
                    f"The fit to {report['snapshot']} leaves out "
                    f"{counted(count - report['rows'], 'row')} "
                    "with a missing or undefined value."
                )

    def held(self, bg: int, fg: int) -> dict[str, int]:
        """The columns that only one of two snapshots has, and only that snapshot's model reads."""
        return {
            name: side
            for side, (own, other) in enumerate([(bg, fg), (fg, bg)])
            for name in self.reads[own]
            if name not in self.reads[other]
            and (name not in self.frames[other] or self.frames[other][name].isna().all())
        }

    def players(self, steps: Sequence[tuple[int, int]], sources: Sequence[Source]) -> Players:
        playing = {
            name
            for bg, fg in steps
            for name in {*self.reads[bg], *self.reads[fg]} - set(self.held(bg, fg))
        }
        if self.options.command == "explain":  # every --input, though marginally it may be idle
            shared = set(self.frames[BG]) & set(self.frames[FG])
            playing |= shared.intersection(self.cast.request.inputs) - set(self.held(BG, FG))
        inputs = [name for name in self.cast.request.inputs if name in playing]
        columns = {name for source in sources for name in source.header}
        return Players.of_inputs(inputs, columns, self.options.method)

    def models(self, bg: int, fg: int, samples: Sequence[pd.DataFrame]) -> Models:
        """`samples` are some rows of the two snapshots."""
        held = self.held(bg, fg)
        for side, age in ((FG, "new"), (BG, "retired")):
            if own := [name for name in held if held[name] == side]:
                self.notes.warn(
                    f"Only {self.names[(bg, fg)[side]]} has {listing(own)}. A {age} feature is no "
                    "cause of its own: its effect is part of the mechanism's."
                )
        frames = (self.frames[bg], self.frames[fg])
        gappy = {str(n) for frame in frames for n, column in frame.items() if column.hasnans}
        scorers: dict[int, Scorer] = {}
        for number, sample in zip((bg, fg), samples, strict=True):
            mechanism = self.mechanisms[number]
            if id(mechanism) not in scorers:
                scorers[id(mechanism)] = examine(mechanism, sample, gappy, self.notes)
        return Models((scorers[id(self.mechanisms[bg])], scorers[id(self.mechanisms[fg])]), held)

    def p_value(self, bg: int, fg: int, hashes: Sequence[Ints]) -> float:
        """Of two fits being one. `hashes` tell which of their rows are the same unit."""
        assert isinstance(self.fitter, LinearFitter)
        if self.mechanisms[bg] is self.mechanisms[fg]:
            return 1.0
        trainings = self.trainings()
        return mechanism_p_value(
            self.fitter, [trainings[bg], trainings[fg]], hashes, self.options.method.seed
        )

    @property
    def observed(self) -> Target | None:
        return None if self.options.mechanism.scale == "margin" else self.target

    def description(self) -> dict[str, Any]:
        """What run.json says about the models and their output."""
        options, target = self.options.mechanism, self.target
        outputs = [model.output for model in self.cast.loaded if model.output]
        label = outputs[0].label if outputs else target and target.label
        link = outputs[0].link if outputs else "logit" if label is not None else "identity"
        subject = target.name if target else "the output"
        if label is not None:
            subject = f"{target.name} = {label_of(label)}" if target else f"class {label_of(label)}"
        if options.scale == "margin" and link != "identity":
            scale = {"logit": "log-odds", "log": "logarithm"}.get(link or "", "margin")
        else:
            scale = "value" if label is None else "probability"
        return {
            "output": subject if scale == "value" else f"the {scale} of {subject}",
            "scale": scale,
            "models": [mechanism.name for mechanism in self.mechanisms],
            "fit": {"kind": options.fit or "ols", "models": self.reports} if self.fitter else None,
        }

    def resolved(self) -> dict[str, Any]:
        """The options that defaults filled in."""
        return {
            "target": self.cast.target,
            "input": [
                n for n in self.cast.request.inputs if any(n in frame for frame in self.frames)
            ],
            "fit": self.fitter and (self.options.mechanism.fit or "ols"),
        }


def _fitter(
    options: Options,
    cast: Cast,
    inputs: list[str],
    frames: Sequence[pd.DataFrame],
    target: Target | None,
) -> tuple[Fitter, tuple[str, ...]]:
    mechanism = options.mechanism
    if not inputs:
        raise UnitdeltaError(
            "No column is left to use as an input.",
            "Name the inputs with --input. One that is constant in each file is "
            "otherwise left out.",
        )
    margin = mechanism.scale == "margin"
    if mechanism.fit == "gbm":
        from unitdelta.mechanisms.fitting.boosted import BoostedFitter

        classifier = target is not None and target.label is not None
        return BoostedFitter(tuple(inputs), classifier, margin, options.method.seed), tuple(inputs)
    intercept = not mechanism.no_intercept
    if cast.formula:
        design = cast.formula.design(cast.spelling, frames, intercept)
    else:
        design = Design.main_effects(inputs, frames, intercept)
    return LinearFitter(design, mechanism.fit == "logit", margin), design.inputs
