"""One background against one foreground, with all that the findings can ask about them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from unitdelta.comparing.bins.explainer import BinsEffects, without_cancelling_levels
from unitdelta.comparing.bins.fit import BinsFit
from unitdelta.comparing.bins.leftovers import Leftovers
from unitdelta.comparing.bins.unevenness import Unevenness, unevenness
from unitdelta.comparing.decomposition import Decomposer, Decomposition
from unitdelta.comparing.hotspots.measuring import Group, find_groups
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.segments import SegmentBridge, segment_bridges
from unitdelta.games.players import Players
from unitdelta.metrics.base import RowRule
from unitdelta.metrics.mean import Average
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.notes import Notes
from unitdelta.snapshots.conditions import StoredAs


@dataclass(frozen=True)
class Comparison:
    """A change that has been divided among its causes. The rest is worked out when asked for."""

    decomposer: Decomposer
    decomposition: Decomposition
    players: Players
    scored: RowSet  # the rows that have a value, whether or not they have a target
    rows_read: Sequence[int]  # per snapshot, with those that have no value
    stored_as: Callable[[str], StoredAs]  # tells how the user's files hold an input
    notes: Notes

    @cached_property
    def rows_to_break_down(self) -> RowSet:
        """The rows and values that the levels, the drivers and the hotspots are about.

        For a quantile those are the plain values. On its restated ones, a shift that is the same
        for every row would look uneven.
        """
        rows = self.decomposition.rows.priced
        if isinstance(rows.metric, PerformanceMetric):
            return rows.under(RowRule(against_target=rows.metric.values_to_break_down))
        if rows.metric.is_mean_of_rows:
            return without_cancelling_levels(rows.restated)
        return replace(rows, metric=Average())

    @cached_property
    def bins(self) -> BinsFit:
        """The bins fit of the rows to break down."""
        made_already = self.decomposition.effects.bins
        if made_already is not None and made_already.rows is self.rows_to_break_down:
            return made_already
        return BinsFit.of(self.rows_to_break_down)

    @cached_property
    def _leftovers(self) -> Leftovers:
        return Leftovers.of(self.bins)

    def mix_by_input(self) -> dict[str, float]:
        """Each input's effect on the mean of the rows to break down."""
        figure = self.decomposer.figure
        columns = list(self.rows_to_break_down.inputs)
        singly = BinsEffects(self.bins, Players.of_columns(columns)).values[2:]
        if figure.is_total:
            singly = singly * self.rows_to_break_down.totals.weight.mean()
        effects = dict(zip(columns, singly.tolist(), strict=True))
        # Where the bridge has the same effect, its number is taken, so that the tables agree.
        if figure.metric.is_mean_of_rows:
            for cause in self.players.causes:
                if len(cause.columns) == 1:
                    effects[cause.columns[0]] = self.decomposition.estimates[cause.name].effect
        return effects

    def unevenness(self) -> list[Unevenness]:
        return unevenness(self._leftovers)

    def groups(self, most: int) -> list[Group]:
        """The groups that moved most unlike the rest, best first."""
        if not most or not self.rows_to_break_down.inputs:
            return []
        return find_groups(self._leftovers, most)

    def segments(self) -> list[SegmentBridge]:
        return segment_bridges(self.decomposition.rows.everyone, self.decomposer, self.notes)
