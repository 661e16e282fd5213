"""The cause that did most to a unit or a segment."""

import math
from dataclasses import dataclass

from unitdelta.findings.shared.finished_run import FinishedRun


@dataclass(frozen=True)
class Contribution:
    """A cause, and what it contributed."""

    cause: str
    contribution: float


def leading_cells(run: FinishedRun, leader: Contribution, part: Contribution | None) -> list[str]:
    """Two cells for a table: the leading cause, and its contribution.

    With two models on the same rows the cause can only be the mechanism, so its leading `part`
    stands there instead.
    """
    shown = part if run.same_rows else leader
    if shown is None or run.options.explains_rate_alone:  # the rate is the only cause then
        return ["", ""]
    figure = "" if math.isnan(shown.contribution) else run.unit_numbers.change(shown.contribution)
    return [run.label(shown.cause), figure]
