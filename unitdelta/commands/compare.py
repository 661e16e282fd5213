"""compare: why a figure changed between snapshots whose rows are different ones."""

from collections.abc import Sequence
from dataclasses import replace

from unitdelta.commands.base import Command, Job, OpenedSnapshots
from unitdelta.commands.shared.concluding import over_steps, step_record
from unitdelta.commands.shared.opening import (
    given_snapshots,
    needs_two_snapshots,
    open_many,
    open_two,
    step_between,
    with_derived_columns,
)
from unitdelta.commands.shared.population_study import study_populations
from unitdelta.errors import UnitdeltaError
from unitdelta.figures.of_population import PopulationFigure
from unitdelta.findings.shared.step_results import StepResults, joined_records
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.runfolder.store import Store


def _settle(job: Job) -> Job:
    """Choose the fit, and refuse a figure that the other options cannot give."""
    options = job.options
    models = options.models
    if not models.loads and models.fit is None:
        shapes_a_regression = models.formula or models.no_intercept or options.score.offset
        models = replace(models, fit="ols" if shapes_a_regression else "bins")
    options = replace(options, models=models)
    _refuse_unsuited_options(options, PopulationFigure.of(options))
    return replace(job, options=options)


def _refuse_unsuited_options(options: Options, figure: PopulationFigure) -> None:
    models = options.models
    if figure.metric.needs_targets and not (models.loads and options.columns.target):
        raise UnitdeltaError(
            f"--metric {options.figure.metric} judges a model's outputs by the real outcomes.",
            "Give --model and --target.",
        )
    if options.score.scale == "margin" and (figure.amount or not models.loads):
        raise UnitdeltaError(
            "--scale margin explains a loaded model's raw score, and this figure is observed.",
            "Drop --scale.",
        )
    if models.fit == "bins" and (models.formula or models.no_intercept or options.score.offset):
        raise UnitdeltaError(
            "--formula, --no-intercept and --offset do not apply to --fit bins.", "Use --fit ols."
        )
    if models.fit == "logit" and not figure.metric.is_mean_of_rows:
        raise UnitdeltaError(
            f"--fit logit explains a share, and --metric {options.figure.metric} is none.",
            "Drop --fit.",
        )


def _open(job: Job) -> OpenedSnapshots:
    """The snapshots, with a step from the first to each of the others."""
    periods = job.options.periods
    given, _ = given_snapshots(job.snapshots)
    names_a_time = periods.bg_time is not None or periods.fg_time is not None
    if names_a_time or periods.to_date or job.options.filters.differ_by_side:
        if len(given) > 2:
            raise UnitdeltaError(
                "--bg-time, --fg-time, --bg-where and --fg-where choose from one file, or from two."
            )
        return open_two(replace(job, snapshots=[*given, None][:2]))
    if len(given) < 2 and not periods.time:
        raise needs_two_snapshots(job, "To compare two models on one file, use review.")

    sources = open_many(job)
    if len(sources) < 2:
        raise UnitdeltaError(
            f"The column {periods.time} has only one time, {sources[0].label}.",
            "compare needs two snapshots. Check --time and --period.",
        )
    snapshots = with_derived_columns(job, sources)
    if len(sources) == 2:  # then the tables need no times
        return snapshots
    steps = [step_between(0, later, sources) for later in range(1, len(sources))]
    return replace(snapshots, steps=steps)


def _conclude(job: Job, steps: Sequence[StepResults], store: Store) -> Record:
    """The one step's findings or, with more snapshots, each step's and those of all together."""
    if len(steps) == 1:
        return step_record(steps[0], job.options)
    records = [finding.to_record() for finding in over_steps(steps).values()]
    records.append({"steps": [step_record(results, job.options) for results in steps]})
    return joined_records(records)


COMMAND = Command(settle=_settle, open=_open, study=study_populations, conclude=_conclude)
