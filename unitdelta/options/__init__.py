"""Every option, in a group per feature. A group has its own checks and its own help panel.

A function takes the groups that it needs. Only code that hands them out takes all of `Options`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import NamedTuple, get_type_hints

from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.options.data import (
    ColumnOptions,
    DerivedOptions,
    FileOptions,
    FilterOptions,
    PeriodOptions,
)
from unitdelta.options.declaring import OptionGroup, Spec, flag
from unitdelta.options.method import IntervalOptions, MethodOptions
from unitdelta.options.models import ModelOptions, ScoreOptions
from unitdelta.options.parsing import parse
from unitdelta.options.results import FigureOptions, FindingOptions, ResultOptions
from unitdelta.options.running import RunningOptions
from unitdelta.options.words import WordOptions

__all__ = [
    "ColumnOptions",
    "Declared",
    "DerivedOptions",
    "FigureOptions",
    "FileOptions",
    "FilterOptions",
    "FindingOptions",
    "IntervalOptions",
    "MethodOptions",
    "ModelOptions",
    "Options",
    "PeriodOptions",
    "ResultOptions",
    "RunningOptions",
    "ScoreOptions",
    "Spec",
    "declared",
    "flag",
]


@dataclass(frozen=True)
class Options:
    """One command's checked options. The groups stand in the order of --help."""

    command: str
    columns: ColumnOptions
    models: ModelOptions
    results: ResultOptions
    findings: FindingOptions
    figure: FigureOptions
    periods: PeriodOptions
    filters: FilterOptions
    derived: DerivedOptions
    score: ScoreOptions
    method: MethodOptions
    intervals: IntervalOptions
    words: WordOptions
    files: FileOptions
    running: RunningOptions

    @classmethod
    def of(cls, command: str, given: Mapping[str, object]) -> "Options":
        """Check the options that a user gave, by name. None stands for the default."""
        known = {option.name: option for option in declared(command)}
        values = _own_defaults(command)
        for name, value in given.items():
            if name not in known:
                raise UnitdeltaError(f"{command} has no option {name}.", suggestion(name, known))
            if value is not None:
                option = known[name]
                values[option.group][name] = parse(name, option.spec, value)

        implies_detail = (
            values["findings"].get("reasons") or values["method"].get("origin") == "zero"
        )
        if implies_detail:
            values["method"]["detail"] = True

        groups = {name: kind(**values[name]) for name, kind in _GROUPS.items()}
        options = cls(command, **groups)
        options._require_models_to_review()
        for group in groups.values():
            group.check()
        options._check_with_the_command()
        options._check_with_the_models()
        options._check_with_the_amount()
        options._check_with_the_cluster()
        return options

    @classmethod
    def recorded(cls, command: str, recorded: Mapping[str, object]) -> "Options":
        """A finished run's options, from run.json. Those that are newer than it have defaults."""
        values = _own_defaults(command)
        for option in declared(command):
            if option.name in recorded:
                value = recorded[option.name]
                values[option.group][option.name] = (
                    tuple(value) if isinstance(value, list) else value
                )
        groups = {name: kind(**values[name]) for name, kind in _GROUPS.items()}
        return cls(command, **groups)

    @property
    def pairs_units(self) -> bool:
        """Whether each unit has a background row of its own. Not in explain or compare."""
        return self.command not in ("explain", "compare")

    @property
    def explains_rate_alone(self) -> bool:
        """Whether --amount has no model or fit behind it, so that the one cause is its rate."""
        names_a_model = self.models.loads or self.models.fit or self.columns.input
        return self.pairs_units and self.figure.amount is not None and not names_a_model

    def as_dict(self) -> dict[str, object]:
        """The options as run.json has them."""
        recorded = {}
        for option in declared(self.command):
            group = getattr(self, option.group)
            recorded[option.name] = _recordable(getattr(group, option.name))
        return recorded

    def _require_models_to_review(self) -> None:
        """Refuse a review that lacks a model, before a group can advise an option of others."""
        has_both = self.models.bg_model is not None and self.models.fg_model is not None
        if self.command == "review" and not has_both:
            raise UnitdeltaError(
                "review needs two models.", "Give the old as --bg-model and the new as --fg-model."
            )

    def _check_with_the_command(self) -> None:
        """Refuse what this command cannot do, or cannot do without."""
        if len(self.models.model) > 1 and self.command not in ("series", "compare"):
            raise UnitdeltaError(
                "--model is given more than once.", "For two models, use --bg-model and --fg-model."
            )
        if self.command == "causal" and self.models.graph is None:
            raise UnitdeltaError("causal needs a graph.", "Give --graph FILE.")
        if self.command == "causal" and self.models.fit == "logit":
            raise UnitdeltaError(
                "A logit node's noise cannot be recovered from its value.",
                "Use --fit ols or --fit gbm.",
            )

    def _check_with_the_models(self) -> None:
        """Refuse options of other groups that do not suit how the models are made."""
        if self.models.formula and (self.columns.input or self.columns.ignore):
            raise UnitdeltaError(
                "--formula already names the inputs.", "Drop --input and --ignore."
            )
        if self.models.loads and self.intervals.bootstrap:
            raise UnitdeltaError(
                "--bootstrap refits the mechanisms, which a loaded model does not allow.",
                "Use --fit, or drop --bootstrap.",
            )
        if self.score.score and not self.models.loads:
            raise UnitdeltaError(
                "--score chooses among a loaded model's outputs, and a fit has only one.",
                "Drop --score.",
            )
        if self.score.exposure and not self.models.loads:
            raise UnitdeltaError(
                "--exposure needs a model with a log link, which no fit has.",
                "Load such a model, or use --offset.",
            )
        if self.score.offset and self.models.fit == "gbm":
            raise UnitdeltaError(
                "--fit gbm takes no offset.",
                "Use --fit ols or --fit logit, or make the column an input.",
            )

    def _check_with_the_amount(self) -> None:
        """Refuse another output beside --amount, and what needs a model where it has none."""
        if self.figure.amount and (self.columns.target or self.models.formula):
            raise UnitdeltaError(
                "--amount already says what is explained.",
                "Drop --target and --formula, or --amount.",
            )
        for_models = {
            "--bootstrap": self.intervals.bootstrap,
            "--no-intercept": self.models.no_intercept,
            "--offset": self.score.offset,
            "--group": self.method.group,
            "--noise-model": self.models.noise_model,
        }
        given = [name for name, value in for_models.items() if value]
        if self.explains_rate_alone and given:
            raise UnitdeltaError(
                f"{given[0]} needs a model, and --amount has none here.",
                "Give --model or --fit, or drop it.",
            )

    def _check_with_the_cluster(self) -> None:
        """Refuse what cannot be spread over several machines."""
        if not self.running.cluster:
            return
        if self.models.fit == "gbm":
            raise UnitdeltaError(
                "--cluster cannot run with --fit gbm, "
                "which needs all of a snapshot's rows at once.",
                "Train the models beforehand and load them, or drop --cluster.",
            )
        if self.results.out is None:
            raise UnitdeltaError(
                "On a cluster the workers write the results.", "Give a folder with out=."
            )


