"""Shapley values from a budget of coalitions, with standard errors. See plan.py for the model."""

from dataclasses import replace

import numpy as np

from unitdelta.solvers.game import MECHANISM, SPARE, Shares, UnitBatch
from unitdelta.solvers.plan import make_plan

_LARGEST_PLAN = 2048  # a plan's cost is cubic in its size; more budget uses it several times
_SHARED_SIZES = (16, 20, 24, 32, 48, 64, 96, 128)


def least_budget(players: int) -> int:
    """The ranking takes 2n + 2 evaluations, and the standard errors need some beyond those."""
    return 2 * players + 64


def design_size(players: int, budget: int) -> int:
    """Past a few players, similar numbers share a plan, in which the spare places do nothing."""
    if players <= 14 or min(budget, _LARGEST_PLAN) < 8 * players:
        return players
    return next((size for size in _SHARED_SIZES if players <= size), players)


def sample_batch(batch: UnitBatch, budget: int, seed: int) -> Shares:
    size, units = batch.moved.shape
    budget = max(budget, least_budget(size))
    opening = np.hstack([np.ones((size, 1), dtype=bool), np.eye(size, dtype=bool)])
    inside, outside = np.hsplit(batch.values(np.hstack([opening, ~opening])), 2)
    start, end = outside[:, 0], inside[:, 0]
    joining, leaving = inside[:, 1:] - start[:, None], end[:, None] - outside[:, 1:]
    reach = abs(joining) + abs(leaving) + abs(joining - leaving)  # its size, and how it interacts
    led = batch.game.has_mechanism and bool(batch.moved[0, 0] == MECHANISM)
    real = batch.moved != SPARE
    reach[~real.T] = -1
    if led:
        reach[:, 0] = np.inf
    ranks = np.argsort(-reach, axis=1, kind="stable")
    odd = (inside - outside) / 2
    per_plan = min(budget, max(_LARGEST_PLAN, least_budget(size)))
    plan, uses = make_plan(size, per_plan // 2, led, seed), budget // per_plan
    rest, everyone = plan.design[:, size + 1 :], np.arange(units)
    contributions, variance = np.zeros((size, units)), np.zeros((size, units))
    for use in range(uses):
        # With neighbouring ranks exchanged, the same plan values other coalitions.
        jitter = np.random.default_rng([seed, use]).random(size) * (4 + use) * bool(use)
        own = ranks[:, np.argsort(np.arange(size) + jitter * (np.arange(size) >= led))]
        ranked = replace(batch, moved=np.take_along_axis(batch.moved, own.T, axis=0))
        inside, outside = np.hsplit(ranked.values(np.hstack([rest, ~rest])), 2)
        singles = np.take_along_axis(odd[:, 1:], own, axis=1)
        observed = np.hstack([odd[:, :1], singles, (inside - outside) / 2]).T
        contributions[own.T, everyone] += plan.estimator @ observed / uses
        scale = ((plan.surprise @ observed) ** 2).mean(axis=0)
        variance[own.T, everyone] += np.outer(plan.variance, scale) / uses**2
    # The estimator adds up in exact arithmetic; this returns what the spare places got.
    contributions *= real
    contributions += real * (end - start - contributions.sum(axis=0)) / real.sum(axis=0)
    return Shares(batch.moved, contributions, start, end, np.sqrt(variance))
