"""The performance metrics against scikit-learn, DeLong's definition and simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judged import FOR_CLASSES, ORACLES, delong_margin, oracle
from scipy.special import expit
from scipy.stats import ttest_rel

from unitdelta.metrics.performance import performance_metric
from unitdelta.metrics.performance.change import Change
from unitdelta.metrics.performance.scored import Scored

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # a run does so itself
SEEDS = st.integers(0, 10_000)


def rows(seed, count=120, *, weighted=False, decimals=2):
    """Probabilities with many ties, and outcomes of both classes."""
    rng = np.random.default_rng(seed)
    outputs = rng.uniform(0.01, 0.99, count).round(decimals).clip(0.01, 0.99)
    targets = (rng.random(count) < outputs).astype(float)
    targets[:2] = 0, 1
    return Scored(outputs, targets, rng.uniform(0.1, 5, count) if weighted else np.ones(count))


@pytest.mark.parametrize("name", ORACLES)
@given(seed=SEEDS, weighted=st.booleans(), decimals=st.sampled_from([0, 1, 9]))
def test_every_metric_is_scikit_learns(name, seed, weighted, decimals):
    scored = rows(seed, weighted=weighted, decimals=decimals)
    expected = oracle(name, scored.targets, scored.outputs, scored.weights)
    metric = performance_metric(name)
    assert metric.measure(scored)[0] == pytest.approx(expected, abs=1e-12)
    assert metric.assess(scored).figures[0] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ORACLES)
@given(seed=SEEDS)
def test_segments_are_measured_as_if_each_were_alone(name, seed):
    scored = rows(seed, weighted=True, decimals=1)
    segments = np.random.default_rng(seed).integers(0, 5, 120)
    # One segment's weights dwarf the others', one has a single class, and the last has no rows.
    weights = np.where(segments == 0, 1e12, 1) * scored.weights
    targets = np.where(segments == 1, 0, scored.targets)
    metric = performance_metric(name)
    together = metric.assess(Scored(scored.outputs, targets, weights, segments, 6))
    for segment in range(5):
        own = segments == segment
        alone = metric.assess(Scored(scored.outputs[own], targets[own], weights[own]))
        np.testing.assert_allclose(together.figures[segment], alone.figures[0], atol=1e-12)
        np.testing.assert_allclose(together.pulls[own], alone.pulls, atol=1e-12)
    assert np.isnan(together.figures[5])
    assert np.isnan(together.figures[1]) == (name == "auc")


@pytest.mark.parametrize("name", ORACLES)
@given(seed=SEEDS, weighted=st.booleans())
def test_the_rows_contributions_average_to_each_snapshots_metric(name, seed, weighted):
    snapshots = [rows(seed, 90, weighted=weighted), rows(seed + 1, 140, weighted=weighted)]
    contribution = performance_metric(name).contribution(snapshots)
    for scored in snapshots:
        mean = np.average(contribution(scored.outputs, scored.targets), weights=scored.weights)
        expected = oracle(name, scored.targets, scored.outputs, scored.weights)
        assert mean == pytest.approx(expected, abs=1e-12)


@given(seed=SEEDS)
def test_the_paired_intervals_are_delongs_and_students(seed):
    old = rows(seed)
    new = Scored(rows(seed + 1).outputs / 4 + old.outputs / 2, old.targets, old.weights)
    of_auc = Change.between(performance_metric("auc"), old, new, 0.95, paired=True)
    assert of_auc.margins[0] == pytest.approx(delong_margin(old.targets, old.outputs, new.outputs))

    of_brier = Change.between(performance_metric("brier"), old, new, 0.9, paired=True)
    squares = [(scored.outputs - old.targets) ** 2 for scored in (new, old)]
    low, high = ttest_rel(*squares).confidence_interval(0.9)
    assert of_brier.margins[0] == pytest.approx((high - low) / 2)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("name", ORACLES)
def test_the_intervals_cover(name, paired):
    """Each of 1,000 segments is one trial of 300 weighted rows, and all together give the truth."""
    rng = np.random.default_rng(1)
    trials = np.arange(300_000) // 300

    def draw():
        a, b, noise = rng.normal(size=(3, len(trials)))
        weights = rng.uniform(0.3, 3, len(trials))
        if name not in FOR_CLASSES:
            return [a, a + b / 2], a + b + noise, weights
        outcomes = rng.random(len(trials)) < expit(a + b - 1)
        return [expit(a - 1), expit(a + b / 2 - 1)], outcomes.astype(float), weights

    first = draw()
    sides = list(enumerate([first, first if paired else draw()]))
    bg, fg = (Scored(outputs[side], y, w, trials, 1000) for side, (outputs, y, w) in sides)
    before, after = (oracle(name, y, outputs[side], w) for side, (outputs, y, w) in sides)
    change = Change.between(performance_metric(name), bg, fg, 0.95, paired=paired)
    covered = abs(change.fg - change.bg - (after - before)) <= change.margins
    assert 0.925 < covered.mean() < 0.975


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [(0.5, 0.1, "better"), (-0.5, 0.1, "better"), (0.1, -0.5, "worse"), (-0.02, 0.01, "unclear")],
)
def test_a_bias_is_better_only_if_it_is_surely_closer_to_zero(old, new, verdict):
    targets = np.tile([-1.0, 1.0], 200)
    bg, fg = (Scored(np.full(400, shift), targets, np.ones(400)) for shift in (old, new))
    assert Change.between(performance_metric("bias"), bg, fg, 0.95, paired=True).verdicts == verdict


def test_a_handful_of_one_class_gets_no_verdict():
    targets = (np.arange(500) < 4).astype(float)
    bg, fg = (Scored(outputs, targets, np.ones(500)) for outputs in (1 - targets, targets))
    assert (
        Change.between(performance_metric("auc"), bg, fg, 0.95, paired=True).verdicts == "too few"
    )
