"""Choose how a game is solved, and record why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.games.base import Game, Models, OwnedStructure
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.snapshots.pairing import Pair, take
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.game import Solution
from unitdelta.solvers.ordered import solve_in_order
from unitdelta.solvers.structured import solve_parts


@dataclass(frozen=True)
class SolverChoice:
    """Which solver a game gets, and why."""

    method: str
    solver: str  # additive, tree or exact; the record says sampled if any unit was
    why: str
    black_box: BlackBoxSolver | None = None

    @property
    def can_sample(self) -> bool:
        return self.black_box is not None and self.black_box.budget is not None

    def solve(self, game: Game, pair: Pair) -> Solution:
        players, solver = game.players, self.black_box
        if solver is None:
            parts = game.parts(pair)
            return solve_in_order(
                lambda stage: solve_parts(parts, stage), len(players), players.order
            )
        values = game.black_box(pair)
        return solve_in_order(
            lambda stage: solver.solve(values, stage), len(players), players.order
        )


def black_box_route(method: MethodOptions, why: str) -> SolverChoice:
    if method.method == "linear" or method.solver == "tree":
        wanted = "--method linear" if method.method == "linear" else "--solver tree"
        raise UnitdeltaError(f"{wanted} does not apply: {why}.", f"Drop {wanted}.")
    if method.method == "coarse":
        return SolverChoice("coarse", "exact", "all inputs are one cause", BlackBoxSolver(None))
    budget = None if method.solver == "exact" else method.budget
    return SolverChoice("fine", "exact", why, BlackBoxSolver(budget, method.seed))


def choose_route(
    method: MethodOptions,
    models: Models,
    players: Players,
    samples: Sequence[pd.DataFrame],
    notes: Notes,
) -> tuple[SolverChoice, Models]:
    """The cheapest exact route. Each of `samples` has every column that the models read."""
    if method.solver in ("exact", "sampled"):
        return black_box_route(method, f"--solver {method.solver} was given"), models
    structures = []
    for model in models.distinct:
        name = model.mechanism.name
        try:
            structures.append(OwnedStructure.of(model.mechanism, players, models.held))
            _verify(structures[-1], model, samples, len(players))
        except Opaque as reason:
            return black_box_route(method, f"the model {name} {reason}"), models
        except Exception as error:  # an unforeseen kind of model still has its own predict
            why = f"the model {name} could not be read exactly ({describe(error)})"
            notes.warn(f"T{why[1:]}, so it is treated as a black box.")
            return black_box_route(method, why), models
    models_read = replace(models, structures=tuple(structures))
    if all(owned.additive for owned in structures):
        if method.solver == "tree":
            raise UnitdeltaError("--solver tree does not apply: no model has trees.", "Drop it.")
        name = "linear" if method.method == "auto" else method.method
        return SolverChoice(name, "additive", "the models are additive"), models_read
    if method.method == "linear":
        return black_box_route(method, "a tree ensemble is not additive"), models
    name = "coarse" if method.method == "coarse" else "fine"
    return SolverChoice(
        name, "tree", "the trees were read and match the models' predictions"
    ), models_read


def _verify(
    owned: OwnedStructure, model: GuardedModel, samples: Sequence[pd.DataFrame], players: int
) -> None:
    precision = owned.structure.precision
    if precision is None:
        return
    for sample in samples:
        expected = model.score(sample)
        rows = ~np.isnan(expected)
        if rows.any():
            features = model.attempt(owned.structure.encode, take(sample, rows))
            outputs = owned.divider.divide(features, features, 0, players).end
            gap = abs(outputs - expected[rows]).max()
            if not gap <= precision * max(abs(expected[rows]).max(), 1e-2):
                raise ValueError(f"its structure and its predictions differ by {gap:.3g}")
