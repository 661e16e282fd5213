"""Shapley values from a budget of coalitions, with standard errors.

Every coalition is valued together with its complement. Half the difference between the two is the
coalition's odd value, and Shapley values depend on nothing else. A few opening coalitions rank
each unit's players. A plan (sampling_design.py) then names the other coalitions by rank, and turns
the odd values into contributions.
"""

from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.blackbox.sampling_design import SamplingPlan, make_plan
from unitdelta.solvers.blackbox.unit_batches import SPARE, BatchSolution, UnitBatch
from unitdelta.solvers.game import MECHANISM

_LARGEST_PLAN = 2048  # a plan's cost is cubic in its size; more budget uses it several times
_LEAST_EXTRA_EVALUATIONS = 64

_SHARED_SIZES = (16, 20, 24, 32, 48, 64, 96, 128)
_MOST_PLAYERS_UNSHARED = 14
_EVALUATIONS_TO_SHARE = 8  # per player; a smaller budget has none to spend on spare places

_LEAST_JITTER = 4  # in ranks


def least_budget(players: int) -> int:
    """The fewest coalitions that the sampler values for a unit with this many moving players.

    Ranking n players takes 2n + 2: the full set, each player alone, and the complements of those.
    The standard errors need some more.
    """
    return 2 * players + _LEAST_EXTRA_EVALUATIONS


def design_size(players: int, budget: int) -> int:
    """How many players to plan for, when a unit has this many that move.

    A plan is costly to make, so larger numbers are rounded up to a few shared sizes: 17 to 20
    players all use the plan for 20. Its spare places do nothing but use up evaluations, so a tight
    budget gets a plan of the exact size.
    """
    budget_is_tight = min(budget, _LARGEST_PLAN) < _EVALUATIONS_TO_SHARE * players
    if players <= _MOST_PLAYERS_UNSHARED or budget_is_tight:
        return players
    large_enough = [size for size in _SHARED_SIZES if size >= players]
    return min(large_enough, default=players)


def sample_batch(batch: UnitBatch, budget: int, seed: int) -> BatchSolution:
    """Estimate a batch's Shapley values and their errors, from `budget` evaluations a unit.

    A few opening coalitions rank each unit's players by importance. A plan then names the other
    coalitions by rank, and has the weights that turn their values into contributions. A large plan
    is slow to make, so a large budget uses one plan several times, on slightly shuffled ranks, and
    takes the mean.
    """
    # The mechanism moves for all units or for none, so the first unit speaks for the batch.
    mechanism_first = batch.game.has_mechanism and bool(batch.players[0, 0] == MECHANISM)
    is_player = batch.players != SPARE
    opening = _Opening.of(batch)
    ranking = _rank_places(opening.importance, is_player, mechanism_first=mechanism_first)

    fewest = least_budget(batch.places)
    budget = max(budget, fewest)
    plan_budget = min(budget, max(_LARGEST_PLAN, fewest))
    pairs = plan_budget // 2  # each coalition is valued together with its complement
    plan = make_plan(batch.places, pairs, mechanism_first=mechanism_first, seed=seed)
    uses = budget // plan_budget

    contributions = np.zeros(batch.players.shape)
    variance = np.zeros(batch.players.shape)
    every_unit = np.arange(len(batch.units))
    for use in range(uses):
        ranks = _jittered_ranks(batch.places, use, seed, mechanism_first=mechanism_first)
        places = ranking[:, ranks]  # (units, ranks): the batch's place that takes each rank
        odd_values = _odd_values(batch, plan, opening, places)
        contributions[places.T, every_unit] += plan.estimator @ odd_values / uses
        variance[places.T, every_unit] += plan.variances(odd_values) / uses**2

    _return_spare_shares(contributions, is_player, opening.end - opening.start)
    return BatchSolution(contributions, opening.start, opening.end, np.sqrt(variance))


