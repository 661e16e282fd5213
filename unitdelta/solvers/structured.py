"""Solve games whose models are known inside: sums of terms, forests, or one of each.

Shapley values are linear in the game. So the game splits into one game per summand of each model,
which is worth that summand's output while the mechanism is on its model's side and 0 otherwise.
Each of those is solved exactly by its own `Divider`, and the solutions are added up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.game import MECHANISM, Solution, Stage
from unitdelta.solvers.polynomials import Terms

# Owners of the features that belong to no player, because only one snapshot has them.
HELD_AT_BG = -1
HELD_AT_FG = -2

# A model's side. It is also the sign with which the mechanism's switch counts the model's output.
BG_MODEL = -1
FG_MODEL = 1
ONLY_MODEL = 0  # the mechanism does not move

_CELLS_PER_BLOCK = 2**19


class Divider(Protocol):
    """A summand of a model as plain arrays, with an exact rule for dividing its change."""

    @property
    def owners(self) -> Ints:
        """(features,): the player that owns each feature, or HELD_AT_BG or HELD_AT_FG."""

    @property
    def node_count(self) -> int:
        """Its number of tree nodes."""

    def divide(self, start: Floats, end: Floats, side: int, players: int) -> Solution:
        """Shapley values of moving the features from `start` to `end`, both (features, units).

        `side` is BG_MODEL, FG_MODEL or ONLY_MODEL. The solution's start and end are this
        summand's outputs, whatever its side.
        """

    def expand(self, start: Floats, end: Floats, constant: Floats, linear: Floats) -> Terms | None:
        """Write each unit's output as a polynomial in which players are at `end`, not `start`.

        Adds to `constant` (units,) and `linear` (units, players), and returns any other terms.
        """

    def add_jumps(self, start: Floats, end: Floats, turns: Ints, jumps: Floats) -> None:
        """Follow the output while the players move from `start` to `end`, one at each step.

        `turns` (units, players) has each player's step. Adds to `jumps` (units, steps + 1) the
        output at step 0, and then its change at each later one. The last column is scratch.
        """

    @property
    def can_summarise(self) -> bool:
        """Whether it can compare units with a whole population, by the next two methods."""

    def summarise(self, features: Floats, weights: Floats) -> Floats:
        """All that it needs to know of a population (features, rows), as a flat array.

        The summaries of a population's partitions add up to that of the whole.
        """

    def divide_from_population(
        self, summary: Floats, features: Floats, side: int, stage: Stage
    ) -> Solution:
        """As `divide`, to `features` from a summarised population whose weights sum to 1."""


@dataclass(frozen=True)
class Addend:
    """One summand of a model, with some units' features.

    The background takes one of three forms:

    - each unit's own row: `bg` is (features, units);
    - reference rows that every unit meets: `bg` is (features, references), with `weights`;
    - a whole population: `bg` is the divider's flat summary of it.
    """

    divider: Divider
    side: int  # BG_MODEL, FG_MODEL or ONLY_MODEL
    margin: int  # which of its model's margins it adds to
    bg: Floats
    fg: Floats  # (features, units)
    weights: Floats | None = None  # (references,)

    def of_units(self, units: slice) -> "Addend":
        """The same for some of the units, each with a background row of its own."""
        return replace(self, bg=self.bg[:, units], fg=self.fg[:, units])

    def paired_with_references(self, units: slice) -> "Addend":
        """An addend whose units are pairs: each of these units with each reference row in turn."""
        fg = self.fg[:, units]
        unit_count = fg.shape[1]
        reference_count = self.bg.shape[1]
        paired_bg = np.tile(self.bg, unit_count)
        paired_fg = fg.repeat(reference_count, axis=1)
        return replace(self, bg=paired_bg, fg=paired_fg, weights=None)


def solve_addends(addends: Sequence[Addend], stage: Stage) -> Solution:
    """Solve the game of each addend, and add up the solutions."""
    if not stage.free[MECHANISM]:  # then the same model counts from start to end
        addends = of_model_in_force(addends, stage)
    contributions: Floats | None = None
    start: Floats | float = 0.0
    end: Floats | float = 0.0
    for addend in addends:
        solution = _solve_addend(addend, stage)
        if contributions is None:
            contributions = solution.contributions
        else:
            contributions += solution.contributions
        # If the mechanism moves, the game starts on the old model and ends on the new one.
        counts_at_start = addend.side != FG_MODEL
        counts_at_end = addend.side != BG_MODEL
        start = start + solution.start * counts_at_start
        end = end + solution.end * counts_at_end
    assert contributions is not None
    return Solution(contributions, np.asarray(start), np.asarray(end))


def of_model_in_force(addends: Sequence[Addend], stage: Stage) -> list[Addend]:
    """The addends of the one model that counts in a stage whose mechanism does not move."""
    idle_side = BG_MODEL if stage.switched[MECHANISM] else FG_MODEL
    return [replace(addend, side=ONLY_MODEL) for addend in addends if addend.side != idle_side]


def ends_of(divider: Divider, bg: Floats, fg: Floats, stage: Stage) -> tuple[Floats, Floats]:
    """The features before the stage's free players move, and after. All are (features, units)."""
    start = _features_at(stage.switched, divider.owners, bg, fg)
    end = _features_at(stage.switched | stage.free, divider.owners, bg, fg)
    return start, end


