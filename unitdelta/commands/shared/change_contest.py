"""The contest of attribute and series: each unit against its own past."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unitdelta.commands.shared.two_models import Setting, replayed
from unitdelta.engine.bootstrap import Replicate
from unitdelta.engine.plan import Plan
from unitdelta.games.base import Models
from unitdelta.games.change_game import ChangeGame
from unitdelta.games.routes import route_for_models
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.records import Record
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Step


@dataclass(frozen=True)
class ChangeContest:
    """Two models, set up to compare each unit with its own row in the background."""

    setting: Setting
    plan: Plan

    @classmethod
    def of(cls, setting: Setting, step: Step, models: Models, sample: Pair) -> "ChangeContest":
        """Plan the step on the cheapest route. `sample` holds rows to try the models on."""
        players = setting.players
        frames = ChangeGame(players, models).frames(sample)
        route, models = route_for_models(setting.method, models, players, frames, setting.notes)
        game = ChangeGame(players, models)
        return cls(setting, Plan(step, game, route, setting.target, setting.outcome))

    @property
    def resolved(self) -> Record:
        """The options that were filled in: none, since there is no reference to choose."""
        return {}

    def replicate(self, plan: Plan, fits: Sequence[Mechanism], resample: Resample) -> Replicate:
        """The plan with the refitted models. The units themselves are not resampled."""
        game = plan.game
        assert isinstance(game, ChangeGame)
        refitted = replace(game, models=game.models.refitted(fits, game.players))
        return Replicate(replayed(plan, refitted, fits, self.setting, resample=None))