@dataclass(frozen=True)
class _Opening:
    """What the coalitions that open every plan show: the full set, and each player alone.

    A coalition's odd value is half of its value less its complement's: (v(S) − v(not S)) / 2.
    Shapley values depend on the odd values alone. A place is one player's position in the batch.
    """

    start: Floats  # (units,): the empty coalition's value
    end: Floats  # (units,): the full one's
    odd_of_all: Floats  # (units, 1): the full set's odd value
    odd_of_each: Floats  # (units, places): the odd value of each player alone
    importance: Floats  # (units, places): the score by which a unit's players are ranked

    @classmethod
    def of(cls, batch: UnitBatch) -> "_Opening":
        """Value the opening coalitions and their complements, and score each player's importance.

        A player scores high if its switch moves the output far, or if that effect depends on
        whether it switches first or last, which shows that it interacts. The score only ranks the
        players, for a plan that expects the strongest interactions among the top ranks.
        """
        full_set = np.ones((batch.places, 1), dtype=bool)
        singletons = np.eye(batch.places, dtype=bool)
        # Column 0 is the full set, whose complement is the empty one. Each later column is one
        # player alone, whose complement is everyone else.
        values, complements = _with_complements(batch, np.hstack([full_set, singletons]))
        start = complements[:, 0]
        end = values[:, 0]
        effect_if_first = values[:, 1:] - start[:, None]
        effect_if_last = end[:, None] - complements[:, 1:]
        interaction = abs(effect_if_first - effect_if_last)
        importance = abs(effect_if_first) + abs(effect_if_last) + interaction
        odd_values = (values - complements) / 2
        return cls(
            start,
            end,
            odd_of_all=odd_values[:, :1],
            odd_of_each=odd_values[:, 1:],
            importance=importance,
        )


def _with_complements(batch: UnitBatch, design: Bools) -> list[Floats]:
    """The values of the design's coalitions, and of their complements. Both (units, coalitions).

    `design` (places, coalitions) says which players are members of each coalition.
    """
    values = batch.values(np.hstack([design, ~design]))
    return np.hsplit(values, 2)


def _rank_places(importance: Floats, is_player: Bools, *, mechanism_first: bool) -> Ints:
    """(units, ranks): each unit's places in the batch, from the most important to the least.

    `importance` (units, places) is never negative. `is_player` (places, units) is false at a spare
    place, which no player holds, and those come last. With `mechanism_first`, place 0 holds the
    mechanism, which keeps rank 0 because the plan expects it there.
    """
    priority = np.where(is_player.T, importance, -1)
    if mechanism_first:
        priority[:, 0] = np.inf
    return np.argsort(-priority, axis=1, kind="stable")


def _jittered_ranks(count: int, use: int, seed: int, *, mechanism_first: bool) -> Ints:
    """The ranks in order for a plan's first use, and slightly shuffled for each later one.

    With neighbouring ranks exchanged, the same plan values other coalitions.
    """
    ranks = np.arange(count)
    if use == 0:
        return ranks
    rng = np.random.default_rng([seed, use])
    jitter = rng.random(count) * (_LEAST_JITTER + use)
    if mechanism_first:
        jitter[0] = 0  # the plan expects the mechanism at rank 0, so it stays there
    return np.argsort(ranks + jitter)


def _odd_values(batch: UnitBatch, plan: SamplingPlan, opening: _Opening, places: Ints) -> Floats:
    """(coalitions, units): (v(S) − v(its complement)) / 2, for each coalition S of the plan.

    The plan names players by rank, and `places` (units, ranks) says which of the batch's places
    takes each rank. The plan's first coalitions were already valued for the `opening`.
    """
    ranked_players = np.take_along_axis(batch.players, places.T, axis=0)
    ranked_batch = replace(batch, players=ranked_players)
    values, complements = _with_complements(ranked_batch, plan.after_opening)
    odd_of_each = np.take_along_axis(opening.odd_of_each, places, axis=1)
    odd_of_others = (values - complements) / 2
    return np.hstack([opening.odd_of_all, odd_of_each, odd_of_others]).T


def _return_spare_shares(contributions: Floats, is_player: Bools, change: Floats) -> None:
    """Spread what the spare places got evenly over a unit's players, in place.

    A spare place only pads a unit to the size of its plan, yet the estimate gives it a little of
    the unit's `change` (units,). Once that is handed back, the real players add up to the change.
    `contributions` and `is_player` are (places, units).
    """
    contributions *= is_player
    shortfall = change - contributions.sum(axis=0)
    contributions += is_player * shortfall / is_player.sum(axis=0)
