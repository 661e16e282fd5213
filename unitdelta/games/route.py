"""Choose how a game is solved, and record why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.games.base import Models, OwnedStructure
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.snapshots.pairing import Pair, take
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.game import Solution, StageSolver
from unitdelta.solvers.heads import IDENTITY
from unitdelta.solvers.ordered import solve_in_order
from unitdelta.solvers.structured import solve_parts

if TYPE_CHECKING:
    from unitdelta.solvers.headed import HeadSolver


@dataclass(frozen=True)
class SolverChoice:
    """Which solver a game gets, and why."""

    method: str
    solver: str  # additive, tree or exact; the record says sampled if any unit was
    why: str
    sampler: "BlackBoxSolver | HeadSolver | None" = None  # a solver with a budget
    by_paths: bool = False  # a causal graph of linear nodes

    @property
    def black_box(self) -> BlackBoxSolver | None:
        return (
            self.sampler if isinstance(self.sampler, BlackBoxSolver) and not self.by_paths else None
        )

    @property
    def can_sample(self) -> bool:
        return self.sampler is not None and self.sampler.budget is not None

    @property
    def exact_inputs(self) -> int:
        return getattr(self.sampler, "exact_inputs", 0)

    def solve(self, game: Any, pair: Pair) -> Solution:
        solve: StageSolver
        if self.by_paths:
            solve = game.paths(pair).solve
        elif isinstance(self.sampler, BlackBoxSolver):
            solve = partial(self.sampler.solve, game.black_box(pair))
        elif self.sampler is not None:
            solver = replace(self.sampler, heads=game.models.heads)  # a replicate has its own
            solve = partial(solver.solve, game.parts(pair), pair.keys)
        else:
            solve = partial(solve_parts, game.parts(pair))
        return solve_in_order(solve, len(game.players), game.players.order)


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
    models_read, why = read_models(models, players, samples, notes)
    if not models_read.structures:
        return black_box_route(method, why), models
    if models_read.heads:
        from unitdelta.solvers.headed import HeadSolver

        why = "a link or calibrator follows the margins"
        if method.method in ("coarse", "linear") or method.solver == "tree":
            return black_box_route(method, why), models
        return SolverChoice(
            "fine", "exact", why, HeadSolver(models_read.heads, method.budget, method.seed)
        ), models_read
    if all(owned.additive for owned in models_read.structures):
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


def read_models(
    models: Models, players: Players, samples: Sequence[pd.DataFrame], notes: Notes
) -> tuple[Models, str]:
    """With their checked structures, or else as they were, with the reason."""
    try:
        read = models.read(players)
        for model, owned in zip(models.distinct, read.structures, strict=True):
            _verify(owned, model, samples, len(players))
    except Opaque as reason:
        return models, f"the model {reason}"
    except Exception as error:  # an unforeseen kind of model still has its own predict
        why = f"a model could not be read exactly ({describe(error)})"
        notes.warn(f"A{why[1:]}, so it is treated as a black box.")
        return models, why
    return read, ""


def _verify(
    owned: OwnedStructure, model: GuardedModel, samples: Sequence[pd.DataFrame], players: int
) -> None:
    """The margins and the head together, against the model's own predictions."""
    summands, head = owned.structure.summands, owned.structure.head or IDENTITY
    precision = max(summand.precision or 0 for summand in summands)
    for sample in samples if precision else ():
        expected = model.score(sample)
        rows = ~np.isnan(expected)
        if not rows.any():
            continue
        margins = np.zeros((1 + max(summand.margin for summand in summands), rows.sum()))
        for summand, divider in zip(summands, owned.dividers, strict=True):
            features = model.attempt(summand.encode, take(sample, rows))
            margins[summand.margin] += divider.divide(features, features, 0, players).end
        _check_sources(owned, model, take(sample, rows))
        outputs, allowed = head(margins), precision * max(abs(expected[rows]).max(), 1e-2)
        if owned.structure.head:  # a steep head magnifies the margins' rounding
            nudges = np.eye(len(margins))[..., None] * precision * abs(margins).max()
            allowed += sum(abs(head(margins + own) - head(margins - own)) for own in nudges)
        gaps = abs(outputs - expected[rows])
        if not (gaps <= allowed).all():
            name = model.mechanism.name
            raise ValueError(f"the structure and predictions of {name} differ by {gaps.max():.3g}")


def _check_sources(owned: OwnedStructure, model: GuardedModel, rows: pd.DataFrame) -> None:
    """With every other input taken from another row, each feature has to follow its own."""
    rows, moved = rows[:200], set(model.mechanism.inputs[::2])
    others = take(rows, np.roll(np.arange(len(rows)), 1))
    mixed = pd.DataFrame(
        {name: (others if name in moved else rows)[name] for name in model.mechanism.inputs}
    )
    for summand in owned.structure.summands[:1]:
        plain, found = (model.attempt(summand.encode, own) for own in (rows, mixed))
        for columns, before, after in zip(summand.sources, plain, found, strict=True):
            expected = (
                before
                if columns.isdisjoint(moved)
                else np.roll(before, 1)
                if columns <= moved
                else after
            )
            if not np.allclose(
                after, expected, 1e-5, 1e-6 * np.nanmax(abs(before), initial=0), True
            ):
                raise ValueError(
                    f"a feature of {model.mechanism.name} depends on other inputs than it seems to"
                )
