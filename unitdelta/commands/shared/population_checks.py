"""Check that each of compare's snapshots has enough usable rows, and tell of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.decomposition import NarrowedRows
from unitdelta.comparing.row_set import RowSet
from unitdelta.errors import UnitdeltaError, counted
from unitdelta.mechanisms.fitting.base import check_size
from unitdelta.mechanisms.roles import Roles
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.partitions import Step

_SNAPSHOTS_NAMED = 2  # in the warning of skipped rows


@dataclass
class RowChecks:
    """The checks on one run's rows. They go step by step, and end in one warning."""

    options: Options
    roles: Roles
    snapshot_names: Sequence[str]
    # By a snapshot's position, a clause such as "june.csv has 3 rows without a value in hours".
    _clauses: dict[int, str] = field(default_factory=dict, init=False)

    def require_values(self, step: Step, rows: RowSet) -> None:
        """Raise if a snapshot has no values, or if they are not what the metric needs."""
        for side, position in ((BG, step.bg), (FG, step.fg)):
            if not rows.totals.rows[side]:
                raise UnitdeltaError(
                    f"{self.snapshot_names[position]} has no row with {self._what_a_row_needs}.",
                    "Check the export, and the columns that are named.",
                )
        values = np.concatenate([sample.rows.values for sample in rows.samples])
        values = values[np.isfinite(values)]  # a row of weight 0 has an amount, but no value
        check_size(self.roles.target or "The output", values)
        check_size(self.roles.request.weight or "The weight", rows.totals.absolute_weight)
        if rows.metric.needs_a_scale and np.isin(values, (0, 1)).all():
            raise UnitdeltaError(
                f"The values are all 0 or 1, so --metric {self.options.figure.metric} "
                "cannot follow them.",
                "Drop --metric. The mean of such values is the share of the ones.",
            )

    def count_skipped(self, step: Step, rows_read: Floats, rows: NarrowedRows) -> None:
        """Note each snapshot's skipped rows, and refuse the run if they are too many."""
        without_value = rows_read - rows.known.totals.rows
        unscored = rows.priced.totals.rows - rows.usable.totals.rows
        for side, position in ((BG, step.bg), (FG, step.fg)):
            faults = []
            if without_value[side]:
                count = counted(int(without_value[side]), "row")
                faults.append(f"{count} without {self._what_a_row_needs}")
            if unscored[side]:
                count = counted(int(unscored[side]), "row")
                faults.append(f"{count} {self._why_unscored}")
            if not faults:
                continue
            clause = f"{self.snapshot_names[position]} has {' and '.join(faults)}"
            skipped_share = (without_value[side] + unscored[side]) / rows_read[side]
            if skipped_share > self.options.results.max_skipped:
                raise UnitdeltaError(
                    f"{clause}, which is {skipped_share:.0%} of its rows.",
                    "Fill the gaps, or raise --max-skipped.",
                )
            self._clauses[position] = clause

    def warn_of_skipped(self, notes: Notes) -> None:
        """Give one warning, however many snapshots have skipped rows."""
        if not self._clauses:
            return
        clauses = list(self._clauses.values())
        text = ", and ".join(clauses[:_SNAPSHOTS_NAMED]) + "."
        unnamed = len(clauses) - _SNAPSHOTS_NAMED
        if unnamed > 0:
            text += f" Such rows are in {counted(unnamed, 'snapshot')} more."
        text += " The causes leave those out."
        if self.options.figure.amount:
            text += " The bridge's ends count a missing amount as 0, and `skipped` has the effect."
        notes.warn(text)

    @property
    def _what_a_row_needs(self) -> str:
        if self.roles.loaded and not self.options.figure.amount:
            return "inputs that its model can score"
        return f"a value in {self.roles.target}"

    @property
    def _why_unscored(self) -> str:
        if self.roles.loaded:
            return "that one of the models cannot score"
        return f"with a gap in an input, which --fit {self.options.models.fit} cannot use"
