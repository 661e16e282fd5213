"""explain: compare each row with the background population."""

from collections.abc import Sequence
from typing import Any

from unitdelta.commands.attribute import Attribute
from unitdelta.games.background import Background, warn_if_thin
from unitdelta.games.base import Models
from unitdelta.games.change import ChangeGame
from unitdelta.games.players import Players
from unitdelta.games.reference import ReferenceGame
from unitdelta.games.routes import choose_route, route_for_models
from unitdelta.games.routes.base import Problem
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.roles import Roles
from unitdelta.results.run import Record
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.solving.bootstrap import Replicate
from unitdelta.solving.plan import Plan


class Explain(Attribute):
    """Pairs nobody: a row's past is the whole background."""

    paired = False
    background: Background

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
        method, notes = self.options.method, self.notes
        if method.reference == "marginal":
            frames = ChangeGame(players, models).frames(sample)
            route, models = route_for_models(method, models, players, frames, notes)
        else:
            why = f"the {method.reference} reference differs per coalition"
            route = choose_route(Problem(method, why))
        # The noise models come first, so this ends as the background of the run's own two.
        self.background = background = Background.of(
            data, players, models, route, sample.fg, target, weight, method, notes
        )
        warn_if_thin(background, sample.fg, players, notes)
        record = {
            "reference": background.description(self.options, players, target is not None),
            "exact": background.whole,
        }
        *_, size, total = background.census.usable_targets
        game = background.game(data, players, models)
        return Plan(step, game, route, target, total / size, record, weight=weight)

    def refit(
        self, lineup: Any, plans: Sequence[Plan], data: Partitions, resample: Resample
    ) -> list[Replicate]:
        (plan,), game, fitted = plans, plans[0].game, lineup.refitted(data, resample)
        assert isinstance(game, ReferenceGame)
        models = game.models.refitted(fitted, game.players)
        fixed, drawn = (
            self._replayed(
                plan, self.background.game(data, game.players, models, own), fitted, data, own
            )
            for own in (None, resample)
        )
        return [Replicate(fixed, (drawn, resample))]

    def resolved(self, roles: Roles, lineup: Any, data: Partitions) -> Record:
        return super().resolved(roles, lineup, data) | {
            "reference_size": self.background.rows,
            "bandwidth": getattr(self.background.population, "bandwidth", None),
        }
