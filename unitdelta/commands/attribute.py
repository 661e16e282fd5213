"""attribute: the same units, from one snapshot to the next. The other commands vary this one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import Models, held_columns
from unitdelta.games.change import ChangeGame
from unitdelta.games.players import Players
from unitdelta.games.route import choose_route
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.fitting.stability import mechanism_p_value
from unitdelta.mechanisms.lineup import Lineup, line_up
from unitdelta.mechanisms.roles import Roles, assign_roles
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.run import Record
from unitdelta.results.store import Store
from unitdelta.snapshots.formats import open_sources
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.snapshots.periods import two_periods
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.survey import Survey
from unitdelta.solving.bootstrap import Replicate
from unitdelta.solving.plan import Plan


@dataclass
class Attribute:
    """Its methods are in the order in which the pipeline calls them."""

    options: Options
    arguments: Sequence[Any]
    notes: Notes
    paired = True

    @property
    def one_file(self) -> bool:
        return self.arguments[1] is None and not self.options.data.time

    def open(self) -> list[Source]:
        if self.one_file and self.paired:
            raise UnitdeltaError(
                f"{self.options.command} needs two snapshots.",
                "Give two files, or one long file with --time, --bg-time and --fg-time.",
            )
        given = [item for item in self.arguments[:2] if item is not None]
        sources = open_sources(given, ["bg", "fg"], self.options.data)
        if self.options.data.time:
            return two_periods(sources, self.options.data, self.notes)
        return [sources[0], replace(sources[0], label="fg")] if self.one_file else sources

    def roles(self, sources: Sequence[Source]) -> Roles:
        return assign_roles(self.options, sources, self.paired, self.notes)

    def steps(self, sources: Sequence[Source]) -> list[Step]:
        return [Step()]

    def line_up(self, roles: Roles, data: Partitions) -> Any:
        return line_up(self.options, roles, data, self.one_file, self.notes)

    def plans(self, roles: Roles, lineup: Any, data: Partitions, seen: Survey) -> list[Plan]:
        players, plans = self.players(roles, lineup, data, list(seen.units)), []
        for step in seen.units:
            sample, mechanisms = (
                seen.sample(step),
                [lineup.mechanisms[n] for n in (step.bg, step.fg)],
            )
            models = Models.examined(mechanisms, data, step, sample, self.notes)
            frames = ChangeGame(players, models).frames(sample)
            route, models = choose_route(self.options.method, models, players, frames, self.notes)
            plans.append(Plan(step, ChangeGame(players, models), route, lineup.observed))
        return plans

    def players(
        self, roles: Roles, lineup: Lineup, data: Partitions, steps: Sequence[Step]
    ) -> Players:
        playing: set[str] = set()
        for step in steps:
            frames = data.frames[step.bg], data.frames[step.fg]
            mechanisms = lineup.mechanisms[step.bg], lineup.mechanisms[step.fg]
            # A row with no past plays every --input, though marginally it may be idle.
            idle = set() if self.paired else set(frames[0]) & set(frames[1])
            playing |= idle.union(*(m.inputs for m in mechanisms)) - set(
                held_columns(mechanisms, frames)
            )
        columns = {name for source in data.sources for name in source.header}
        inputs = [name for name in roles.request.inputs if name in playing]
        return Players.of_inputs(inputs, columns, self.options.method)

    def refit(
        self, lineup: Any, plans: Sequence[Plan], data: Partitions, resample: Resample
    ) -> list[Replicate]:
        fitted, replicates = lineup.refitted(data, resample), []
        for plan in plans:
            game, step = plan.game, plan.step
            assert isinstance(game, ChangeGame)
            models = game.models.refitted([fitted[step.bg], fitted[step.fg]], game.players)
            replicates.append(Replicate(replace(plan, game=replace(game, models=models))))
        return replicates

    def tests_mechanism(self, lineup: Any) -> bool:
        return isinstance(lineup.fitter, LinearFitter)

    def p_value(self, lineup: Lineup, data: Partitions, step: Step) -> float:
        """Of two fits being one."""
        assert isinstance(lineup.fitter, LinearFitter)
        if lineup.mechanisms[step.bg] is lineup.mechanisms[step.fg]:
            return 1.0
        trainings = [lineup.trainings[step.bg], lineup.trainings[step.fg]]
        return mechanism_p_value(lineup.fitter, data, trainings, self.options.method.seed)

    def conclude(self, steps: list[Record], store: Store) -> Record:
        return steps[0]

    def resolved(self, roles: Roles, lineup: Any, data: Partitions) -> Record:
        """The options that defaults filled in."""
        return {
            "target": roles.target,
            "input": [n for n in roles.request.inputs if any(n in frame for frame in data.frames)],
            "fit": lineup.fitter and (self.options.mechanism.fit or "ols"),
        }
