"""explain: compare each row with the background population."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from unitdelta.commands.attribute import Attribute
from unitdelta.games.background import Background, warn_if_thin
from unitdelta.games.base import Models
from unitdelta.games.change import ChangeGame
from unitdelta.games.reference import ReferenceGame
from unitdelta.games.route import black_box_route, choose_route
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.roles import Roles
from unitdelta.results.run import Record
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.survey import Survey
from unitdelta.solving.bootstrap import Replicate
from unitdelta.solving.plan import Plan


class Explain(Attribute):
    """Pairs nobody: a row's past is the whole background."""

    paired = False
    background: Background

    def plans(self, roles: Roles, lineup: Any, data: Partitions, seen: Survey) -> list[Plan]:
        method, notes, (step,) = self.options.method, self.notes, seen.units
        players, sample = self.players(roles, lineup, data, [step]), seen.sample(step)
        models = Models.examined(lineup.mechanisms, data, step, sample, notes)
        if method.reference == "marginal":
            frames = ChangeGame(players, models).frames(sample)
            route, models = choose_route(method, models, players, frames, notes)
        else:
            route = black_box_route(
                method, f"the {method.reference} reference differs per coalition"
            )
        self.background = background = Background.of(
            data, players, models, route, sample.fg, lineup.observed, method, notes
        )
        warn_if_thin(background, sample.fg, players, notes)
        outputs, targets = background.census.outputs, background.census.targets
        reference = background.description(self.options, players) | {
            "mean": outputs[0] / outputs[1]
        }
        record = {"reference": reference, "exact": background.whole}
        game = background.game(data, players, models)
        return [Plan(step, game, route, lineup.observed, targets[0] / targets[1], record)]

    def refit(
        self, lineup: Any, plans: Sequence[Plan], data: Partitions, resample: Resample
    ) -> list[Replicate]:
        (plan,), game = plans, plans[0].game
        assert isinstance(game, ReferenceGame)
        models = game.models.refitted(lineup.refitted(data, resample), game.players)
        fixed, drawn = (
            replace(plan, game=self.background.game(data, game.players, models, own))
            for own in (None, resample)
        )
        return [Replicate(fixed, (drawn, resample))]

    def resolved(self, roles: Roles, lineup: Any, data: Partitions) -> Record:
        return super().resolved(roles, lineup, data) | {
            "reference_size": self.background.rows,
            "bandwidth": getattr(self.background.population, "bandwidth", None),
        }
