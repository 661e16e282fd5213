"""--reasons: for each unit, what a person can act on.

A reason is an input, with its own change and the model's changed view of it taken together; or the
mechanism's level or calibration. Reasons come largest first, and only if they push as delta went.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from unitdelta.causes import Causes
from unitdelta.findings.base import TOP_LEVEL, Columns, Finding, Meter
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.sections.text import safe

_ROUNDING = 1e-12  # of all that pushed a unit
_MECHANISM_REASONS = {
    "mechanism_level": "the model's general level",
    "mechanism_calibration": "the model's calibration",
}


class Reasons(Finding):
    """The unit table's columns reason_1, reason_1_effect, and so on."""

    key = TOP_LEVEL

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return bool(options.findings.reasons)

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "ReasonsMeter":
        columns = _columns(options.findings.reasons)
        schema.reserve_in_unit_table([*columns, *(f"{name}_effect" for name in columns)])
        return ReasonsMeter(_possible_reasons(schema.causes), columns)


def reasons_note(run: FinishedRun, unit_row: Record) -> str:
    """One unit's reasons, in a line. It is empty in a run without --reasons."""
    if not Reasons.wanted(run.options):
        return ""
    phrases = []
    for column in _columns(run.options.findings.reasons):
        reason = unit_row[column]
        if reason:
            effect = run.unit_numbers.change(unit_row[f"{column}_effect"])
            phrases.append(f"{safe(_MECHANISM_REASONS.get(reason, reason))} ({effect})")
    return f"Reasons: {', '.join(phrases) or 'none'}."


def _columns(count: int) -> list[str]:
    return [f"reason_{number}" for number in range(1, count + 1)]


def _possible_reasons(causes: Causes) -> dict[str, list[str]]:
    """Each reason's name, with the causes that it sums.

    An input's reason joins its own contribution with the mechanism's part via that input. The
    mechanism's level and calibration are each a reason of their own.
    """
    reasons = defaultdict(list)
    for cause in causes.rows:
        if cause.kind in ("input", "via"):
            # An input that is itself called "mechanism_level", say, needs a prefix.
            is_taken = cause.subject in _MECHANISM_REASONS
            reasons[f"input_{cause.subject}" if is_taken else cause.subject].append(cause.name)
        elif cause.name in _MECHANISM_REASONS:
            reasons[cause.name].append(cause.name)
    return dict(reasons)


@dataclass(frozen=True)
class ReasonsMeter(Meter[None]):
    """Picks each unit's largest reasons, one column after another."""

    reasons: dict[str, list[str]]
    columns: Sequence[str]

    def unit_columns(self, chunk: Chunk) -> Columns:
        """For each column, every unit's strongest reason that is not taken yet, and its effect."""
        effects = [sum(chunk.causes[name] for name in causes) for causes in self.reasons.values()]
        direction = np.sign(chunk.causes["delta"])
        # A push is positive if the reason moved the unit the way that its delta went.
        pushes = np.array(effects).T * direction[:, np.newaxis]  # (units, reasons)
        rounding = _ROUNDING * abs(pushes).sum(axis=1)
        names = pa.array(list(self.reasons))
        units = np.arange(len(chunk))

        columns = {}
        for column in self.columns:
            strongest = pushes.argmax(axis=1)
            push = pushes[units, strongest]
            is_blank = ~(push > rounding)
            columns[column] = names.take(pa.array(strongest, mask=is_blank))
            columns[f"{column}_effect"] = pa.array(direction * push, mask=is_blank)
            pushes[units, strongest] = 0  # so that the next column gets the next strongest
        return columns
