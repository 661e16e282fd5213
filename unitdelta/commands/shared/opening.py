"""Open a command's snapshots, with the rows and the columns that the options ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from unitdelta import limits
from unitdelta.commands.base import Job, OpenedSnapshots
from unitdelta.commands.shared.filters import filtered, filtered_by_side, may_end_early_by_chance
from unitdelta.errors import UnitdeltaError
from unitdelta.figures import figure_of
from unitdelta.mechanisms.expression import parse_definition
from unitdelta.snapshots.derived import derive
from unitdelta.snapshots.derived_rates import derive_rates, with_blanks_as_zero
from unitdelta.snapshots.incomplete_periods import warn_if_filter_ends_early
from unitdelta.snapshots.opening import open_sources
from unitdelta.snapshots.partitions import Step
from unitdelta.snapshots.periods import all_periods, two_periods
from unitdelta.snapshots.source import Source


def is_one_file(job: Job) -> bool:
    """Whether a single snapshot was given, and not a file that times or filters cut two from."""
    _, foreground = job.snapshots
    is_cut = job.options.periods.time or job.options.filters.differ_by_side
    return foreground is None and not is_cut


def needs_two_snapshots(job: Job, other_way: str = "") -> UnitdeltaError:
    """The error for a single snapshot. `other_way` is a sentence on what else the command takes."""
    fix = (
        "Give two files, or cut them from one: with --time, --bg-time and --fg-time, "
        "or with --bg-where and --fg-where."
    )
    return UnitdeltaError(
        f"{job.options.command} needs two snapshots.", f"{fix} {other_way}".strip()
    )


def open_two(job: Job) -> OpenedSnapshots:
    """A background and a foreground: from two files, two parts of one, or one file twice."""
    options = job.options
    given = [snapshot for snapshot in job.snapshots if snapshot is not None]
    whole_files = open_sources(given, ["bg", "fg"], options, job.notes)
    sources = filtered(job, whole_files)
    if options.periods.to_date and may_end_early_by_chance(options):
        warn_if_filter_ends_early(whole_files[-1], sources[-1], options.periods, job.notes)
    if options.filters.differ_by_side:
        _require_both_filters(job, files=len(given))
        sources = filtered_by_side(job, sources)
    if options.periods.time:
        sources = two_periods(sources, options.periods, job.notes, one_file=len(given) == 1)
    elif is_one_file(job):
        sources = [sources[0], replace(sources[0], label="fg")]
    return replace(with_derived_columns(job, sources), one_file=is_one_file(job))


def _require_both_filters(job: Job, files: int) -> None:
    """Refuse a single one-sided filter where it is all that would set the two snapshots apart.

    The other snapshot would be the whole file. Only `explain` compares some rows with all of them.
    """
    options = job.options
    has_both = options.filters.bg_where and options.filters.fg_where
    periods = options.periods
    times_differ = periods.bg_time is not None and periods.bg_time != periods.fg_time
    if files == 1 and not (has_both or times_differ or options.command == "explain"):
        raise UnitdeltaError(
            "To cut two snapshots from one file, give both --bg-where and --fg-where.",
            "To keep the same rows on both sides, use --where.",
        )


def open_many(job: Job) -> list[Source]:
    """Any number of snapshots, or all the periods of a long file, each with a label of its own."""
    options = job.options
    given, times = given_snapshots(job.snapshots)
    if len(given) > limits.SNAPSHOTS:
        raise UnitdeltaError(f"{options.command} takes up to {limits.SNAPSHOTS:,} snapshots.")
    if options.periods.time and len(given) != 1:
        raise UnitdeltaError("--time takes one long file.", "Drop it, or give one file.")
    numbers = [str(number) for number in range(1, len(given) + 1)]
    sources = open_sources(given, times or numbers, options, job.notes)
    file_names = [source.name for source in sources]
    sources = filtered(job, sources)
    if options.periods.time:
        return all_periods(sources[0], options.periods, job.notes)

    short_names = [source.label for source in sources]
    # Without given times, take the first way of naming that tells all the snapshots apart.
    labels = times or next(filter(_are_distinct, (short_names, file_names, numbers)))
    return [replace(source, label=label) for source, label in zip(sources, labels, strict=True)]


def given_snapshots(arguments: Sequence[object]) -> tuple[Sequence[object], list[str] | None]:
    """The snapshots, and their times if they were given in a mapping from time to snapshot.

    Python's caller may pass series(a, b), series([a, b]) or series({2023: a, 2024: b}).
    """
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        arguments = arguments[0]
    if len(arguments) == 1 and isinstance(arguments[0], Mapping):
        by_time = arguments[0]
        return list(by_time.values()), [str(time) for time in by_time]
    return arguments, None


def _are_distinct(labels: Sequence[str]) -> bool:
    return len(set(labels)) == len(labels)


def step_between(bg: int, fg: int, sources: Sequence[Source]) -> Step:
    """The step between the sources at these two positions, with their labels as its times."""
    return Step(bg, fg, {"time_bg": sources[bg].label, "time_fg": sources[fg].label})


def with_derived_columns(job: Job, sources: Sequence[Source]) -> OpenedSnapshots:
    """The snapshots, with the columns of --define, and the rows added up for --sum or --amount."""
    options = job.options
    definitions = [parse_definition(text) for text in options.derived.define]
    if options.figure.amount:
        definitions = with_blanks_as_zero(definitions, options, job.notes)
    if figure_of(options).amount:  # unlike that of `compare`, this one is summed per unit
        units, rates = derive_rates(sources, definitions, options, job.notes)
        return OpenedSnapshots(units, rates=rates)
    derived = derive(sources, definitions, options.derived.sum, options.columns, job.notes)
    return OpenedSnapshots(derived)
