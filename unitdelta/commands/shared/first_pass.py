"""Survey the rows, with what the run's findings want taken along."""

from collections.abc import Sequence

from unitdelta.commands.base import Job
from unitdelta.findings import wanted_findings
from unitdelta.snapshots.input_samples import InputSampler
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.snapshots.survey import Survey, survey


def first_pass(
    job: Job, data: Partitions, inputs: Sequence[str], steps: Sequence[Step], *, with_units: bool
) -> Survey:
    """Pair the rows of a run that has units, and sample the inputs if a finding reads those."""
    options = job.options
    sampler = None
    if any(finding.reads_input_samples for finding in wanted_findings(options)):
        reported = [step for step in steps if step.is_reported]
        sampler = InputSampler(
            inputs, reported, options.pairs_units, data.rows, options.method.seed
        )
    return survey(data, steps if with_units else (), sampler, job.notes)
