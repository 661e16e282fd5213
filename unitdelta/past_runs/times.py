"""The times of a past run's snapshots."""

import re

from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep

_YEAR = r"(?<!\d)(?:19|20)\d\d"
_MONTH = "0[1-9]|1[0-2]"
_DAY = r"[0-3]\d"
# A date with its year first, such as 2026-03 or 20260301, and no time of day after it.
_DATE = re.compile(rf"({_YEAR})[-_/]?({_MONTH})(?:[-_/]?({_DAY}))?(?![-_/T ]?\d\d)")


def times_of(run: FinishedRun, step: RecordedStep) -> tuple[str, str] | None:
    """The times of a step's two snapshots: those of --time, or else those in their paths."""
    if step.times:
        return str(step.times[0]), str(step.times[1])
    bg = run.snapshots[0]
    fg = run.snapshots[-1]
    if run.options.periods.time:
        return str(bg.label), str(fg.label)
    # A date that both have, such as that of their folder, says nothing of either.
    fg_date = _date_in(fg.name)
    if fg_date and fg_date != _date_in(bg.name):
        return _date_in(bg.name) or str(bg.label), fg_date
    if bg.label != fg.label and re.search(_YEAR, fg.label):
        return str(bg.label), fg.label
    return None


def _date_in(path: str) -> str | None:
    """The last date in a path, as ISO writes it."""
    dates = _DATE.findall(path)
    return "-".join(filter(None, dates[-1])) if dates else None
