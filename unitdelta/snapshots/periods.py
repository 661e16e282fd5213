"""Choose the snapshots that a run compares from the times of a long file."""

from collections.abc import Sequence

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.options import PeriodOptions
from unitdelta.snapshots.incomplete_periods import FilePeriod, warn_if_incomplete
from unitdelta.snapshots.long_file import MOST_TIMES_LISTED, LongFile
from unitdelta.snapshots.source import Source


def two_periods(sources: Sequence[Source], options: PeriodOptions, notes: Notes) -> list[Source]:
    """Cut the background and the foreground out of one long file, or one out of each of two."""
    files = [LongFile(source, options) for source in sources]
    bg_file = files[0]
    fg_file = files[-1]
    bg_wanted, fg_wanted = _wanted_times(files, options, notes)
    bg = bg_file.snapshot_at(bg_file.time_named(bg_wanted, notes))
    fg = fg_file.snapshot_at(fg_file.time_named(fg_wanted, notes))

    # A time may itself be called "latest", and then it need not be the last.
    asked_for_latest = fg_wanted.lower() == "latest" and fg.label.lower() != "latest"
    # The names of periods, such as 2025-03 or 2025Q1, sort in the order of time.
    is_last_period = options.period and fg.label == max(fg_file.times)
    if asked_for_latest or is_last_period:
        warn_if_incomplete(FilePeriod(fg_file, fg.label), FilePeriod(bg_file, bg.label), notes)
    if bg.name == fg.name:
        notes.warn(f"--bg-time and --fg-time are both {bg.label}, so no input can have changed.")
    return [bg, fg]


def _wanted_times(
    files: Sequence[LongFile], options: PeriodOptions, notes: Notes
) -> tuple[str, str]:
    """Give --bg-time and --fg-time. A single file with just two times needs neither."""
    if options.bg_time is not None and options.fg_time is not None:
        return options.bg_time, options.fg_time
    neither_given = options.bg_time is None and options.fg_time is None
    if neither_given and len(files) == 1 and len(files[0].times) == 2:
        bg_time, fg_time = files[0].ordered_times(notes)
        notes.assume(f"bg time: {bg_time}", f"--bg-time {bg_time}")
        notes.assume(f"fg time: {fg_time}", f"--fg-time {fg_time}")
        return bg_time, fg_time
    raise UnitdeltaError(
        "--time needs --bg-time and --fg-time.",
        f"Choose from: {listing(sorted(files[0].times), MOST_TIMES_LISTED)}.",
    )


def all_periods(source: Source, options: PeriodOptions, notes: Notes) -> list[Source]:
    """Cut a long file into one snapshot per time, earliest first."""
    file = LongFile(source, options)
    if len(file.times) > limits.SNAPSHOTS:
        raise UnitdeltaError(
            f"{source.name}, column {file.time_column} has {len(file.times):,} values; "
            f"the limit is {limits.SNAPSHOTS:,} snapshots.",
            "Check --time, or use --period.",
        )
    times = file.ordered_times(notes)
    if options.period and len(times) > 1:
        warn_if_incomplete(FilePeriod(file, times[-1]), FilePeriod(file, times[-2]), notes)
    return [file.snapshot_at(time) for time in times]
