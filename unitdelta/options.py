"""Every option, declared once for the command line, config files and Python."""

import math
import numbers
import os
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.storage import refuse_credentials

COMMANDS = ("attribute", "series", "causal", "explain")
_WITH_MODELS = ("attribute", "series", "explain")
_TWO_SNAPSHOTS = ("attribute", "causal", "explain")


@dataclass(frozen=True)
class Spec:
    """How one option is parsed and shown."""

    help: str
    kind: type = str  # `object` stands for a model: a SPEC, or in Python the model itself
    metavar: str | None = None
    many: bool = False
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)
    short: str | None = None
    commands: tuple[str, ...] = COMMANDS


def _option(default: Any, help: str, kind: type = str, **spec: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(help, kind, **spec)})


def _columns(help: str, **spec: Any) -> Any:
    return _option((), help, metavar="COL", many=True, **spec)


def _model(help: str, commands: tuple[str, ...]) -> Any:
    return _option(None, help, object, metavar="SPEC", commands=commands)


@dataclass(frozen=True)
class DataOptions:
    """Which columns and rows are read, and how."""

    id: tuple[str, ...] = _columns("Column that identifies a unit; `row` pairs by position.")
    target: str | None = _option(None, "The observed output.", metavar="COL")
    input: tuple[str, ...] = _columns("Use these inputs, in this order.", commands=_WITH_MODELS)
    ignore: tuple[str, ...] = _columns("Leave these out of the inputs.", commands=_WITH_MODELS)
    categorical: tuple[str, ...] = _columns("Read these as labels, even if they look like numbers.")
    time: str | None = _option(None, "Take the snapshots from one long file.", metavar="COL")
    bg_time: str | None = _option(
        None, "The background's time, or `previous`.", metavar="VALUE", commands=_TWO_SNAPSHOTS
    )
    fg_time: str | None = _option(
        None, "The foreground's time, or `latest`.", metavar="VALUE", commands=_TWO_SNAPSHOTS
    )
    logged: str | None = _option(
        None, "Stored scores, to check each model against.", metavar="COL", commands=_WITH_MODELS
    )
    period: str | None = _option(
        None, "Cut a --time column of dates.", choices=("day", "week", "month", "quarter", "year")
    )
    sum: tuple[str, ...] = _columns("Add this column up over the rows that share an id.")
    define: tuple[str, ...] = _option(
        (), "A new column: 'price=revenue/quantity'.", metavar="NAME=EXPR", many=True
    )
    weight: str | None = _option(None, "The output is a rate per unit of this.", metavar="COL")
    max_skipped: float = _option(
        0.5, "Largest fraction of units that may go unscored.", float, bounds=(0, 1)
    )
    sep: str | None = _option(None, "A CSV's separator; `tab` for tabs.", metavar="CHAR")
    decimal: str | None = _option(
        None, "The decimal mark of numbers written as text.", choices=(".", ",")
    )
    date_format: str | None = _option(
        None, "Settles dates that could be read two ways: '%d/%m/%Y'.", metavar="FORMAT"
    )
    encoding: str | None = _option(None, "The encoding of a text file.", metavar="NAME")


@dataclass(frozen=True)
class MechanismOptions:
    """Where the models come from, and which output is explained."""

    fit: str | None = _option(
        None, "Fit one model per snapshot; ols without a model.", choices=("ols", "logit", "gbm")
    )
    formula: str | None = _option(
        None,
        "The fit's terms, as in 'log(y) ~ a + I(a**2)'.",
        metavar="TEXT",
        commands=_WITH_MODELS,
    )
    no_intercept: bool = _option(False, "Fit through the origin.", bool, commands=_WITH_MODELS)
    model: tuple[Any, ...] = _option(
        (),
        "A model file, file.py:name, module:name or expr:a*b. A series may give one per snapshot.",
        object,
        metavar="SPEC",
        many=True,
        commands=_WITH_MODELS,
    )
    bg_model: Any = _model("The background's model.", ("attribute", "explain"))
    fg_model: Any = _model("The foreground's model.", ("attribute", "explain"))
    noise_model: tuple[Any, ...] = _option(
        (),
        "The background's recipe trained again, to measure mere retraining.",
        object,
        metavar="SPEC",
        many=True,
        commands=("attribute", "explain"),
    )
    target_class: str | None = _option(
        None, "The class whose score is explained.", metavar="LABEL", commands=_WITH_MODELS
    )
    scale: str = _option(
        "prediction",
        "A value or probability, or the margin before the link.",
        choices=("prediction", "margin"),
        commands=_WITH_MODELS,
    )
    score: str | None = _option(
        None,
        "The output to explain, where a model has several: a method, a name or a position.",
        metavar="NAME",
        commands=_WITH_MODELS,
    )
    offset: str | None = _option(
        None, "Add this column to the models' margin.", metavar="COL", commands=_WITH_MODELS
    )
    exposure: str | None = _option(
        None, "Add its logarithm, for models with a log link.", metavar="COL", commands=_WITH_MODELS
    )
    graph: Any = _option(
        None,
        "The causal graph: DOT, or `a -> b` lines.",
        object,
        metavar="FILE",
        commands=("causal",),
    )
    pooled: bool = _option(
        False, "Fit each node once, on both snapshots.", bool, commands=("causal",)
    )

    @property
    def loads(self) -> bool:
        return bool(self.model) or self.bg_model is not None or self.fg_model is not None


