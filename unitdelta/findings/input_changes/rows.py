"""A row of inputs.csv for each input, from the samples that the first pass took."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from unitdelta.drift.breaks import find_break
from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input, Side, kind_of, median
from unitdelta.drift.ordinary import describe
from unitdelta.drift.stability import stability_index
from unitdelta.records import unrecorded
from unitdelta.snapshots.input_samples import ColumnSample, StepSample

COLUMNS = (
    *("input", "missing_bg", "missing_fg", "median_bg", "median_fg"),
    *("psi", "changed", "ratio", "note"),
)


@dataclass(frozen=True, kw_only=True)
class InputRow:
    """One row of inputs.csv, and what the views need besides. A blank number is NaN."""

    input: str
    missing_bg: float
    missing_fg: float
    median_bg: float
    median_fg: float
    psi: float = math.nan
    changed: float = math.nan
    ratio: float = math.nan
    note: str = ""  # what looks like a break
    cause: str | None = None  # that switches it; None for a feature of one model only
    words: str = ""  # its change, if that is ordinary and its cause is among the largest
    alert: bool = False  # it has a note, and it moved the output
    comes_with_new_units: bool = unrecorded(False)  # its break shows in none that stayed


@dataclass(frozen=True)
class RowMaker:
    """Makes one step's rows."""

    sample: StepSample
    names: Mapping[str, str]  # what each column is called in the table, in the table's order
    cause_of: Mapping[str, str]  # by column
    described_causes: Collection[str]  # whose inputs' ordinary change is put into words
    may_show_values: bool

    def rows(self) -> list[InputRow]:
        in_both = [column for column in self.names if self._is_in_both(column)]
        inputs = {column: Input.of(column, self.sample) for column in in_both}
        neighbours = Neighbours(list(inputs.values()))
        return [
            self._compared(inputs[column], neighbours) if column in inputs else self._alone(column)
            for column in self.names
        ]

    def _is_in_both(self, name: str) -> bool:
        return name in self.sample.bg and name in self.sample.fg

    def _compared(self, column: Input, neighbours: Neighbours) -> InputRow:
        cause = self.cause_of.get(column.name)
        fault = find_break(column, neighbours)
        is_described = fault is None and cause in self.described_causes
        is_numeric = column.kind == "numbers"
        units = column.units
        return InputRow(
            input=self.names[column.name],
            missing_bg=column.bg.missing_share,
            missing_fg=column.fg.missing_share,
            median_bg=self._median(column.bg, is_numeric),
            median_fg=self._median(column.fg, is_numeric),
            psi=stability_index(column),
            changed=math.nan if units is None else units.changed_share,
            ratio=median(units.ratios) if units is not None and is_numeric else math.nan,
            note="" if fault is None else fault.text(self.may_show_values),
            cause=cause,
            comes_with_new_units=fault is not None and self._shows_only_with_new_units(column),
            words=describe(column).text(self.may_show_values) if is_described else "",
        )

    def _shows_only_with_new_units(self, column: Input) -> bool:
        """Whether the sampled rows show a break, and those of the units that stayed do not."""
        if column.units is None:
            return False
        name = column.name
        in_all = column.among(self.sample.bg[name].values, self.sample.fg[name].values)
        in_stayers = column.among(column.units.old, column.units.new)
        return _looks_broken_alone(in_all) and not _looks_broken_alone(in_stayers)

    def _alone(self, name: str) -> InputRow:
        """The row of an input that one snapshot lacks, as a new model's new feature is."""
        missing_bg, median_bg = self._missing_and_median(name, self.sample.bg)
        missing_fg, median_fg = self._missing_and_median(name, self.sample.fg)
        return InputRow(
            input=self.names[name],
            missing_bg=missing_bg,
            missing_fg=missing_fg,
            median_bg=median_bg,
            median_fg=median_fg,
        )

    def _missing_and_median(
        self, name: str, samples: Mapping[str, ColumnSample]
    ) -> tuple[float, float]:
        if name not in samples:
            return math.nan, math.nan
        side = Side.of(samples[name])
        is_numeric = kind_of(self.sample.dtypes[name]) == "numbers"
        return side.missing_share, self._median(side, is_numeric)

    def _median(self, side: Side, is_numeric: bool) -> float:
        # --no-values hides a median, since that is some unit's value.
        return median(side.known) if is_numeric and self.may_show_values else math.nan


def _looks_broken_alone(column: Input) -> bool:
    return find_break(column, Neighbours([column])) is not None
