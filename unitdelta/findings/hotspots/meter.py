"""Search a bounded sample of the units for rules, and measure each rule over all the units."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.figures.weighting import Average
from unitdelta.findings.base import Meter
from unitdelta.findings.counts import Counts
from unitdelta.findings.hotspots.finding import Hotspot, Hotspots
from unitdelta.findings.hotspots.search import Rule, confirmed_rules
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.merging import merged
from unitdelta.snapshots.conditions import selects
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.names import find
from unitdelta.snapshots.pairing import Pair, take

_SAMPLE = 120_000  # units
_SAMPLE_CELLS = 2**23  # so a wide sample is shorter
_COLUMN_TYPES = {
    "cause": "string",
    "rule": "string",
    "units": "int64",
    "fraction": "float64",
    "mean": "float64",
    "rest_mean": "float64",
    "excess": "float64",
    "p_value": "float64",
    "top_cause": "string",
}


@dataclass(frozen=True)
class Units:
    """Some attributed units, with all that the search and the sums need of them."""

    columns: pd.DataFrame  # those that a rule may test
    weights: Floats  # (2, units)
    sought: Floats  # (causes, units): the contributions of the causes that --hotspots names
    leaders: Floats  # (causes, units): those of every cause that could be named as leading a group

    def take(self, units: Ints | Bools) -> "Units":
        columns = take(self.columns, units)
        return Units(columns, self.weights[:, units], self.sought[:, units], self.leaders[:, units])

    def merge(self, other: "Units") -> "Units":
        """These units, and after them the others."""
        weights = np.hstack([self.weights, other.weights])
        sought = np.hstack([self.sought, other.sought])
        leaders = np.hstack([self.leaders, other.leaders])
        return Units(merged(self.columns, other.columns), weights, sought, leaders)


@dataclass(frozen=True)
class GroupSums:
    """Sums over those of a group's units for which one sought cause is known."""

    units: int
    average: Average  # its `total` has the sought cause first, and then each possible leader

    @classmethod
    def of(cls, units: Units, sought: int) -> "GroupSums":
        """Sum up these units, for the cause at position `sought` among those that are searched."""
        values = units.sought[sought]
        known = ~np.isnan(values)
        weights = units.weights * known
        # (2, 1 + possible leaders), with a row for each snapshot's weights.
        totals = np.column_stack([weights @ np.nan_to_num(values), weights @ units.leaders.T])
        average = Average(totals, weights.sum(axis=1), abs(weights).sum(axis=1))
        return cls(int(known.sum()), average)


@dataclass(frozen=True)
class SearchScope:
    """Which causes are searched, and in which columns."""

    schema: Schema
    sought: Sequence[str]

    @classmethod
    def of(cls, typed_names: Sequence[str], schema: Schema) -> "SearchScope":
        """From --hotspots, which may name a cause in full or an input by its own name."""
        causes = schema.causes
        known = {causes[name].subject: name for name in causes.inputs}
        known |= {name: name for name in causes.names}
        sought = []
        for typed in typed_names:
            name = find(typed, known)
            if name is None:
                raise UnitdeltaError(
                    f"--hotspots names {typed}, which is no cause.", suggestion(typed, known)
                )
            sought.append(known[name])
        return cls(schema, list(dict.fromkeys(sought)))

    @property
    def possible_leaders(self) -> list[str]:
        """What a group's leading cause is chosen among."""
        return [*self.schema.causes.players, *self.schema.causes.parts]

    def columns_of(self, pair: Pair) -> pd.DataFrame:
        """The columns that a rule may test. They are the background's, if units have a past."""
        frame = pair.bg if self.schema.paired else pair.fg
        names = dict.fromkeys([*self.schema.input_types, *self.schema.typed_by])
        return frame[[name for name in names if name in frame]]

    def units_of(self, chunk: Chunk) -> Units:
        """What the search needs of a chunk."""
        sought = np.array([chunk.causes[name] for name in self.sought])
        leaders = np.array([chunk.causes[name] for name in self.possible_leaders])
        weights = chunk.weights.in_both_snapshots()
        return Units(self.columns_of(chunk.rows), weights, sought, leaders)

    def leader(self, sought: str, gap: float, leaders_gaps: Floats) -> str:
        """The cause that does most to set a group apart, in the direction of its `gap`.

        `gap` is the group's mean of the `sought` cause less that of the other units, and
        `leaders_gaps` has the same for each of `possible_leaders`. If the mechanism or a part of it
        is sought, the leader is a part, if the run has any. Otherwise it is one of the causes that
        delta is divided among.
        """
        causes = self.schema.causes
        is_all_mechanism = causes.players == ("mechanism",)
        is_in_mechanism = is_all_mechanism or sought == "mechanism" or sought in causes.parts
        among = causes.parts if is_in_mechanism and causes.parts else causes.players
        if np.isnan(gap):  # the weights cancel, so there is no direction
            return sought
        pushes = dict(zip(self.possible_leaders, np.sign(gap) * leaders_gaps, strict=True))
        return max(among, key=pushes.__getitem__)


@dataclass(frozen=True)
class Candidate:
    """A rule that the sample confirmed."""

    sought: int  # its cause's position among those that are searched
    rule: Rule
    p_value: float