def mean_over_references(pairs: Solution, weights: Floats) -> Solution:
    """Turn a solution for pairs of a unit and a reference row into each unit's weighted mean.

    The pairs go unit after unit, as `Addend.paired_with_references` orders them. `weights` is
    (references,).
    """
    contributions = _sum_per_unit(pairs.contributions, weights)
    start = _sum_per_unit(pairs.start, weights)
    end = _sum_per_unit(pairs.end, weights)
    if pairs.errors is None:
        return Solution(contributions, start, end)
    errors = np.sqrt(_sum_per_unit(pairs.errors**2, weights**2))
    sampled = int(errors.any(axis=0).sum())
    return Solution(contributions, start, end, errors, sampled)


def _solve_addend(addend: Addend, stage: Stage) -> Solution:
    """Solve one addend's game, in the way that suits the form of its background."""
    is_summary = addend.bg.ndim == 1
    if is_summary:
        return addend.divider.divide_from_population(addend.bg, addend.fg, addend.side, stage)
    if addend.weights is not None:
        return _solve_against_references(addend, addend.weights, stage)
    return _solve_pairs(addend, stage)


def _solve_pairs(addend: Addend, stage: Stage) -> Solution:
    """Solve an addend in which each unit has a background row of its own."""
    start, end = ends_of(addend.divider, addend.bg, addend.fg, stage)
    return addend.divider.divide(start, end, addend.side, len(stage.free))


def _solve_against_references(addend: Addend, weights: Floats, stage: Stage) -> Solution:
    """Pair each unit with every reference row, a block of units at a time, and take the means."""
    features, units = addend.fg.shape
    cells_per_unit = len(weights) * max(features, len(stage.free))
    step = max(1, _CELLS_PER_BLOCK // cells_per_unit)
    blocks = []
    for first in range(0, units, step):
        units_in_block = slice(first, first + step)
        pairs = _solve_pairs(addend.paired_with_references(units_in_block), stage)
        blocks.append(mean_over_references(pairs, weights))
    return Solution.joined(blocks)


def _sum_per_unit(values: Floats, weights: Floats) -> Floats:
    """Turn (..., units × references) into (..., units), by a weighted sum over the references."""
    by_unit = values.reshape(*values.shape[:-1], -1, len(weights))
    return by_unit @ weights


def _features_at(coalition: Bools, owners: Ints, bg: Floats, fg: Floats) -> Floats:
    """(features, units): each feature from `fg` if its owner is in the coalition, else from `bg`.

    `coalition` is (players,), and `owners` (features,) has each feature's player. Nothing is copied
    if all the features come from one side.
    """
    # A feature without a player has the owner HELD_AT_FG (−2) or HELD_AT_BG (−1). As indices, those
    # reach the two extra entries.
    owner_is_at_fg = np.append(coalition, [True, False])
    is_at_fg = owner_is_at_fg[owners]
    if not is_at_fg.any():
        return bg
    if is_at_fg.all():
        return fg
    return np.where(is_at_fg[:, None], fg, bg)
