"""Choose the coalitions whose values leave the least doubt about the Shapley values.

Coalitions are points of ±1, as in gaussian_process.py. A point stands for its complement too,
since the two are always valued together.
"""

from math import comb

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.blackbox.gaussian_process import kernel, shapley_of_kernel

_CANDIDATES = 4096
_PLAYERS_FOR_HALF_THE_CANDIDATES = 20  # past this, half as many do as well
_PLAYERS_WORTH_CHOOSING = 128  # past this, chosen coalitions do no better than drawn ones
_MOST_COALITIONS_TO_LIST = 4 * _CANDIDATES

_ROUNDS = 16  # in which the coalitions are chosen; all the candidates are updated after each
_SHORTLIST_PER_PICK = 4
_PLAYERS_WORTH_CARE = 14  # with more players, smaller rounds choose no better
_LINEAR_PRIOR = 10.0  # makes the selection treat main effects as unknown, as the plan's solve does
_LEAST_VARIANCE = 1e-9
_RIDGE = 1e-7  # keeps a covariance that was found in single precision positive definite


def choose_coalitions(theta: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Choose `count` coalitions whose values say the most about the Shapley values.

    `theta` (players,) says how strongly each player is expected to interact. Returns the
    coalitions, as rows with +1 for a member and −1 for any other player, and their
    `shapley_of_kernel`. Both are (count, players), and start with the full set and the singletons.
    """
    players = len(theta)
    candidates = _draw_candidates(players, _candidate_count(players, count), rng)
    shapley_covariance = shapley_of_kernel(candidates, theta)
    if players <= _PLAYERS_WORTH_CHOOSING:
        chosen = _choose_in_rounds(candidates, shapley_covariance, theta, count)
    else:  # with so many players, chosen coalitions do no better than random ones
        chosen = list(range(count))
    return candidates[chosen], shapley_covariance[chosen]


def _candidate_count(players: int, count: int) -> int:
    """How many random coalitions to draw, from which `count` will be chosen."""
    if players > _PLAYERS_WORTH_CHOOSING:
        return count  # choosing would gain nothing, so all that are drawn are used
    usual = _CANDIDATES // 2 if players > _PLAYERS_FOR_HALF_THE_CANDIDATES else _CANDIDATES
    wanted = max(usual, 2 * count)
    # Never all of them, or the seed would change nothing and two runs would seem to agree. A
    # coalition and its complement count as one, so there are 2**players / 2 in all.
    three_quarters_of_all = 3 * 2**players // 8
    return min(wanted, max(three_quarters_of_all, count))


def _draw_candidates(players: int, count: int, rng: np.random.Generator) -> Floats:
    """(count, players): distinct coalitions, with +1 for a member and −1 for any other player.

    The full set and the singletons come first. The rest are random, of evenly mixed sizes.
    """
    drawn = np.vstack([np.ones(players, dtype=bool), np.eye(players, dtype=bool)])
    if 2**players <= _MOST_COALITIONS_TO_LIST:  # drawing by size would be slow to find the last few
        drawn = _distinct(np.vstack([drawn, _all_shuffled(players, rng)]))
    while len(drawn) < count:
        drawn = _distinct(np.vstack([drawn, _draw_by_size(players, count, rng)]))
    return np.where(drawn[:count], 1.0, -1.0)


def _all_shuffled(players: int, rng: np.random.Generator) -> Bools:
    """(coalitions, players): every coalition or its complement, those of rare sizes early."""
    numbers = np.arange(1, 2 ** (players - 1))
    bits = (numbers[:, None] >> np.arange(players)) & 1
    coalitions = bits > 0
    count_by_size = np.array([comb(players, size) for size in range(players)])
    # Each coalition waits a random time, whose mean is the number of coalitions of its size. So at
    # first all sizes turn up equally often.
    waiting_times = rng.exponential(count_by_size[coalitions.sum(axis=1)])
    return coalitions[np.argsort(waiting_times)]


def _draw_by_size(players: int, count: int, rng: np.random.Generator) -> Bools:
    """(count, players): random coalitions, with every size but empty and full equally likely."""
    in_order = np.tile(np.arange(players), (count, 1))
    ranks = rng.permuted(in_order, axis=1)
    sizes = rng.integers(1, players, (count, 1))
    return ranks < sizes


def _distinct(coalitions: Bools) -> Bools:
    """The rows that are neither an earlier row nor its complement."""
    # Flipping the rows that hold the first player makes a coalition and its complement equal.
    without_first_player = coalitions ^ coalitions[:, :1]
    packed = np.packbits(without_first_player, axis=1)
    one_value_per_row = packed.view(f"V{packed.shape[1]}")
    _, first_rows = np.unique(one_value_per_row, return_index=True)
    return coalitions[np.sort(first_rows)]


def _choose_in_rounds(
    candidates: Floats, shapley_covariance: Floats, theta: Floats, count: int
) -> list[int]:
    """The row numbers of the `count` candidate coalitions that say most about the Shapley values.

    They are added greedily, by how much of the Shapley values' variance they remove. Each round
    chooses among the most promising few, and then updates all the others at once. The arrays are as
    `_Posterior` takes them.
    """
    posterior = _Posterior(candidates, shapley_covariance, theta, count)
    # With few players it pays to take rounds of half the size, and twice the shortlist per pick.
    care = 2 if len(theta) <= _PLAYERS_WORTH_CARE else 1
    round_size = max(1, count // (_ROUNDS * care))
    while len(posterior.chosen) < count:
        wanted = min(round_size, count - len(posterior.chosen))
        shortlist = posterior.most_promising(_SHORTLIST_PER_PICK * care * wanted)
        covariance = posterior.covariance(shortlist, shortlist)
        picks = _choose_one_by_one(covariance, posterior.shapley_covariance[shortlist], wanted)
        posterior.add(shortlist[picks])
    return posterior.chosen


class _Posterior:
    """What is still unknown about the candidate coalitions' values, given the chosen ones'.

    The game is modelled as a Gaussian process for the interactions, plus main effects
    (a linear function) with a wide prior. Only covariances are tracked, so no value is ever needed.

    It starts with the opening chosen: the full set and the singletons, which are the first
    candidates. Each later choice adds a row to a Cholesky factor of the covariance.
    """

    def __init__(
        self, candidates: Floats, shapley_covariance: Floats, theta: Floats, count: int
    ) -> None:
        """Start from the prior, and take away what the opening explains.

        `candidates` (candidates, players) has +1 for a member and −1 for any other player, and
        `shapley_covariance` is their `shapley_of_kernel`. `theta` (players,) says how strongly each
        player is expected to interact. At most `count` will be chosen.
        """
        opening = slice(len(theta) + 1)
        self.chosen = list(range(opening.stop))
        self._points = candidates.astype(np.float32)
        self._theta = theta.astype(np.float32)

        # The main effects' prior dwarfs the rest, so it is removed in double precision.
        linear_covariance = _LINEAR_PRIOR * candidates @ candidates[opening].T
        with_opening = kernel(candidates, candidates[opening], self._theta) + linear_covariance
        whitening = _inverse_root(with_opening[opening])
        # (candidates, opening): covariances with the opening's values, once those are made
        # independent. The product of two rows is what the opening explains of their covariance.
        opening_factor = with_opening @ whitening.T
        # A main effect runs from −1 to +1, so it adds twice its coefficient to a Shapley value.
        prior = shapley_covariance + 2 * _LINEAR_PRIOR * candidates
        explained = opening_factor @ (whitening @ prior[opening])
        # (candidates, players): between a candidate's value and each Shapley value.
        self.shapley_covariance = (prior - explained).astype(np.float32)

        # `_left @ _right.T` is the main effects' covariance, less what the opening explains.
        self._left = np.hstack([_LINEAR_PRIOR * candidates, -opening_factor])
        self._right = np.hstack([candidates, opening_factor])
        kernel_variance = kernel(candidates[:1], candidates[:1], self._theta).item()  # all alike
        self._variance = kernel_variance + (self._left * self._right).sum(axis=1)

        # The Cholesky factor, with a row for each candidate that is chosen after the opening.
        self._factor = np.empty((count, len(candidates)), np.float32)
        self._factor_rows = 0

    def most_promising(self, count: int) -> Ints:
        """Up to `count` candidates not yet chosen, by the variance that each alone would remove."""
        gains = _variance_removed(self.shapley_covariance, self._variance, self.chosen)
        unchosen = len(gains) - len(self.chosen)
        return np.argsort(-gains)[: min(count, unchosen)]

    def covariance(self, rows: Ints, columns: Ints | slice) -> Floats:
        """(rows, columns): the covariance that remains between two sets of candidates."""
        interactions = kernel(self._points[rows], self._points[columns], self._theta)
        after_opening = interactions + self._left[rows] @ self._right[columns].T
        factor = self._factor[: self._factor_rows]
        return after_opening - factor[:, rows].T @ factor[:, columns]

    def add(self, picks: Ints) -> None:
        """Choose these candidates, and take what they explain away from all the others."""
        with_everyone = self.covariance(picks, slice(None))
        among_picks = with_everyone[:, picks] + _RIDGE * np.eye(len(picks))
        whitening = _inverse_root(among_picks)
        # (picks, candidates): the Cholesky factor's new rows. A column's sum of squares is how much
        # of that candidate's variance the picks explain.
        new_rows = (whitening @ with_everyone).astype(np.float32)
        whitened_shapley = (whitening @ self.shapley_covariance[picks]).astype(np.float32)
        self.shapley_covariance -= new_rows.T @ whitened_shapley
        self._variance -= np.einsum("ij,ij->j", new_rows, new_rows)
        self._factor[self._factor_rows : self._factor_rows + len(picks)] = new_rows
        self._factor_rows += len(picks)
        self.chosen += picks.tolist()


def _choose_one_by_one(covariance: Floats, shapley_covariance: Floats, count: int) -> list[int]:
    """Pick `count` candidate coalitions by number, each the best given those before it.

    The best is the one whose value would remove the most variance from the Shapley values.
    `covariance` (candidates, candidates) is among the candidates' values, and `shapley_covariance`
    (candidates, players) is between those and the Shapley values.
    """
    variance = np.diag(covariance).copy()
    factor = np.zeros((count, len(variance)))  # Cholesky's, with a row per pick
    picks: list[int] = []
    for step in range(count):
        best = int(_variance_removed(shapley_covariance, variance, picks).argmax())
        picks.append(best)
        # Take what the pick's value explains out of the others' variances and covariances.
        deviation = np.sqrt(max(variance[best], _LEAST_VARIANCE))
        explained = factor[:step, best] @ factor[:step]
        new_row = (covariance[best] - explained) / deviation
        factor[step] = new_row
        whitened_shapley = shapley_covariance[best] / deviation
        shapley_covariance = shapley_covariance - new_row[:, None] * whitened_shapley
        variance -= new_row**2
    return picks


def _variance_removed(shapley_covariance: Floats, variance: Floats, chosen: list[int]) -> Floats:
    """(candidates,): how far knowing each one's value would lower the Shapley values' variance.

    That is Σ covariance² / variance, summed over the players. `variance` (candidates,) is that of a
    candidate coalition's value, and `shapley_covariance` (candidates, players) is its covariance
    with each Shapley value. Those already `chosen` get −1, and so come last.
    """
    squared_covariance = np.einsum("ij,ij->i", shapley_covariance, shapley_covariance)
    gains = squared_covariance / np.maximum(variance, _LEAST_VARIANCE)
    gains[chosen] = -1
    return gains


def _inverse_root(covariance: Floats) -> Floats:
    """The matrix that makes variables with this covariance independent, each of variance 1."""
    return np.linalg.inv(np.linalg.cholesky(covariance))