@dataclass(frozen=True)
class MethodOptions:
    """How the change is divided."""

    method: str = _option(
        "auto",
        "coarse: all inputs as one. linear: closed form. fine: any model.",
        choices=("auto", "coarse", "linear", "fine"),
        commands=_WITH_MODELS,
    )
    solver: str = _option(
        "auto", "The route for --method fine.", choices=("auto", "exact", "tree", "sampled")
    )
    budget: int = _option(1024, "Model evaluations per unit.", int, bounds=(1, limits.BUDGET))
    order: tuple[str, ...] = _option(
        (), "Switch these causes first, in this order.", metavar="A,B", many=True
    )
    group: tuple[str, ...] = _option(
        (), "Switch these inputs together, as one cause.", metavar="NAME=COL,COL", many=True
    )
    detail: bool = _option(
        False, "Split the mechanism by input, level and calibration.", bool, commands=_WITH_MODELS
    )
    origin: str = _option(
        "average",
        "What --detail measures from; zero is Oaxaca-Blinder's.",
        choices=("average", "zero"),
        commands=_WITH_MODELS,
    )
    bootstrap: int = _option(
        0, "Refit this many times, for intervals.", int, bounds=(0, limits.REPLICATES)
    )
    confidence: float = _option(0.95, "The intervals' level.", float, bounds=(0.01, 0.9999))
    seed: int = _option(0, "Seeds everything random.", int, bounds=(0, 2**32 - 1))
    reference: str = _option(
        "marginal",
        "Where absent inputs are drawn from.",
        choices=("marginal", "conditional", "neighbourhood"),
        commands=("explain",),
    )
    reference_size: int | None = _option(
        None,
        "Background rows to draw.",
        int,
        bounds=(1, limits.REFERENCE_ROWS),
        commands=("explain",),
    )
    bandwidth: float | None = _option(
        None,
        "The neighbourhood's width, in standard deviations.",
        float,
        bounds=(1e-12, 1e100),
        commands=("explain",),
    )


@dataclass(frozen=True)
class OutputOptions:
    """What is written and judged."""

    out: str | None = _option(
        None, "The run folder; unitdelta-out by default.", metavar="DIR", short="-o"
    )
    format: str | None = _option(
        None, "Of the unit table; the foreground's by default.", choices=("csv", "parquet")
    )
    no_values: bool = _option(False, "Leave the old and new inputs out of the run folder.", bool)
    by: tuple[str, ...] = _columns("Also aggregate per value of this column.")
    bins: int | None = _option(
        None, "Cut each numeric --by column into this many ranges.", int, bounds=(2, limits.BINS)
    )
    total: bool = _option(False, "Explain the sum over all rows, not the mean.", bool)
    hotspots: tuple[str, ...] = _option(
        (), "Find groups of units where this cause stands out.", metavar="CAUSE", many=True
    )
    cutoff: float | None = _option(
        None,
        "Mark the units that cross this threshold, and why.",
        float,
        bounds=(-1e300, 1e300),
        commands=("attribute", "series"),
    )
    reasons: int = _option(
        0,
        "Name each unit's largest reasons.",
        int,
        bounds=(0, limits.REASONS),
        commands=_WITH_MODELS,
    )
    top: int = _option(
        5,
        "How many units, segments and hotspots to list. Above 5, the summary is the long one.",
        int,
        bounds=(0, limits.TOP),
    )
    report: bool = _option(False, "Also write report.html.", bool)
    fail_if: tuple[str, ...] = _option(
        (), "Exit with 1 if this holds: 'mean_abs(mechanism) > 0.05'.", metavar="RULE", many=True
    )


