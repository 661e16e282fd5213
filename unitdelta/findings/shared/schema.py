"""The shape of a run's results: its causes, its figure and its key columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from unitdelta.causes import Causes
from unitdelta.errors import UnitdeltaError
from unitdelta.figures.base import AnyFigure
from unitdelta.metrics.performance.task import Task
from unitdelta.snapshots.partitions import Partitions

TIMES = ("time_bg", "time_fg")  # the columns that a series adds to every table


@dataclass(frozen=True)
class Schema:
    """What is known of the results before any unit is solved. Names are as the files spell them."""

    causes: Causes
    figure: AnyFigure
    ids: tuple[str, ...]
    by: tuple[str, ...]
    input_types: Mapping[str, pa.DataType]
    can_sample: bool  # some route is able to, so the unit table has standard errors
    logged: str | None
    typed_by: tuple[str, ...]  # the --by columns whose typed values stand beside the inputs too
    ranges: Mapping[str, Sequence[str]]  # of --bins, in order
    rows: int  # of the largest snapshot
    task: Task | None  # None unless loaded models are judged by a target
    has_outcomes: bool = False  # the chunks can give their units' real outcomes
    same_rows: bool = False  # two models are compared on one file

    @classmethod
    def without_units(
        cls,
        causes: Causes,
        figure: AnyFigure,
        by: tuple[str, ...],
        data: Partitions,
        task: Task | None,
    ) -> "Schema":
        """The schema of a run that has no table of units."""
        return cls(
            causes=causes,
            figure=figure,
            ids=(),
            by=by,
            input_types={},
            can_sample=False,
            logged=None,
            typed_by=(),
            ranges=data.ranges,
            rows=max(data.rows),
            task=task,
        )

    @property
    def paired(self) -> bool:
        """Whether each unit has a background row of its own."""
        return self.figure.paired

    def reserve(self, beside_ids: Collection[str] = (), beside_by: Collection[str] = ()) -> None:
        """Refuse a user's column that has the name of one of ours in the same table.

        The arguments are our columns in tables that have the ids, and that have the --by columns.
        The unit table has both.
        """
        clashes = [name for name in self.ids if name in beside_ids]
        clashes += [name for name in self.by if name in beside_by]
        if clashes:
            raise name_is_taken(clashes[0])

    def reserve_in_unit_table(self, columns: Collection[str]) -> None:
        self.reserve(beside_ids=columns, beside_by=columns)


def name_is_taken(name: str) -> UnitdeltaError:
    return UnitdeltaError(
        f"The output has a column {name} of its own, so --id and --by cannot use that name.",
        "Rename the column.",
    )
