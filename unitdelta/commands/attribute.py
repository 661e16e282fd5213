"""attribute: the same units, from one snapshot to the next. The other commands vary this one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import BG, Game, Models, held_columns
from unitdelta.games.change import ChangeGame
from unitdelta.games.players import Players
from unitdelta.games.routes import route_for_models
from unitdelta.games.structures import read_models
from unitdelta.mechanisms.expression import parse_definition
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.fitting.stability import mechanism_p_value
from unitdelta.mechanisms.lineup import Lineup, line_up
from unitdelta.mechanisms.roles import Roles, assign_roles
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.run import Record
from unitdelta.results.store import Store
from unitdelta.snapshots.derived import derive
from unitdelta.snapshots.formats import open_sources
from unitdelta.snapshots.pairing import Pair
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

    @property
    def compares_models(self) -> bool:
        return self.paired and self.one_file and self.options.mechanism.bg_model is not None

    def __post_init__(self) -> None:
        if self.compares_models and self.options.method.method != "coarse":
            self.options = replace(self.options, method=replace(self.options.method, detail=True))

    def open(self) -> list[Source]:
        definitions = list(map(parse_definition, self.options.data.define))
        return derive(self._files(), definitions, self.options.data, self.notes)

    def _files(self) -> list[Source]:
        if self.one_file and self.paired and not self.compares_models:
            raise UnitdeltaError(
                f"{self.options.command} needs two snapshots.",
                "Give two files, or one long file with --time, --bg-time and --fg-time."
                + " To compare two models on one file, give --bg-model and --fg-model."
                * (self.options.command == "attribute"),
            )
        given = [item for item in self.arguments[:2] if item is not None]
        sources = open_sources(given, ["bg", "fg"], self.options.data)
        if self.options.data.time:
            return two_periods(sources, self.options.data, self.notes)
        return [sources[0], replace(sources[0], label="fg")] if self.one_file else sources

    def roles(self, sources: Sequence[Source]) -> Roles:
        return assign_roles(self.options, sources, self.paired, self.one_file, self.notes)

    def steps(self, sources: Sequence[Source]) -> list[Step]:
        return [Step()]

    def line_up(self, roles: Roles, data: Partitions) -> Any:
        return line_up(self.options, roles, data, self.one_file, self.notes)

    def plans(self, roles: Roles, lineup: Any, data: Partitions, seen: Survey) -> list[Plan]:
        method, notes, plans = self.options.method, self.notes, []
        players, viewed = self._players(roles, lineup, data, list(seen.units))
        for step in seen.units:
            sample, mechanisms = (
                seen.sample(step),
                [lineup.mechanisms[n] for n in (step.bg, step.fg)],
            )
            models = Models.examined(mechanisms, data, step, sample, notes)
            frames, own = ChangeGame(players, models).frames(sample), []
            for pair in (
                *(models.against(noise, frames[BG], notes) for noise in lineup.noise),
                models,
            ):
                plan = self.play(
                    step, players, pair, lineup.observed, roles.request.weight, data, sample
                )
                if method.detail:
                    from unitdelta.games.detail import Detail
                    from unitdelta.games.reference_rows import ReferenceRows

                    rows = ReferenceRows(plan.game, step, sample, plan.weight, self.compares_models)
                    read = read_models(replace(pair, held={}), viewed, frames, notes)[0]
                    plan = replace(plan, detail=Detail.of(rows, viewed, read, data, method))
                own.append(plan)
            plans.append(replace(own[-1], noise=own[:-1]))
        return plans

    def _players(
        self, roles: Roles, lineup: Lineup, data: Partitions, steps: Sequence[Step]
    ) -> tuple[Players, Players]:
        """The game's players, and the same with the new and retired features among them."""
        playing: set[str] = set()
        read: set[str] = set()
        for step in steps:
            frames = data.frames[step.bg], data.frames[step.fg]
            mechanisms = lineup.mechanisms[step.bg], lineup.mechanisms[step.fg]
            # A row with no past plays every --input, though marginally it may be idle.
            idle = set() if self.paired else set(frames[0]) & set(frames[1])
            read |= (own := idle.union(*(mechanism.inputs for mechanism in mechanisms)))
            playing |= own - set(held_columns(mechanisms, frames))
        columns, method = (
            {name for source in data.sources for name in source.header},
            self.options.method,
        )
        inputs = roles.request.inputs
        return (
            Players.of_inputs([name for name in inputs if name in playing], columns, method),
            Players.of_inputs([n for n in inputs if n in read], columns, replace(method, order=())),
        )

    def play(
        self,
        step: Step,
        players: Players,
        models: Models,
        target: Any,
        weight: Any,
        data: Partitions,
        sample: Pair,
    ) -> Plan:
        """The game and its route."""
        frames = ChangeGame(players, models).frames(sample)
        route, models = route_for_models(self.options.method, models, players, frames, self.notes)
        return Plan(step, ChangeGame(players, models), route, target, weight=weight)

    def refit(
        self, lineup: Any, plans: Sequence[Plan], data: Partitions, resample: Resample
    ) -> list[Replicate]:
        fitted, replicates = lineup.refitted(data, resample), []
        for plan in plans:
            game, own = plan.game, [fitted[plan.step.bg], fitted[plan.step.fg]]
            assert isinstance(game, ChangeGame)
            game = replace(game, models=game.models.refitted(own, game.players))
            replicates.append(Replicate(self._replayed(plan, game, own, data, None)))
        return replicates

    def _replayed(
        self, plan: Plan, game: Game, fitted: Any, data: Partitions, resample: Resample | None
    ) -> Plan:
        detail = plan.detail and plan.detail.refitted(fitted, data, self.options.method, resample)
        return replace(plan, game=game, detail=detail)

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
        return steps[0] | {"same_rows": self.compares_models}

    def resolved(self, roles: Roles, lineup: Any, data: Partitions) -> Record:
        """The options that defaults filled in."""
        return {
            "target": roles.target,
            "input": [n for n in roles.request.inputs if any(n in frame for frame in data.frames)],
            "fit": lineup.fitter and (self.options.mechanism.fit or "ols"),
        }
