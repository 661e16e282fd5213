"""The sampler's model of a game: a Gaussian process on the coalitions.

A coalition is a point z ∈ {−1, +1}^n, with +1 for its members. Only the game's odd part
u(z) = (v(z) − v(−z)) / 2 carries Shapley value, so the process has an odd kernel:

    k(z, z′) = ½ [∏(1 + θ_i z_i z′_i) − ∏(1 − θ_i z_i z′_i)]

An interaction among some players has the product of their θ as its prior variance. So θ_i says how
strongly player i is expected to interact, and interactions fade as they take in more players.
"""

import numpy as np
from numpy.polynomial.legendre import leggauss

from unitdelta.arrays import Floats

_MECHANISM_THETA = 0.95
_FIRST_INPUT_THETA = 0.4
_LAST_INPUT_THETA = 0.04
_MOST_PLAYERS_AT_FULL_THETA = 14  # past this the inputs' θ shrink, which keeps their sum bounded
_MOST_GAUSS_NODES = 16  # the θ sum to a few at most, so higher powers vanish


def interaction_strengths(players: int, *, mechanism_first: bool) -> Floats:
    """θ, (players,): how strongly each player is expected to interact, between 0 and 1.

    The players are ranked by importance, and θ falls with the rank. With many players all the
    inputs' θ shrink, which keeps their sum bounded. The mechanism swaps the whole function, and so
    interacts with all.
    """
    inputs = players - 1 if mechanism_first else players
    shrinkage = min(1.0, _MOST_PLAYERS_AT_FULL_THETA / players)
    input_theta = np.geomspace(_FIRST_INPUT_THETA, _LAST_INPUT_THETA, inputs) * shrinkage
    if mechanism_first:
        return np.append(_MECHANISM_THETA, input_theta)
    return input_theta


def kernel(left: Floats, right: Floats, theta: Floats) -> Floats:
    """(left, right): the prior covariance k of a game's values on two sets of coalitions.

    Both sets are (points, players). A point z is a coalition, with +1 for a member and −1 for any
    other player. `theta` (players,) says how strongly each player is expected to interact.

        k(z, z′) = ½ [∏(1 + θ_i z_i z′_i) − ∏(1 − θ_i z_i z′_i)]
    """
    # 1 + θs = √(1 − θ²) · exp(s · artanh θ) for s = ±1, which turns the products into one sinh.
    scale = np.sqrt(1 - theta**2).prod()
    weighted_right = right * np.arctanh(theta)
    return scale * _sinh(left @ weighted_right.T)


def shapley_of_kernel(points: Floats, theta: Floats) -> Floats:
    """(points, players): the prior covariance of each Shapley value with each coalition's value.

    A row z of `points` is a coalition, with +1 for a member and −1 for any other player. `theta`
    (players,) says how strongly each player is expected to interact. The covariance is player i's
    Shapley value in the game `kernel(·, z)`:

        C_i(z) = θ_i z_i ∫₋₁¹ ∏_{l≠i}(1 + t θ_l z_l) dt
    """
    nodes, weights = _gauss_rule(len(theta))
    member_factors = 1 + np.outer(theta, nodes)  # (players, nodes)
    outsider_factors = 1 - np.outer(theta, nodes)
    is_member = points > 0
    log_products = is_member @ np.log(member_factors) + ~is_member @ np.log(outsider_factors)
    products = weights * np.exp(log_products)  # (points, nodes), over all the players
    # Each player's own factor is divided out again.
    as_member = products @ (1 / member_factors).T
    as_outsider = products @ (1 / outsider_factors).T
    integrals = np.where(is_member, as_member, as_outsider)
    return theta * points * integrals


def prior_variance(theta: Floats) -> Floats:
    """(players,): the variance of each Shapley value before any coalition is valued.

    The game is taken to be random. `theta` (players,) holds each player's θ, between 0 and 1, which
    says how strongly it is expected to interact: an interaction among some players has the product
    of their θ as its variance. For player j that gives

        θ_j ∬ ∏_{l≠j}(1 + s t θ_l) ds dt over [−1, 1]²

    Both integrals are weighted sums over the same nodes. The loop runs over s, and each pass takes
    all values of t at once.
    """
    nodes, weights = _gauss_rule(len(theta))
    integrals = np.zeros(len(theta))
    for node, weight in zip(nodes, weights, strict=True):
        factors = 1 + np.outer(theta, node * nodes)  # (players, values of t)
        products_of_others = factors.prod(axis=0) / factors
        integrals += weight * products_of_others @ weights
    return theta * integrals


def _gauss_rule(players: int) -> tuple[Floats, Floats]:
    """The nodes and weights that integrate a product of one linear factor a player over [−1, 1].

    n nodes are exact up to degree 2n − 1. Their number is capped, since the highest powers of the
    products that are integrated here are too small to matter.
    """
    return leggauss(min(players // 2 + 1, _MOST_GAUSS_NODES))


def _sinh(values: Floats) -> Floats:
    """sinh, faster than NumPy's, at the price of digits near 0 that nothing here needs."""
    grown = np.exp(values)
    return (grown - 1 / grown) / 2
