"""explain: compare each row with the background population. It pairs no units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from unitdelta.commands.base import Command
from unitdelta.commands.shared.concluding import conclude_one_step
from unitdelta.commands.shared.opening import open_two
from unitdelta.commands.shared.two_models import Setting, replayed, study_models
from unitdelta.engine.bootstrap import Replicate, ResampledBackground
from unitdelta.engine.plan import Plan
from unitdelta.findings.reference_used import Reference
from unitdelta.games.background import Background, warn_if_thin
from unitdelta.games.base import Models
from unitdelta.games.change_game import ChangeGame
from unitdelta.games.reference_game import ReferenceGame
from unitdelta.games.routes import choose_route, route_for_models
from unitdelta.games.routes.base import Problem, Route
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.records import Record
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Step


@dataclass(frozen=True)
class ReferenceContest:
    """Two models, set up to compare each row with the whole background, which is its past."""

    setting: Setting
    plan: Plan
    background: Background

    @classmethod
    def of(cls, setting: Setting, step: Step, models: Models, sample: Pair) -> "ReferenceContest":
        """Choose a route for the two models, draw the reference, and plan the step against it.

        `sample` holds some of the rows to explain, to try the models on.
        """
        players = setting.players
        route, models = _route(setting, models, sample)
        background = Background.of(
            setting.data,
            players,
            models,
            route,
            sample.fg,
            setting.target,
            setting.weight,
            setting.method,
            setting.notes,
        )
        warn_if_thin(background, sample.fg, players, setting.notes)
        description = background.description(
            setting.method.reference,
            players,
            with_values=setting.keeps_values,
            observed=setting.target is not None,
        )
        plan = Plan(
            step,
            background.game(setting.data, players, models),
            route,
            setting.target,
            reference=Reference(**description),
            population_target=background.mean_target,
        )
        return cls(setting, plan, background)

    @property
    def resolved(self) -> Record:
        """The options that were filled in. Only some kinds of reference have a bandwidth."""
        return {
            "reference_size": self.background.rows,
            "bandwidth": getattr(self.background.population, "bandwidth", None),
        }

    def replicate(self, plan: Plan, fits: Sequence[Mechanism], resample: Resample) -> Replicate:
        """The plan with the two models in `fits`, which were fitted to `resample`, in two versions.

        The first keeps the background rows as they are, and gives each row's own interval. The
        second resamples the background too, and gives the summary's intervals.
        """
        game = plan.game
        assert isinstance(game, ReferenceGame)
        models = game.models.refitted(fits, game.players)

        def against_background(drawn_by: Resample | None) -> Plan:
            refitted = self.background.game(self.setting.data, game.players, models, drawn_by)
            return replayed(plan, refitted, fits, self.setting, drawn_by)

        fixed = against_background(None)
        return Replicate(fixed, ResampledBackground(against_background(resample), resample))


def _route(setting: Setting, models: Models, sample: Pair) -> tuple[Route, Models]:
    """Choose the route. The models come back with their structures read, if it needs those.

    The marginal reference fills in unknown inputs from the same background rows throughout. The
    others choose the rows by the inputs that are known (the coalition), which rules out the routes
    that read a model's structure.
    """
    method = setting.method
    if method.reference != "marginal":
        why = f"the {method.reference} reference differs per coalition"
        return choose_route(Problem(method, why)), models
    frames = ChangeGame(setting.players, models).frames(sample)
    return route_for_models(method, models, setting.players, frames, setting.notes)


COMMAND = Command(
    open=open_two,
    study=partial(study_models, ReferenceContest.of),
    conclude=conclude_one_step,
)
