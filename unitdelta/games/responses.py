"""How two models respond to each input: their marginal SHAP values against one reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.games.base import Models, Readable, frame_of, stacked
from unitdelta.games.players import Players
from unitdelta.games.populations import Population
from unitdelta.games.reference import ReferenceGame
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.mechanisms.levels import level_codes
from unitdelta.snapshots.pairing import Pair, take
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.game import Solution
from unitdelta.solvers.ordered import stages
from unitdelta.solvers.structured import solve_parts

_ROWS_PER_CALL = 2**16


class Response(NamedTuple):
    """One model at some rows."""

    values: Floats  # (margins, inputs, rows)
    base: Floats  # (margins, rows): the mean over the reference
    margins: Floats  # (margins, rows)

    @classmethod
    def of(cls, solutions: Sequence[Solution]) -> "Response":
        fields = zip(
            *((own.contributions[1:], own.start, own.end) for own in solutions), strict=True
        )
        return cls(*(own[0][None] if len(own) == 1 else np.array(own) for own in fields))


@dataclass(frozen=True)
class ByStructure:
    """Exact for the reference that it has: all rows, a sample of them, or the origin."""

    players: Players
    summands: Sequence[Readable]
    references: Sequence[Floats]
    weights: Floats | None = None

    def respond(self, rows: Any) -> list[Response]:
        (stage,) = stages(len(self.players), ())
        parts: dict[int, dict[int, Any]] = {}
        for own, reference in zip(self.summands, self.references, strict=True):
            part = replace(own.part(reference, own.encode(rows), self.weights), side=0)
            parts.setdefault(own.side, {}).setdefault(own.margin, []).append(part)
        return [
            Response.of([solve_parts(margins[margin], stage) for margin in sorted(margins)])
            for margins in parts.values()
        ]


@dataclass(frozen=True)
class ByCalling:
    """For black boxes: all coalitions if that is cheap, or else an order per reference row."""

    players: Players
    models: Sequence[GuardedModel]
    population: Population
    budget: int
    seed: int

    @property
    def enumerates(self) -> bool:
        return 2 ** (len(self.players) - 1) * len(self.population.weights) <= 8 * self.budget

    def respond(self, rows: pd.DataFrame) -> list[Response]:
        solve = self._enumerated if self.enumerates else self._in_orders
        return [Response.of([solve(model, rows)]) for model in self.models]

    def _enumerated(self, model: GuardedModel, rows: pd.DataFrame) -> Solution:
        game = ReferenceGame(self.players, Models((model, model), {}), self.population)
        values = game.black_box(Pair(rows[[]], rows[[]], rows, rows[[]]))
        return BlackBoxSolver(None).solve(values, stages(len(self.players), ())[0])

    def _in_orders(self, model: GuardedModel, rows: pd.DataFrame) -> Solution:
        """Both models meet the same orders, so most of the error cancels between them."""
        inputs, size = len(self.players) - 1, len(self.population.weights)
        repeats = max(1, self.budget // (inputs * size))
        ranks = np.argsort(np.random.default_rng(self.seed).random((size * repeats, inputs)))
        ranks = np.vstack([ranks, inputs - 1 - ranks])
        references = np.arange(len(ranks)) % size
        weights = self.population.weights[references] / (2 * repeats)
        both = stacked(self.population.rows, rows, model.mechanism.inputs)

        def column(own: Ints, present: Bools, name: str) -> Any:
            picks = np.where(present[:, self.players.owner[name] - 1], own, references)
            return both[name].take(picks.ravel())

        shares, (start, end) = np.zeros((inputs + 1, len(rows))), np.empty((2, len(rows)))
        step = max(1, _ROWS_PER_CALL // len(ranks))
        for first in range(0, len(rows), step):
            units = np.arange(first, min(first + step, len(rows)))
            before = np.tile(model.predict(self.population.rows)[references], (len(units), 1))
            start[units] = before @ weights
            for position in range(inputs):
                mixed = partial(column, size + units[:, None], ranks <= position)
                frame = frame_of(list(both), mixed, before.size)
                after = model.predict(frame).reshape(before.shape)
                shares[1:, units] += ((after - before) * weights @ (ranks == position)).T
                before = after
            end[units] = before @ weights
        return Solution(shares, start, end)


def at_zero(models: Models, sample: pd.DataFrame) -> list[Floats]:
    """Per summand, each term's value at 0, or its plain mean over a category's levels."""
    references: list[Floats] = []
    for model, owned in zip(models.distinct, models.structures, strict=True):
        for summand in owned.structure.summands:
            values = np.empty(len(summand.sources))
            for columns in set(summand.sources):
                choices = {name: _origins(model, sample[name]) for name in sorted(columns)}
                grid = list(product(*choices.values()))
                rows = take(sample, np.zeros(len(grid), dtype=int))
                for place, name in enumerate(choices):
                    rows[name] = pd.Series([own[place] for own in grid], dtype=sample[name].dtype)
                terms = [own == columns for own in summand.sources]
                values[terms] = model.attempt(summand.encode, rows)[terms].mean(axis=1)
                if not np.isfinite(values[terms]).all():
                    raise UnitdeltaError(
                        f"--origin zero needs each term's value at 0, "
                        f"and {listing(choices)} has none.",
                        "Use --origin average.",
                    )
            references.append(values)
    return references


def _origins(model: GuardedModel, column: pd.Series) -> list[Any]:
    name, design = str(column.name), getattr(model.mechanism, "design", None)
    known = {own.name: own.levels for own in design.factors} if design else model.mechanism.levels
    if is_labels(column):
        levels = pd.Series(column.cat.categories)
        usable = known.get(name) or model.accepts.get(name)
        return (levels if usable is None else levels[level_codes(levels, usable) >= 0]).tolist()
    flag = column.dtype.kind == "b"
    return list(known[name]) if name in known and not flag else [np.zeros(1, column.dtype)[0]]
