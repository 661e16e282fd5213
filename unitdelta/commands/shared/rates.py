"""What --amount means for a run's model, target and ids, once the lines are joined into units."""

from dataclasses import replace

from unitdelta.commands.base import Job, Preparation, Study
from unitdelta.options import Options
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.unit_rates import RateColumns


def with_rate_options(job: Job, columns: RateColumns) -> Job:
    """The job as it would be typed for files that had a row per unit and a column of rates."""
    options = job.options
    if options.explains_rate_alone:
        models = replace(options.models, model=(f"expr:`{columns.rate}`",))
        # A group of one names the cause, whatever the files' own columns are called.
        method = replace(options.method, group=(f"rate={columns.rate}",))
        options = replace(options, models=models, method=method)
        target = None
    else:
        target = columns.rate
    column_options = replace(options.columns, id=columns.ids, target=target)
    return replace(job, options=replace(options, columns=column_options))


def recorded_as_given(study: Study, options: Options, columns: RateColumns) -> Study:
    """The study, whose record names the amount and the weight and not what stood in for them."""

    def prepare(data: Partitions) -> Preparation:
        prepared = study.prepare(data)
        resolved = prepared.resolved | {"target": None}
        resolved |= {"amount": columns.amount, "weight": columns.weight}
        if options.explains_rate_alone:
            resolved["input"] = []
        record = prepared.record | {"output": columns.rate}
        return replace(prepared, record=record, resolved=resolved)

    return replace(study, prepare=prepare)
