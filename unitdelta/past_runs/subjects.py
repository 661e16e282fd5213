"""Say what a run explained, in words that are the same for all the runs of one job."""

import re
from pathlib import PurePosixPath

from unitdelta.figures.of_population import PopulationFigure
from unitdelta.findings.shared.finished_run import FinishedRun

_OF_COMMAND = {
    "compare": "as the rows differ",
    "review": "under two models",
    "explain": "against a population",
    "causal": "along a causal graph",
}
# These change from one run of a job to the next: dates and versions, and a formula's coefficients.
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    "|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
_HASH = r"(?<![a-z0-9])(?=[a-f]*\d)[a-f0-9]{6,}(?![a-z0-9])"
_NUMBERING = re.compile(rf"{_HASH}|\d+([-_.:T]\d+)*|(?<![a-z])({_MONTH})(?![a-z])", re.IGNORECASE)
_COEFFICIENT = re.compile(r"(?<![\w.])[\d.]+(e[-+]?\d+)?")
_ANY = "#"


def subject_of(run: FinishedRun) -> str:
    """The figure, with all that sets it apart from another: its model, its rows and its kind.

    --label output=NAME stands in for the output and the model, so that a user can join what these
    would part.
    """
    label = run.labels.get("output")
    parts = [_title(run, label or run.output).removesuffix(",")]
    if not label:
        parts += _model_and_target(run)
        parts += _definitions(run, " ".join(parts))
    if run.scale != "value" and run.scale not in run.output:
        parts.append(f"as {run.scale}")
    parts += _rows(run)
    command = "review" if run.same_rows else run.options.command
    if command in _OF_COMMAND:
        parts.append(_OF_COMMAND[command])
    return ", ".join(parts)


def model_of(run: FinishedRun) -> str:
    """The whole name of the foreground's model, unless it was fitted or a label stands for it."""
    if not run.options.models.loads or run.labels.get("output"):
        return ""
    return _without_folders(_latest_spec(run))


def _latest_spec(run: FinishedRun) -> str:
    models = run.options.models
    return str(models.model[-1] if models.model else models.fg_model)


def _without_folders(spec: str) -> str:
    is_a_path = not spec.startswith(("expr:", "models:/", "runs:/"))
    return PurePosixPath(spec).name if is_a_path else spec


def _definitions(run: FinishedRun, title: str) -> list[str]:
    """The --define of each column that the title names."""
    words = set(re.findall(r"\w+", title))
    definitions = [_without_spaces(text) for text in run.options.derived.define]
    return [f"with {text}" for text in definitions if text.partition("=")[0] in words]


def _without_spaces(formula: str) -> str:
    return "".join(formula.split())


def _evenly_spaced(test: str) -> str:
    """A filter with one space on either side of each comparison, however it was typed."""
    return " ".join(re.sub(r"([<>=!]=|[<>])", r" \1 ", test).split())


def _title(run: FinishedRun, output: str) -> str:
    if run.has_units:
        return run.figure.title(output)
    return PopulationFigure.of(run.options).title(output)


def _model_and_target(run: FinishedRun) -> list[str]:
    """Which loaded model gave the output, and which outcome it was judged by."""
    if not run.options.models.loads:
        return []
    parts = [f"from {_family_of(_latest_spec(run), was_replaced=not run.has_one_model)}"]
    is_judged = not run.has_units and PopulationFigure.of(run.options).metric.needs_targets
    if is_judged:
        parts.append(f"against {run.options.columns.target}")
    return parts


def _family_of(spec: str, was_replaced: bool) -> str:
    """A model's name without its date or version: models/risk_2025-03.pkl gives risk_#.pkl."""
    if spec.startswith("expr:"):
        formula = _without_spaces(spec)
        # A formula that stands alone is the figure's definition, with its numbers.
        return _COEFFICIENT.sub(_ANY, formula) if was_replaced else formula
    return _NUMBERING.sub(_ANY, _without_folders(spec))


def _rows(run: FinishedRun) -> list[str]:
    """Which rows the figure is of."""
    filters = run.options.filters
    periods = run.options.periods
    parts = [f"where {test}" for test in sorted(map(_evenly_spaced, filters.where))]
    of_the_foreground = sorted(map(_evenly_spaced, filters.fg_where))
    # A filter on one snapshot often picks its period.
    parts += [f"where {_NUMBERING.sub(_ANY, test)}" for test in of_the_foreground]
    if periods.period:
        parts.append(f"by {periods.period}")
    if periods.to_date:
        parts.append("to date")
    return parts
