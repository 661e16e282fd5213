"""The sampler behind a head, on random polynomials."""

from itertools import permutations

import numpy as np
import pytest
from helpers import shapley
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from unitdelta.solvers import heads
from unitdelta.solvers.game import Stage
from unitdelta.solvers.headed import mean_gains
from unitdelta.solvers.headed.permutations import draw_orders
from unitdelta.solvers.headed.reduced_game import ReducedGame
from unitdelta.solvers.polynomials import Terms
from unitdelta.solvers.structured import BG_MODEL, FG_MODEL, Addend

# Of four inputs, as one variant with one tile. Each order stands for its reverse too.
ALL_ORDERS = np.array([[[o for o in permutations(range(4)) if o[0] < o[-1]]]], np.int16)


class RandomMargin:
    """A margin with random terms, some of which forbid players. Player 0 is the mechanism."""

    def __init__(self, rng, inputs, term_count, step_size=1.0):
        self.owners = np.arange(1, inputs + 1)
        self.linear = np.append(0, step_size * rng.normal(size=inputs))
        self.coefficients = 0.3 * rng.normal(size=term_count)
        self.members = [rng.permutation(self.owners)[:4] for _ in range(term_count)]
        self.sizes = [(rng.integers(1, 3), rng.integers(3)) for _ in range(term_count)]

    def value(self, switched):
        total = self.linear[list(switched)].sum()
        for coefficient, members, (needed, forbidden) in zip(
            self.coefficients, self.members, self.sizes, strict=True
        ):
            is_on = [player in switched for player in members[: needed + forbidden]]
            total += coefficient * (is_on == [True] * needed + [False] * forbidden)
        return total

    def expand(self, start, end, constant, linear):
        linear += self.linear
        units, count = len(constant), len(self.coefficients)
        return Terms(
            np.arange(units + 1) * count,
            np.tile(self.coefficients, units),
            np.tile(self.sizes, (units, 1)),
            np.tile(self.members, (units, 1)),
        )


def game_of(margins, head, units=1):
    inputs = len(margins[0].owners)
    rows = np.zeros((inputs, units))
    sides = (BG_MODEL, FG_MODEL)
    addends = [Addend(m, side, 0, rows, rows) for m, side in zip(margins, sides, strict=True)]
    stage = Stage(np.zeros(inputs + 1, bool), np.ones(inputs + 1, bool))
    return ReducedGame(addends, [head, head], stage)


@pytest.mark.parametrize(("link", "inverse"), [("logit", expit), ("log", np.exp)])
@given(seed=st.integers(0, 10**6), use_control_variate=st.booleans())
def test_all_the_orders_give_the_shapley_values(link, inverse, seed, use_control_variate):
    """So each control variate's mean is exactly what is added back for it."""
    rng = np.random.default_rng(seed)
    margins = [RandomMargin(rng, inputs=4, term_count=6) for _ in range(2)]
    game = game_of(margins, heads.INVERSE_LINKS[link])
    keys = np.zeros(1, np.uint64)
    game.sample(np.arange(1), ALL_ORDERS, keys, use_control_variate=use_control_variate)

    def output(switched):
        return inverse(margins[0 in switched].value(switched))

    expected = list(shapley(range(5), output).values())
    solution = game.solution()
    change = output(frozenset(range(5))) - output(frozenset())
    # The terms' steps are summed in single precision, but the ends have to be exact.
    np.testing.assert_allclose(solution.contributions[:, 0], expected, atol=1e-5, rtol=1e-5)
    assert solution.contributions.sum() == pytest.approx(change, rel=1e-12, abs=1e-12)


def test_taking_out_the_luck_cuts_the_error_of_a_steep_model(monkeypatch):
    rng = np.random.default_rng(0)
    margins = [RandomMargin(rng, inputs=16, term_count=10, step_size=1.5) for _ in range(2)]
    exact = game_of(margins, heads.INVERSE_LINKS["logit"])
    exact.enumerate(np.arange(1))

    def error():
        game = game_of(margins, heads.INVERSE_LINKS["logit"], units=100)
        keys = np.arange(100, dtype=np.uint64)
        game.sample(np.arange(100), draw_orders(16, 64, seed=0), keys, use_control_variate=True)
        return abs(game.solution().contributions - exact.solution().contributions).mean()

    without = error()
    monkeypatch.setattr(
        mean_gains, "without_luck", lambda moments, *_: (moments.gain, moments.gain_gain)
    )
    assert without < 0.9 * error()


def test_a_huge_term_does_not_round_the_others_away():
    """A booster can have such a leaf. It saturates the sigmoid only while the term is on."""
    rng = np.random.default_rng(0)
    margins = [RandomMargin(rng, inputs=4, term_count=6) for _ in range(2)]
    margins[0].coefficients[0] = 1e8
    margins[0].sizes[0] = (2, 1)
    game = game_of(margins, heads.INVERSE_LINKS["logit"])
    game.sample(np.arange(1), ALL_ORDERS, np.zeros(1, np.uint64), use_control_variate=False)

    expected = shapley(range(5), lambda switched: expit(margins[0 in switched].value(switched)))
    np.testing.assert_allclose(game.solution().contributions.T, [[*expected.values()]], atol=1e-7)


@pytest.mark.parametrize("size", [1e2, 1e4, 1e8])
def test_a_huge_term_that_few_orders_meet_does_not_swamp_the_rest(size):
    """The control variate adds back its exact mean step, whether or not a row has met it."""
    rng = np.random.default_rng(0)
    margins = [RandomMargin(rng, inputs=16, term_count=10) for _ in range(2)]
    margins[0].coefficients[0] = size
    margins[0].sizes[0] = (2, 2)
    exact = game_of(margins, heads.INVERSE_LINKS["logit"])
    exact.enumerate(np.arange(1))
    truth = exact.solution().contributions

    game = game_of(margins, heads.INVERSE_LINKS["logit"], units=50)
    keys = np.arange(50, dtype=np.uint64)
    game.sample(np.arange(50), draw_orders(16, 256, seed=0), keys, use_control_variate=True)
    assert abs(game.solution().contributions - truth).mean() < 0.05 * abs(truth).mean()