# Each group's class, by the name of its field in Options.
_GROUPS = {
    name: kind for name, kind in get_type_hints(Options).items() if issubclass(kind, OptionGroup)
}


class Declared(NamedTuple):
    """One option, with all that its declaration says."""

    name: str
    default: object
    spec: Spec
    group: str  # the field of Options that holds it
    panel: str  # its heading in --help


@cache
def declared(command: str) -> tuple[Declared, ...]:
    """The options that `command` takes, in the order of --help."""
    options = []
    for group, kind in _GROUPS.items():
        for field in fields(kind):
            spec = field.metadata["spec"]
            if command in spec.commands:
                default = spec.defaults.get(command, field.default)
                own_spec = spec.for_command(command)
                options.append(Declared(field.name, default, own_spec, group, kind.panel))
    return tuple(options)


def _own_defaults(command: str) -> dict[str, dict[str, object]]:
    """By group and name, the defaults that this command has in place of the usual ones."""
    values: dict[str, dict[str, object]] = {group: {} for group in _GROUPS}
    for group, kind in _GROUPS.items():
        for field in fields(kind):
            defaults = field.metadata["spec"].defaults
            if command in defaults:
                values[group][field.name] = defaults[command]
    return values


def _recordable(value: object) -> object:
    """A value that JSON can hold. A Python object, such as a model, is named by its type."""
    if isinstance(value, tuple | list):
        return [_recordable(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    name = getattr(value, "__name__", type(value).__name__)
    return f"<{name}>"