@dataclass(frozen=True)
class ExecutionOptions:
    """Where the work runs."""

    jobs: int | None = _option(
        None, "Cores to use; all by default.", int, bounds=(1, limits.JOBS), short="-j"
    )
    cluster: str | None = _option(None, "Run on Dask.", metavar="local|ADDRESS")


_GROUPS: dict[str, Any] = {
    "data": DataOptions,
    "mechanism": MechanismOptions,
    "method": MethodOptions,
    "output": OutputOptions,
    "execution": ExecutionOptions,
}


def declared(command: str) -> Iterator[tuple[str, Field[Any], Spec]]:
    """The group, field and spec of each option that `command` takes."""
    for group, holder in _GROUPS.items():
        for option in fields(holder):
            if command in option.metadata["spec"].commands:
                yield group, option, option.metadata["spec"]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    """One command's checked options."""

    command: str
    data: DataOptions
    mechanism: MechanismOptions
    method: MethodOptions
    output: OutputOptions
    execution: ExecutionOptions

    @classmethod
    def of(cls, command: str, given: Mapping[str, Any]) -> "Options":
        known = {option.name: (group, spec) for group, option, spec in declared(command)}
        values: dict[str, dict[str, Any]] = {group: {} for group in _GROUPS}
        for name, value in given.items():
            if name not in known:
                raise UnitdeltaError(f"{command} has no option {name}.", suggestion(name, known))
            if value is not None:
                group, spec = known[name]
                values[group][name] = _parse(name, spec, value)
        if values["output"].get("reasons") or values["method"].get("origin") == "zero":
            values["method"]["detail"] = True
        options = cls(command, *(holder(**values[group]) for group, holder in _GROUPS.items()))
        for conflict, cause, fix in _conflicts(options):
            if conflict:
                raise UnitdeltaError(cause, fix)
        return options

    def as_dict(self) -> dict[str, Any]:
        """For run.json, where a Python object is named by its type."""
        return {
            option.name: _plain(getattr(getattr(self, group), option.name))
            for group, option, _ in declared(self.command)
        }


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _parse(name: str, spec: Spec, value: Any) -> Any:
    if not spec.many:
        return _parse_one(name, spec, value)
    if name == "group" and isinstance(value, Mapping):
        value = [
            f"{key}={members if isinstance(members, str) else ','.join(map(str, members))}"
            for key, members in value.items()
        ]
    if name == "define" and isinstance(value, Mapping):
        value = [f"{key}={expression}" for key, expression in value.items()]
    listed = isinstance(value, list | tuple) or (spec.kind is str and hasattr(value, "tolist"))
    items = [_parse_one(name, spec, item) for item in (value if listed else [value])]
    if name == "order":
        items = [part.strip() for item in items for part in item.split(",")]
    return tuple(items)


