"""How two models respond to each input: their marginal SHAP values against one reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.games.base import Models
from unitdelta.games.coalition_frames import ColumnValues, build_frame, stacked
from unitdelta.games.feature_owners import OwnedSummand
from unitdelta.games.players import Players
from unitdelta.games.populations import Population
from unitdelta.games.reference_game import ReferenceGame
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.snapshots.pairing import Pair
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.game import MECHANISM, Solution, Stage
from unitdelta.solvers.ordered import stages
from unitdelta.solvers.structured import BG_MODEL, FG_MODEL, ONLY_MODEL, Addend, solve_addends

_FIRST_INPUT = MECHANISM + 1  # among the players
_ROWS_PER_CALL = 2**16
_BUDGETS_FOR_EXACTNESS = 8  # enumerating may take this many times --budget


class Response(NamedTuple):
    """How one model's margins at some rows come about.

    A margin is a raw score, before any link or calibrator. Most models have one, and a black box's
    is its output.
    """

    shap_values: Floats  # (margins, inputs, rows)
    base: Floats  # (margins, rows): the mean over the reference
    margins: Floats  # (margins, rows): the base plus the SHAP values

    @classmethod
    def of(cls, solutions: Sequence[Solution]) -> "Response":
        """From a solution per margin."""
        shap_values = _stack([solution.contributions[_FIRST_INPUT:] for solution in solutions])
        base = _stack([solution.start for solution in solutions])
        margins = _stack([solution.end for solution in solutions])
        return cls(shap_values, base, margins)

    def widened(self, margin_count: int) -> "Response":
        """The same response, with its margins repeated until there are `margin_count` of them."""
        copies = margin_count // len(self.margins)
        return Response(*(np.concatenate([array] * copies) for array in self))


def _stack(arrays: Sequence[Floats]) -> Floats:
    """Join the arrays along a new first axis. A single one is not copied."""
    if len(arrays) == 1:
        return arrays[0][None]
    return np.array(arrays)


def _all_at_once(players: Players) -> Stage:
    """The stage in which all players share by Shapley value, whatever --order says."""
    (stage,) = stages(len(players), ())
    return stage


@dataclass(frozen=True)
class StructureResponder:
    """Gets the responses from the models' structures.

    They are exact for the reference that it has: all rows, a sample of them, or the origin.
    """

    players: Players
    summands: Sequence[OwnedSummand]  # of both models
    references: Sequence[Floats]  # per summand: its summary of the reference, or the features
    weights: Floats | None = None  # of the reference rows, where those are given as features

    def respond(self, rows: pd.DataFrame) -> list[Response]:
        """The background model's response at these rows, and the foreground model's."""
        return [self._response(BG_MODEL, rows), self._response(FG_MODEL, rows)]

    def _response(self, model: int, rows: pd.DataFrame) -> Response:
        """The response of one model, BG_MODEL or FG_MODEL, at these rows.

        Each of its margins is solved as a game of its own, in which only the inputs move.
        """
        addends_by_margin: dict[int, list[Addend]] = {}
        for summand, reference in zip(self.summands, self.references, strict=True):
            if summand.model == model:
                # As the only model, it counts whichever side the mechanism is on.
                alone = summand._replace(model=ONLY_MODEL)
                addend = alone.addend(reference, summand.encode(rows), self.weights)
                addends_by_margin.setdefault(summand.margin, []).append(addend)

        stage = _all_at_once(self.players)
        margins = sorted(addends_by_margin)
        return Response.of([solve_addends(addends_by_margin[margin], stage) for margin in margins])


class _Orders(NamedTuple):
    """Orders in which the inputs switch from a reference row to the explained one."""

    turns: Ints  # (orders, inputs): when each input switches, from 0
    references: Ints  # (orders,): the reference row that each starts from
    weights: Floats  # (orders,): they sum to 1


@dataclass(frozen=True)
class CallingResponder:
    """Gets the responses of black boxes, by calling them on mixes of a row and the reference.

    It values all coalitions if that is cheap, and otherwise follows some orders per reference row.
    """

    players: Players
    models: Sequence[GuardedModel]
    population: Population
    budget: int
    seed: int

    @property
    def enumerates(self) -> bool:
        """Whether all coalitions are valued, which is exact for this population."""
        evaluations = 2**self._input_count * len(self.population.weights)
        return evaluations <= _BUDGETS_FOR_EXACTNESS * self.budget

    @property
    def _input_count(self) -> int:
        return len(self.players) - 1

    def respond(self, rows: pd.DataFrame) -> list[Response]:
        """The background model's response at these rows, and the foreground model's."""
        solve = self._enumerated if self.enumerates else self._in_orders
        return [Response.of([solve(model, rows)]) for model in self.models]

    def _enumerated(self, model: GuardedModel, rows: pd.DataFrame) -> Solution:
        """One model's exact SHAP values, as explain would give them for these rows."""
        unchanged = Models((model, model), held={})
        game = ReferenceGame(self.players, unchanged, self.population)
        # The rows go in as the foreground, and need no ids, background or segments.
        no_columns = rows[[]]
        without_past = Pair(ids=no_columns, bg=no_columns, fg=rows, segments=no_columns)
        solver = BlackBoxSolver(None)  # without a budget, it enumerates
        return solver.solve(game.black_box(without_past), _all_at_once(self.players))

    def _in_orders(self, model: GuardedModel, rows: pd.DataFrame) -> Solution:
        """One model's SHAP values, as what each input adds on average in some random orders.

        Each order starts at a reference row. At each turn, one more input switches to the explained
        row's value, and is credited with the change in the output.
        """
        orders = self._orders()
        references_then_rows = stacked(self.population.rows, rows, model.mechanism.inputs)
        contributions = np.zeros((len(self.players), len(rows)))
        start = np.empty(len(rows))
        end = np.empty(len(rows))

        block_size = max(1, _ROWS_PER_CALL // len(orders.turns))
        for first in range(0, len(rows), block_size):
            units = np.arange(first, min(first + block_size, len(rows)))
            # `before` and `after` are the outputs around a turn, as (units, orders).
            at_references = model.predict(self.population.rows)[orders.references]
            before = np.tile(at_references, (len(units), 1))
            start[units] = before @ orders.weights
            for turn in range(self._input_count):
                switched = orders.turns <= turn  # (orders, inputs)
                mixed = partial(self._mixed_column, references_then_rows, units, orders, switched)
                frame = build_frame(list(references_then_rows), mixed, before.size)
                after = model.predict(frame).reshape(before.shape)
                steps = (after - before) * orders.weights
                # (units, inputs): each order's step goes to the input whose turn it is.
                steps_by_input = steps @ (orders.turns == turn)
                contributions[_FIRST_INPUT:, units] += steps_by_input.T
                before = after
            end[units] = before @ orders.weights
        return Solution(contributions, start, end)

    def _orders(self) -> _Orders:
        """As many random orders as the budget allows, and each one's reverse.

        Both models meet the same orders, so most of the error cancels between them.
        """
        reference_count = len(self.population.weights)
        repeats = max(1, self.budget // (self._input_count * reference_count))
        rng = np.random.default_rng(self.seed)
        # Each row is a random permutation, which gives every input its turn.
        forward = np.argsort(rng.random((reference_count * repeats, self._input_count)))
        backward = self._input_count - 1 - forward
        turns = np.vstack([forward, backward])
        references = np.arange(len(turns)) % reference_count
        weights = self.population.weights[references] / (2 * repeats)
        return _Orders(turns, references, weights)

    def _mixed_column(
        self,
        references_then_rows: Mapping[str, ColumnValues],
        units: Ints,
        orders: _Orders,
        switched: Bools,
        name: str,
    ) -> ColumnValues:
        """The input `name` for each unit and order, as a flat (units × orders) column.

        It has the unit's value where `switched` (orders, inputs) marks the input, and otherwise
        that of the order's reference row. `references_then_rows` has each input's values in the
        reference rows, followed by those in the rows that `units` index.
        """
        input_number = self.players.owner[name] - _FIRST_INPUT
        unit_positions = len(self.population.weights) + units[:, None]
        positions = np.where(switched[:, input_number], unit_positions, orders.references)
        return references_then_rows[name].take(positions.ravel())


Responder: TypeAlias = StructureResponder | CallingResponder