@dataclass(frozen=True)
class RulesMeter(Meter[list[GroupSums]]):
    """Sums over the units of each rule."""

    scope: SearchScope
    candidates: Sequence[Candidate]

    def in_any_rule(self, pair: Pair) -> Bools:
        columns = self.scope.columns_of(pair)
        return np.any([selects(candidate.rule, columns) for candidate in self.candidates], axis=0)

    def measure(self, chunk: Chunk) -> list[GroupSums]:
        return self.sums_over(self.scope.units_of(chunk))

    def sums_over(self, units: Units) -> list[GroupSums]:
        """The sums over those of these units that each rule selects."""
        sums = []
        for candidate in self.candidates:
            inside = units.take(selects(candidate.rule, units.columns))
            sums.append(GroupSums.of(inside, candidate.sought))
        return sums


@dataclass(frozen=True)
class HotspotsTally:
    """The sample that is searched, and the sums over all units that groups are held against."""

    sample: Units
    lots: pd.DataFrame  # each sampled unit's random number, which is the same on a cluster
    everyone: list[GroupSums]  # per sought cause


@dataclass(frozen=True)
class HotspotsMeter(Meter[HotspotsTally]):
    """Draws the sample as the chunks pass, and searches it at the end."""

    scope: SearchScope
    top: int
    seed: int

    def measure(self, chunk: Chunk) -> HotspotsTally:
        """Draw the chunk's share of the sample, and sum up all of its units."""
        units = self.scope.units_of(chunk)
        # The more columns there are, the fewer units fit into memory.
        sample_size = min(_SAMPLE, _SAMPLE_CELLS // max(1, units.columns.shape[1]))
        salt = (0, 1)  # keeps this draw independent of the others that use the seed
        lots = chances(chunk.rows.keys, self.seed, *salt)
        drawn = lots < sample_size / self.scope.schema.rows
        everyone = [GroupSums.of(units, sought) for sought in range(len(self.scope.sought))]
        return HotspotsTally(units.take(drawn), pd.DataFrame({"lot": lots[drawn]}), everyone)

    def finish(self, tally: HotspotsTally, results: StepResults) -> Hotspots:
        """Search the sample, measure each rule over all units, and write hotspots.csv."""
        # Sorting by lot shuffles the sample, in the same way however the units were chunked.
        sample = tally.sample.take(np.argsort(tally.lots["lot"].to_numpy()))
        candidates = self._search(sample)
        rules = RulesMeter(self.scope, candidates)
        is_everyone = len(sample.columns) == results.get(Counts).attributed
        if is_everyone or not candidates:
            groups = rules.sums_over(sample)
        else:  # the figures are to be over all units, so the rules' units are solved once more
            assert results.measure_again is not None
            groups = results.measure_again(rules, where=rules.in_any_rule)

        hotspots = [
            self._hotspot(candidate, group, tally.everyone[candidate.sought])
            for candidate, group in zip(candidates, groups, strict=True)
        ]
        hotspots.sort(key=lambda hotspot: -hotspot.explained)
        by_cause = {
            cause: tuple(hotspot for hotspot in hotspots if hotspot.cause == cause)
            for cause in self.scope.sought
        }
        rows = [asdict(hotspot) for of_cause in by_cause.values() for hotspot in of_cause]
        table = pd.DataFrame(rows, columns=list(_COLUMN_TYPES)).astype(_COLUMN_TYPES)
        results.add_table("hotspots", table)
        return Hotspots(by_cause)

    def _search(self, sample: Units) -> list[Candidate]:
        """The rules for each sought cause. The sample must be in a random order."""
        # One weight per unit: its share of each snapshot's absolute weight, added up.
        sizes = abs(sample.weights)
        shares = (sizes / sizes.sum(axis=1, keepdims=True)).sum(axis=0)
        searches = len(self.scope.sought)
        candidates = []
        for sought, values in enumerate(sample.sought):
            known = ~np.isnan(values)
            first_half = np.arange(known.sum()) % 2 == 0
            columns = take(sample.columns, known)
            rules = confirmed_rules(
                columns, shares[known], values[known], first_half, self.top, searches
            )
            candidates += [Candidate(sought, rule, p_value) for rule, p_value in rules]
        return candidates

    def _hotspot(self, candidate: Candidate, group: GroupSums, everyone: GroupSums) -> Hotspot:
        """A confirmed rule's figures: its group's against those of all the other units."""
        cause = self.scope.sought[candidate.sought]
        rest = everyone.average.without(group.average)
        mean, *leaders_means = group.average.means_within(everyone.average)
        rest_mean, *rest_leaders_means = rest.means_within(everyone.average)
        gap = mean - rest_mean
        leaders_gaps = np.subtract(leaders_means, rest_leaders_means)
        top_cause = self.scope.leader(cause, gap, leaders_gaps)
        query = " and ".join(condition.query() for condition in candidate.rule)
        words = " and ".join(condition.words() for condition in candidate.rule)
        fraction = group.units / everyone.units
        return Hotspot(
            cause=cause,
            rule=query,
            units=group.units,
            fraction=fraction,
            mean=mean,
            rest_mean=rest_mean,
            excess=group.units * gap,
            p_value=candidate.p_value,
            top_cause=top_cause,
            words=words,
        )