def _parse_one(name: str, spec: Spec, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    refuse_credentials(value)
    if spec.kind is str:
        if isinstance(value, list | tuple | dict | set):
            raise UnitdeltaError(f"{flag(name)} takes one value, not {value!r}.")
        value = "neighbourhood" if (name, value) == ("reference", "neighborhood") else str(value)
        if not value:  # as a shell variable that was never set gives
            raise UnitdeltaError(f"{flag(name)} is empty.", "Give it a value, or drop it.")
        if spec.choices and value not in spec.choices:
            choices = " or ".join(f"'{choice}'" for choice in spec.choices)
            raise UnitdeltaError(f"{flag(name)} cannot be '{value}'.", f"Choose {choices}.")
    elif spec.kind is bool:
        if value not in (True, False):
            raise UnitdeltaError(f"{flag(name)} is true or false, not {value!r}.")
    elif spec.kind is not object:
        whole = spec.kind is int
        numeric = isinstance(value, numbers.Integral if whole else numbers.Real)
        if name == "jobs" and value == -1:  # joblib's way to say all cores
            return None
        low, high = spec.bounds
        if not numeric or isinstance(value, bool) or not low <= value <= high:
            kind = "a whole number" if whole else "a number"
            raise UnitdeltaError(
                f"{flag(name)} takes {kind}{f' from {low:,} to {high:,}' * (low > -1e99)}, not "
                f"{value!r}."
            )
    return value if spec.kind is object else spec.kind(value)


def _conflicts(options: Options) -> list[tuple[object, str, str]]:
    """Combinations in which an option would be ignored or mean two things."""
    data, mechanism, method = options.data, options.mechanism, options.method
    sides = (mechanism.bg_model is not None) + (mechanism.fg_model is not None)
    shapes_fit = mechanism.formula or mechanism.no_intercept
    causal = options.command == "causal"
    return [
        (sides == 1, "--bg-model and --fg-model go together.", "For one model, use --model."),
        (sides and mechanism.model, "--model replaces --bg-model and --fg-model.", "Drop one."),
        (
            len(mechanism.model) > 1 and options.command != "series",
            "--model is given more than once.",
            "For two models, use --bg-model and --fg-model.",
        ),
        (
            mechanism.loads and (mechanism.fit or shapes_fit),
            "--fit, --formula and --no-intercept describe a fit, but a model is given.",
            "Drop them, or the model.",
        ),
        (
            mechanism.fit == "gbm" and shapes_fit,
            "--formula and --no-intercept do not apply to --fit gbm.",
            "Choose its columns with --target and --input.",
        ),
        (
            mechanism.formula and (data.input or data.ignore),
            "--formula already names the inputs.",
            "Drop --input and --ignore.",
        ),
        (
            mechanism.loads and method.bootstrap,
            "--bootstrap refits the mechanisms, which a loaded model does not allow.",
            "Use --fit, or drop --bootstrap.",
        ),
        (
            mechanism.score and not mechanism.loads,
            "--score chooses among a loaded model's outputs, and a fit has only one.",
            "Drop --score.",
        ),
        (
            mechanism.exposure and not mechanism.loads,
            "--exposure needs a model with a log link, which no fit has.",
            "Load such a model, or use --offset.",
        ),
        (
            mechanism.offset and mechanism.fit == "gbm",
            "--fit gbm takes no offset.",
            "Use --fit ols or --fit logit, or make the column an input.",
        ),
        (
            method.detail and method.method == "coarse",
            "--detail and --reasons need a cause per input, and --method coarse has one for all.",
            "Drop one of them.",
        ),
        (
            mechanism.noise_model and not mechanism.loads,
            "--noise-model is compared with a loaded background model.",
            "Give --bg-model and --fg-model. For a fit, use --bootstrap or p_value(mechanism).",
        ),
        (data.period and not data.time, "--period needs --time.", "Name the column of dates."),
        (options.output.bins and not options.output.by, "--bins needs --by.", "Name a column."),
        (method.bootstrap == 1, "One replicate gives no interval.", "Try --bootstrap 200."),
        (
            method.solver != "auto" and method.method in ("coarse", "linear"),
            f"--solver applies to --method fine, not {method.method}.",
            "Drop one of them.",
        ),
        (
            method.method == "coarse" and method.group,
            "--method coarse already treats all inputs as one.",
            "Drop --group.",
        ),
        (
            method.bandwidth is not None and method.reference != "neighbourhood",
            "--bandwidth applies to --reference neighbourhood only.",
            "Add that, or drop --bandwidth.",
        ),
        (
            not data.time and (data.bg_time is not None or data.fg_time is not None),
            "--bg-time and --fg-time need --time.",
            "Name the column that holds the time.",
        ),
        (
            options.output.report and not options.output.out,
            "report=True writes into the run folder.",
            "Give out= too.",
        ),
        (
            options.execution.cluster and mechanism.fit == "gbm",
            "--cluster cannot run with --fit gbm, which needs all of a snapshot's rows at once.",
            "Train the models beforehand and load them, or drop --cluster.",
        ),
        (
            options.execution.cluster and options.output.out is None,
            "On a cluster the workers write the results.",
            "Give a folder with out=.",
        ),
        (causal and mechanism.graph is None, "causal needs a graph.", "Give --graph FILE."),
        (
            causal and mechanism.fit == "logit",
            "A logit node's noise cannot be recovered from its value.",
            "Use --fit ols or --fit gbm.",
        ),
    ]
