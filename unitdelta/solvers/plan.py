"""Which coalitions to sample, and how to turn their values into Shapley values.

The game is modelled as a Gaussian process on z ∈ {−1, +1}^n. Only its odd part
u(z) = (v(z) − v(−z)) / 2 carries Shapley value, so the kernel is odd:

    k(z, z′) = ½ [∏(1 + θ_i z_i z′_i) − ∏(1 − θ_i z_i z′_i)]

A plan returns that process's exact Shapley values, given u on the design.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import comb
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from unitdelta.arrays import Bools, Floats

_CANDIDATES = 4096  # half as many do as well past 20 players
_NODES = 16  # the θ sum to a few at most, so higher powers vanish
_ROUNDS = 16  # in which the coalitions are chosen; all the candidates are updated after each
_WORTH_CHOOSING = 128  # players; past this, chosen coalitions do no better than drawn ones
_HELD_OUT = 32  # the last design points, whose surprise sets a unit's error scale
_LINEAR_PRIOR = 10.0  # makes the selection treat main effects as unknown, as the solve does


@dataclass(frozen=True)
class SamplingPlan:
    """Coalitions to value, and the weights that turn their values into shares."""

    design: Bools  # (n, m): the full set, the n singletons, then the chosen coalitions
    estimator: Floats  # (n, m): contributions = estimator @ u
    surprise: Floats  # (held out, m): standardised prediction errors = surprise @ u
    variance: Floats  # (n,): each contribution's posterior variance at unit scale


def _strengths(players: int, led: bool) -> Floats:
    """θ: players are ranked by size, and the large ones interact most.

    If `led`, the first is the mechanism. It swaps the whole function, and so interacts with all.
    """
    inputs = np.geomspace(0.4, 0.04, players - led) * min(1.0, 14 / players)
    return np.append(0.95, inputs) if led else inputs


@lru_cache(maxsize=2048)
def make_plan(players: int, pairs: int, led: bool, seed: int) -> SamplingPlan:
    """A design of `pairs` coalitions, each valued together with its complement."""
    theta = _strengths(players, led)
    candidates = _candidates(players, 2 * pairs, np.random.default_rng([seed, 0]))
    shapley = _shapley_of_kernel(candidates, theta)
    chosen = (
        _select(candidates, shapley, theta, pairs)
        if players <= _WORTH_CHOOSING
        else list(range(pairs))
    )
    design = candidates[chosen]

    system = np.block(
        [[_kernel(design, design, theta), design], [design.T, np.zeros((players, players))]]
    )
    right = np.vstack([shapley[chosen], 2 * np.eye(players)])
    last = np.eye(pairs + players, _HELD_OUT, k=_HELD_OUT - pairs)[:, : pairs - players - 1]
    solved = np.linalg.solve(system, np.hstack([right, last]))
    weights, precision = solved[:, :players], solved[:pairs, players:].T
    held_out = precision[:, pairs - _HELD_OUT :][:, : len(precision)]
    surprise = np.linalg.solve(np.linalg.cholesky((held_out + held_out.T) / 2), precision)
    variance = _prior_variance(theta) - (weights * right).sum(axis=0)
    return SamplingPlan(design.T > 0, weights[:pairs].T, surprise, np.maximum(variance, 0))


def _kernel(left: Floats, right: Floats, theta: Floats) -> Floats:
    # 1 + θs = √(1 − θ²) · exp(s · artanh θ) for s = ±1, which turns the products into one sinh.
    return np.sqrt(1 - theta**2).prod() * _sinh(left @ (right * np.arctanh(theta)).T)


def _sinh(values: Floats) -> Floats:
    """Faster than NumPy's, at the price of digits near 0 that nothing here needs."""
    grown = np.exp(values)
    return (grown - 1 / grown) / 2


