"""Shapley values from a budget of coalitions, with standard errors. See plan.py for the model."""

from dataclasses import replace

import numpy as np

from unitdelta.solvers.game import MECHANISM, Shares, UnitBatch
from unitdelta.solvers.plan import make_plan

_LARGEST_PLAN = 4096  # a plan's cost is cubic in its size; more budget buys more plans


def least_budget(players: int) -> int:
    """The ranking takes 2n + 2 evaluations, and the standard errors need some beyond those."""
    return 2 * players + 64


def sample_batch(batch: UnitBatch, budget: int, seed: int) -> Shares:
    size, units = batch.moved.shape
    budget = max(budget, least_budget(size))

    opening = np.hstack([np.ones((size, 1), dtype=bool), np.eye(size, dtype=bool)])
    inside, outside = np.hsplit(batch.values(np.hstack([opening, ~opening])), 2)
    start, end = outside[:, 0], inside[:, 0]
    joining, leaving = inside[:, 1:] - start[:, None], end[:, None] - outside[:, 1:]
    reach = abs(joining) + abs(leaving) + abs(joining - leaving)  # its size, and how it interacts
    led = batch.game.has_mechanism and bool(batch.moved[0, 0] == MECHANISM)
    if led:
        reach[:, 0] = np.inf
    ranks = np.argsort(-reach, axis=1, kind="stable")
    ranked = replace(batch, moved=np.take_along_axis(batch.moved, ranks.T, axis=0))
    odd = (inside - outside) / 2
    known = np.hstack([odd[:, :1], np.take_along_axis(odd[:, 1:], ranks, axis=1)])

    per_plan = min(budget, max(_LARGEST_PLAN, least_budget(size)))
    plans, pairs = budget // per_plan, per_plan // 2
    contributions, variance = np.zeros((size, units)), np.zeros((size, units))
    for number in range(plans):
        plan = make_plan(size, pairs, led, (seed, number))
        rest = plan.design[:, size + 1 :]
        inside, outside = np.hsplit(ranked.values(np.hstack([rest, ~rest])), 2)
        observed = np.hstack([known, (inside - outside) / 2]).T
        contributions += plan.estimator @ observed / plans
        scale = ((plan.surprise @ observed) ** 2).mean(axis=0)
        variance += np.outer(plan.variance, scale) / plans**2
    # The estimator adds up in exact arithmetic; this removes the linear solve's rounding.
    contributions += (end - start - contributions.sum(axis=0)) / size
    return Shares(ranked.moved, contributions, start, end, np.sqrt(variance))
