"""Choose the snapshots that a run compares from the times of a long file."""

from collections.abc import Sequence
from dataclasses import replace

from unitdelta import limits
from unitdelta.errors import UnitdeltaError
from unitdelta.notes import Notes
from unitdelta.options import PeriodOptions
from unitdelta.snapshots.calendar_rules import last_day, same_point
from unitdelta.snapshots.chronology import chronological
from unitdelta.snapshots.incomplete_periods import (
    warn_if_begun_late,
    warn_if_incomplete,
    warn_if_month_is_not_over,
)
from unitdelta.snapshots.long_file import LongFile
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.stretches import Days, Stretch, Times, times_meant

_YEAR_AGO = "year-ago"


def two_periods(
    sources: Sequence[Source], options: PeriodOptions, notes: Notes, *, one_file: bool
) -> list[Source]:
    """Cut the background and the foreground out of one source, or one out of each of two.

    `one_file` says that the user gave a single file, of which filters may have made two sources.
    """
    files = [LongFile(source, options) for source in sources]
    for file in files:
        file.name_zone(notes)
    bg_times, fg_times = _chosen_times(files, options, notes, one_file=one_file)
    fg = fg_times.stretch_of(files[-1], notes)
    bg = bg_times.stretch_of(files[0], notes)

    if options.to_date:
        _refuse_days_to_date([bg_times, fg_times])
        bg, fg = _to_date(bg, fg)
    elif isinstance(fg_times, Times) and _reaches_the_end(fg_times, fg.file, options):
        advice = "To cut both at that day, add --to-date." if options.period else ""
        warn_if_incomplete(fg, bg, notes, advice)
    warn_if_month_is_not_over(fg, bg, notes)
    if (options.bg_time or "").lower() == "previous":
        _warn_if_later(bg, fg, notes)
    if isinstance(bg_times, Times):
        warn_if_begun_late(bg, notes)
    _warn_of_shared_rows(bg, fg, notes)
    return _snapshots(bg, fg)


def _chosen_times(
    files: Sequence[LongFile], options: PeriodOptions, notes: Notes, *, one_file: bool
) -> tuple[Times | Days, Times | Days]:
    """The background's times and the foreground's."""
    bg_file = files[0]
    fg_file = files[-1]
    bg_wanted, fg_wanted = _wanted_times(files, options, notes)
    if bg_wanted is None:  # such as the budget for the very month of the actuals
        fg_times = times_meant(fg_wanted, fg_file, notes)
        return fg_times, fg_times
    if bg_wanted.lower() == _YEAR_AGO and not bg_file.find_time(bg_wanted):
        fg_times = times_meant(fg_wanted, fg_file, notes)
        bg_times = fg_times.a_year_earlier(bg_file)
        notes.assume(f"{_YEAR_AGO}: {bg_times.name}")
        return bg_times, fg_times
    # In one file, the budget may run on past the actuals. "latest" is then the actuals' latest.
    bg_times = times_meant(bg_wanted, fg_file if one_file else bg_file, notes)
    return bg_times, times_meant(fg_wanted, fg_file, notes)


def _wanted_times(
    files: Sequence[LongFile], options: PeriodOptions, notes: Notes
) -> tuple[str | None, str]:
    """Give --bg-time and --fg-time, or what stands in for them.

    A single source with just two times needs neither. Two sources need only the foreground's.
    """
    bg_time = options.bg_time
    fg_time = options.fg_time
    has_two_sources = len(files) == 2
    if fg_time is not None and (bg_time is not None or has_two_sources):
        return bg_time, fg_time
    neither_given = bg_time is None and fg_time is None
    if neither_given and not has_two_sources and len(files[0].times) == 2:
        bg_time, fg_time = files[0].ordered_times(notes)
        notes.assume(f"bg time: {bg_time}", f"--bg-time {bg_time}")
        notes.assume(f"fg time: {fg_time}", f"--fg-time {fg_time}")
        return bg_time, fg_time
    raise UnitdeltaError("--time needs --bg-time and --fg-time.", files[-1].choices)


def _reaches_the_end(times: Times, file: LongFile, options: PeriodOptions) -> bool:
    """Whether the foreground ends with the file's last time, which may not be over yet."""
    wanted = (options.fg_time or "").lower()
    # A time may itself be called "latest", and then it need not be the last.
    asked_for_latest = wanted == "latest" and times.last.lower() != "latest"
    # The names of periods, such as 2025-03 or 2025Q1, sort in the order of time.
    is_last_period = bool(options.period) and times.last == max(file.times)
    return asked_for_latest or is_last_period


def _refuse_days_to_date(both_times: Sequence[Times | Days]) -> None:
    for times in both_times:
        if isinstance(times, Days):
            raise UnitdeltaError(
                f"--to-date cuts a period short, and {times.name} already ends on a given day.",
                "Drop --to-date, or name periods.",
            )


def _to_date(bg: Stretch, fg: Stretch) -> tuple[Stretch, Stretch]:
    """The two stretches, up to the point of its last period that the foreground has reached."""
    period = fg.file.period
    assert period is not None  # --to-date needs one
    period_end = last_day(fg.days[-1], period)
    # A period that the file goes on after is over, even if its last days have no rows.
    reached = fg.file.day_reached
    if reached >= period_end:
        return bg, fg
    cut = same_point(reached, period_of=bg.days[-1], period=period)
    if bg.file.is_monthly:  # a month cannot be cut, whichever of its days it is dated on
        cut = last_day(cut, "month")
    return bg.until(cut), fg.until(reached)


def _warn_of_shared_rows(bg: Stretch, fg: Stretch, notes: Notes) -> None:
    if bg.file.source.name != fg.file.source.name:
        return
    if bg.name == fg.name:
        notes.warn(f"--bg-time and --fg-time are both {bg.name}, so no input can have changed.")
    elif bg.file is fg.file and (bg.has_label & fg.has_label).any():
        notes.warn(f"{bg.name} and {fg.name} overlap, so some rows are in both snapshots.")


def _warn_if_later(bg: Stretch, fg: Stretch, notes: Notes) -> None:
    """Warn if "previous", which goes by the file's end, was meant as "before the foreground"."""
    if chronological([bg.name, fg.name]) == [fg.name, bg.name]:
        notes.warn(
            f"previous is the file's last time but one, {bg.name}, which is after {fg.name}."
        )


def _snapshots(bg: Stretch, fg: Stretch) -> list[Source]:
    """The two as sources. If they are of one time, their labels say what else sets them apart."""
    if bg.name != fg.name or bg.file is fg.file:
        return [bg.snapshot(), fg.snapshot()]
    return [
        replace(stretch.snapshot(), label=f"{stretch.file.source.label} {stretch.name}")
        for stretch in (bg, fg)
    ]


def all_periods(source: Source, options: PeriodOptions, notes: Notes) -> list[Source]:
    """Cut a long file into one snapshot per time, earliest first."""
    file = LongFile(source, options)
    file.name_zone(notes)
    if len(file.times) > limits.SNAPSHOTS:
        raise UnitdeltaError(
            f"{source.name}, column {file.time_column} has {len(file.times):,} values; "
            f"the limit is {limits.SNAPSHOTS:,} snapshots.",
            "Check --time, or use --period.",
        )
    stretches = [Stretch(file, time, file.labels_at(time)) for time in file.ordered_times(notes)]
    if options.period and len(stretches) > 1:
        warn_if_incomplete(stretches[-1], stretches[-2], notes)
        warn_if_begun_late(stretches[0], notes)
    return [stretch.snapshot() for stretch in stretches]
