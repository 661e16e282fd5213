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
_NUMBERING = re.compile(rf"\d+([-_.:T]\d+)*|(?<![a-z])({_MONTH})(?![a-z])", re.IGNORECASE)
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
    if run.scale != "value" and run.scale not in run.output:
        parts.append(f"as {run.scale}")
    parts += _rows(run)
    command = "review" if run.same_rows else run.options.command
    if command in _OF_COMMAND:
        parts.append(_OF_COMMAND[command])
    return ", ".join(parts)


def _title(run: FinishedRun, output: str) -> str:
    if run.has_units:
        return run.figure.title(output)
    return PopulationFigure.of(run.options).title(output)


def _model_and_target(run: FinishedRun) -> list[str]:
    """Which loaded model gave the output, and which outcome it was judged by."""
    models = run.options.models
    if not models.loads:
        return []
    latest = str(models.model[-1] if models.model else models.fg_model)
    parts = [f"from {_family_of(latest, was_replaced=not run.has_one_model)}"]
    is_judged = not run.has_units and PopulationFigure.of(run.options).metric.needs_targets
    if is_judged:
        parts.append(f"against {run.options.columns.target}")
    return parts


def _family_of(spec: str, was_replaced: bool) -> str:
    """A model's name without its date or version: models/risk_2025-03.pkl gives risk_#.pkl."""
    if spec.startswith("expr:"):
        formula = "".join(spec.split())
        # A formula that stands alone is the figure's definition, with its numbers.
        return _COEFFICIENT.sub(_ANY, formula) if was_replaced else formula
    is_in_a_registry = spec.startswith(("models:/", "runs:/"))
    return _NUMBERING.sub(_ANY, spec if is_in_a_registry else PurePosixPath(spec).name)


def _rows(run: FinishedRun) -> list[str]:
    """Which rows the figure is of."""
    filters = run.options.filters
    periods = run.options.periods
    parts = [f"where {test}" for test in filters.where]
    # A filter on one snapshot often picks its period.
    parts += [f"where {_NUMBERING.sub(_ANY, test)}" for test in filters.fg_where]
    if periods.period:
        parts.append(f"by {periods.period}")
    if periods.to_date:
        parts.append("to date")
    return parts
