"""Keep the rows that --where, --bg-where and --fg-where ask for, before anything else is done."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.commands.base import Job
from unitdelta.errors import UnitdeltaError, counted, suggestion
from unitdelta.mechanisms.expression import parse_definition
from unitdelta.mechanisms.row_filter import RowFilter
from unitdelta.mechanisms.row_tester import RowTester
from unitdelta.notes import KeptRows
from unitdelta.options import FilterOptions, Options
from unitdelta.snapshots.derived import needed_for, with_columns
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source


def filtered(job: Job, sources: Sequence[Source]) -> list[Source]:
    """Each source with only the rows for which --where holds."""
    texts = job.options.filters.where
    if not texts:
        return list(sources)
    return _kept(job, RowFilter.parse("--where", texts), sources)


def filtered_by_side(job: Job, sources: Sequence[Source]) -> list[Source]:
    """The background and the foreground under their own filters. One source serves for both."""
    sides = []
    one_sided = _one_sided(job.options.filters)
    for source, row_filter in zip((sources[0], sources[-1]), one_sided, strict=True):
        side = source
        if row_filter is not None:
            (side,) = _kept(job, row_filter, [source])
            side = replace(side, name=f"{source.name} ({row_filter.text})", label=row_filter.label)
        if len(sources) == 1:  # the two sides' rows differ, so their numbers in the file never pair
            side = side.renumbered(has_gaps=source.kept is not None)
        sides.append(side)
    return sides


def may_end_early_by_chance(options: Options) -> bool:
    """Whether --where could leave out the file's last days, without being meant to."""
    filters = options.filters
    if not filters.where or filters.differ_by_side:
        return False
    tested = RowFilter.parse("--where", filters.where).reads
    return find(options.periods.time or "", tested) is None


def splitting_columns(options: FilterOptions, header: Sequence[str]) -> list[str]:
    """The columns by which --bg-where and --fg-where tell the two snapshots apart."""
    bg_filter, fg_filter = _one_sided(options)
    if bg_filter is None or fg_filter is None:
        return []
    in_bg = [find(name, header) for name in bg_filter.columns_beyond(fg_filter)]
    in_fg = [find(name, header) for name in fg_filter.columns_beyond(bg_filter)]
    return [column for column in in_bg if column and column in in_fg]


def _one_sided(options: FilterOptions) -> list[RowFilter | None]:
    by_flag = {"--bg-where": options.bg_where, "--fg-where": options.fg_where}
    return [RowFilter.parse(flag, texts) if texts else None for flag, texts in by_flag.items()]


def _kept(job: Job, row_filter: RowFilter, sources: Sequence[Source]) -> list[Source]:
    """Apply one filter to each source, and tell the user what it did."""
    testers = [_tester(job, row_filter, source) for source in sources]
    answers = [tester.answers() for tester in testers]
    absent_labels = _absent_labels(row_filter, testers)
    kept_sources = []
    for source, holds in zip(sources, answers, strict=True):
        if not holds.true_count:
            raise UnitdeltaError(
                f"{row_filter.flag} {row_filter.text} keeps none of the "
                f"{counted(source.rows, 'row')} of {source.name}.",
                " ".join(absent_labels) or "Check the filter.",
            )
        _report(job, row_filter, source, holds)
        kept_sources.append(source.filtered(pc.fill_null(holds, False)))
    for sentence in absent_labels:
        job.notes.warn(f"{row_filter.flag}: {sentence}")
    return kept_sources


def _tester(job: Job, row_filter: RowFilter, source: Source) -> RowTester:
    """A tester for the source, with the columns of --define that the filter reads."""
    options = job.options
    definitions = [parse_definition(text) for text in options.derived.define]
    needed = needed_for(row_filter.reads, definitions)
    source = with_columns(source, needed, options.columns, job.notes)
    return RowTester(row_filter, source, options.columns.categorical, job.notes)


def _absent_labels(row_filter: RowFilter, testers: Sequence[RowTester]) -> list[str]:
    """A sentence for each label that the filter names and no row has, which may be mistyped."""
    sentences = []
    for name, label in dict.fromkeys(row_filter.sought_labels()):
        if not any(tester.has_label(name, label) for tester in testers):
            hint = suggestion(label, testers[-1].labels_in(name))
            sentences.append(f"No row has '{label}' in {name}. {hint}")
    return sentences


def _report(job: Job, row_filter: RowFilter, source: Source, holds: pa.BooleanArray) -> None:
    """Record how many rows were kept, and warn of those that a blank cell left undecided."""
    kept = KeptRows(row_filter.flag, row_filter.text, source.name, holds.true_count, source.rows)
    job.notes.kept_rows.append(kept)
    if holds.null_count:
        job.notes.warn(
            f"{row_filter.flag} leaves out {counted(holds.null_count, 'row')} of {source.name} "
            "where a column that it tests is blank. To keep such rows, add `or isna(COLUMN)`."
        )