def _shapley_of_kernel(points: Floats, theta: Floats) -> Floats:
    """C_i(z) = θ_i z_i ∫₋₁¹ ∏_{l≠i}(1 + t θ_l z_l) dt, as (points, players)."""
    nodes, weights = leggauss(min(len(theta) // 2 + 1, _NODES))
    inside, outside = 1 + np.outer(theta, nodes), 1 - np.outer(theta, nodes)
    member = points > 0
    products = weights * np.exp(member @ np.log(inside) + ~member @ np.log(outside))
    integrals = np.where(member, products @ (1 / inside).T, products @ (1 / outside).T)
    return theta * points * integrals


def _prior_variance(theta: Floats) -> Floats:
    """θ_j ∬ ∏_{l≠j}(1 + s t θ_l) ds dt over [−1, 1]²."""
    nodes, weights = leggauss(min(len(theta) // 2 + 1, _NODES))
    variance = np.zeros(len(theta))
    for node, weight in zip(nodes, weights, strict=True):
        factors = 1 + np.outer(theta, node * nodes)
        variance += weight * (factors.prod(axis=0) / factors) @ weights
    return theta * variance


def _candidates(players: int, budget: int, rng: np.random.Generator) -> Floats:
    """Distinct coalitions as ±1 rows, the full set and singletons first. z stands for −z too."""
    # Never all of them, or the seed would change nothing and two runs would seem to agree.
    wanted = min(
        max(_CANDIDATES // (1 + (players > 20)), budget), max(3 * 2**players // 8, budget // 2)
    )
    wanted = wanted if players <= _WORTH_CHOOSING else budget // 2
    drawn = np.vstack([np.ones(players, dtype=bool), np.eye(players, dtype=bool)])
    if 2**players <= 4 * _CANDIDATES:  # drawing by size would be slow to find the last few
        everyone = np.arange(1, 2 ** (players - 1))[:, None] >> np.arange(players) & 1 > 0
        rarity = np.array([comb(players, size) for size in range(players)])[everyone.sum(axis=1)]
        order = np.argsort(rng.exponential(rarity))
        drawn = _distinct(np.vstack([drawn, everyone[order]]))
    while len(drawn) < wanted:
        ranks = rng.permuted(np.tile(np.arange(players), (wanted, 1)), axis=1)
        drawn = _distinct(np.vstack([drawn, ranks < rng.integers(1, players, (wanted, 1))]))
    return np.where(drawn[:wanted], 1.0, -1.0)


def _distinct(coalitions: Bools) -> Bools:
    canonical = np.packbits(coalitions ^ coalitions[:, :1], axis=1)
    _, first = np.unique(canonical.view(f"V{canonical.shape[1]}"), return_index=True)
    return coalitions[np.sort(first)]


def _select(candidates: Floats, shapley: Floats, theta: Floats, pairs: int) -> list[int]:
    """Greedily add the coalitions that remove most Shapley variance, by incremental Cholesky.

    Each round chooses among the most promising few, and then updates all the others at once.
    """
    players, points, theta = len(theta), candidates.astype(np.float32), theta.astype(np.float32)
    residual = shapley + 2 * _LINEAR_PRIOR * candidates
    # The main effects' prior dwarfs the rest, so it is removed in double precision.
    opening = slice(players + 1)
    covariance = (
        _kernel(candidates, candidates[opening], theta)
        + _LINEAR_PRIOR * candidates @ candidates[opening].T
    )
    root = np.linalg.inv(np.linalg.cholesky(covariance[opening])).T
    main = covariance @ root
    residual = (residual - main @ (root.T @ residual[opening])).astype(np.float32)
    left = np.hstack([_LINEAR_PRIOR * candidates, -main])
    right = np.hstack([candidates, main])
    variance = _kernel(candidates[:1], candidates[:1], theta).item() + (left * right).sum(axis=1)
    factor, chosen = np.empty((pairs, len(points)), np.float32), list(range(players + 1))

    def between(some: Any, others: Any, done: int) -> Floats:
        prior = _kernel(points[some], points[others], theta) + left[some] @ right[others].T
        return prior - factor[:done, some].T @ factor[:done, others]

    care = 1 + (players <= 14)  # with more players, smaller rounds choose no better
    while (done := len(chosen) - players - 1) < pairs - players - 1:
        gain = np.einsum("ij,ij->i", residual, residual) / np.maximum(variance, 1e-9)
        gain[chosen] = -1
        count = min(max(1, pairs // (_ROUNDS * care)), pairs - len(chosen))
        short = np.argsort(-gain)[: min(4 * care * count, len(gain) - len(chosen))]
        picks = _greedy(between(short, short, done), residual[short], count)
        covariance = between(short[picks], slice(None), done)
        block = covariance[:, short[picks]] + 1e-7 * np.eye(count)
        root = np.linalg.inv(np.linalg.cholesky(block))
        new = factor[done : done + count] = (root @ covariance).astype(np.float32)
        residual -= new.T @ (root @ residual[short[picks]]).astype(np.float32)
        variance -= np.einsum("ij,ij->j", new, new)
        chosen += short[picks].tolist()
    return chosen


def _greedy(covariance: Floats, residual: Floats, count: int) -> list[int]:
    variance = np.diag(covariance).copy()
    picks: list[int] = []
    factor = np.zeros((count, len(variance)))
    for step in range(count):
        gain = np.einsum("ij,ij->i", residual, residual) / np.maximum(variance, 1e-9)
        gain[picks] = -1
        picks.append(best := int(gain.argmax()))
        deviation = np.sqrt(max(variance[best], 1e-9))
        factor[step] = (covariance[best] - factor[:step, best] @ factor[:step]) / deviation
        residual = residual - factor[step, :, None] * (residual[best] / deviation)
        variance -= factor[step] ** 2
    return picks
