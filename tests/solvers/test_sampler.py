import numpy as np
import pytest
from helpers import assert_matches, normal_pair, shapley
from hypothesis import given
from hypothesis import strategies as st

from unitdelta import attribute
from unitdelta.solvers.blackbox import gaussian_process, sampled, sampling_design


def network(names, seed):
    rng = np.random.default_rng(seed)
    inner, outer = rng.normal(size=(len(names), 24)) / np.sqrt(len(names)), rng.normal(size=24)
    return lambda frame: np.maximum(frame[names].to_numpy() @ inner, 0) @ outer


@pytest.fixture(scope="module")
def networks():
    bg, fg, names = normal_pair(150, 11)
    options = {"bg": bg, "fg": fg, "bg_model": network(names, 1), "fg_model": network(names, 2)}
    causes = ["mechanism", *(f"input_{name}" for name in names)]
    return options, causes, attribute(**options, solver="exact").units[causes].to_numpy()


def test_errors_are_small_and_intervals_cover(networks):
    options, causes, truth = networks
    errors = []
    for budget in (128, 512):
        result = attribute(**options, budget=budget)
        assert (result.run["solver"], result.run["exact"]) == ("sampled", False)
        gaps = abs(result.units[causes].to_numpy() - truth)
        bands = 1.96 * result.units[[f"se_{cause}" for cause in causes]].to_numpy()
        assert 0.90 <= (gaps <= bands).mean() <= 0.98
        errors.append(gaps.mean() / abs(truth).mean())
    assert errors[0] < 0.042 and errors[1] < 0.009


def test_intervals_cover_the_mechanism_when_inputs_move_little():
    bg, noise, names = normal_pair(300, 10)
    fg = bg.assign(**{name: bg[name] + 0.1 * noise[name] for name in names})
    options = {"bg_model": network(names, 1), "fg_model": network(names, 2)}
    truth, units = (attribute(bg, fg, **options, budget=budget).units for budget in (2048, 200))
    gaps = abs(units["mechanism"] - truth["mechanism"])
    assert 0.90 <= (gaps <= 1.96 * units["se_mechanism"] + 1e-12).mean() <= 0.99


def test_a_budget_past_one_plan_averages_several(networks, monkeypatch):
    options, causes, truth = networks
    monkeypatch.setattr(sampled, "_LARGEST_PLAN", 200)
    one, four = (abs(attribute(**options, budget=n).units[causes] - truth) for n in (200, 800))
    assert four.mean(axis=None) < 0.7 * one.mean(axis=None)


@given(seed=st.integers(0, 1000))
def test_completeness_and_dummy(seed):
    bg, fg, names = normal_pair(6, 10, seed)
    fg["x4"] = bg["x4"]
    fg.loc[0, names] = bg.loc[0, names]
    models = network(names, seed), network(names, seed + 1)
    units = attribute(bg, fg, bg_model=models[0], fg_model=models[1], budget=90).units
    np.testing.assert_allclose(
        units["mechanism"] + units["inputs"], models[1](fg) - models[0](bg), atol=1e-10
    )
    assert (units[["input_x4", "se_input_x4"]] == 0).all(axis=None)
    assert units["se_mechanism"][0] == 0 < units["se_mechanism"][1]


def test_units_of_many_sizes_share_plans():
    bg, fg, names = normal_pair(40, 40)
    fg[names] = fg[names].where(np.arange(40) < np.arange(40)[:, None] // 3 + 17, bg[names])
    sampling_design.make_plan.cache_clear()
    options = {"model": lambda d: d[names].sum(axis=1) ** 2 + np.tanh(d["x0"] + d["x1"] + d["x2"])}
    units = attribute(bg, fg, **options).units
    steps, middle = fg[names] - bg[names], (bg[names] + fg[names]).sum(axis=1)
    expected = steps.mul(middle, axis=0).add_prefix("input_").iloc[:, 3:]
    assert abs(units[list(expected)] - expected).mean(axis=None) < 3e-4 * abs(expected).mean(
        axis=None
    )
    assert sampling_design.make_plan.cache_info().misses <= 7


def test_additive_models_come_out_exact():
    bg, fg, names = normal_pair(5, 60)
    units = attribute(bg, fg, model=lambda d: np.sin(d[names]).sum(axis=1), budget=1).units
    assert_matches(units, (np.sin(fg[names]) - np.sin(bg[names])).add_prefix("input_"), 1e-7)


def test_the_same_seed_gives_the_same_numbers_and_another_does_not(networks):
    options, causes, _ = networks
    first, again, other = (
        attribute(**options, budget=100, seed=s).units[causes] for s in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_the_kernels_shapley_vector_matches_the_definition():
    theta = gaussian_process.interaction_strengths(5, mechanism_first=True)
    point = np.array([1.0, -1, -1, 1, 1])

    def value(members):
        z = np.where(np.isin(range(5), list(members)), 1.0, -1.0)
        return (np.prod(1 + theta * z * point) - np.prod(1 - theta * z * point)) / 2

    expected = list(shapley(range(5), value).values())
    np.testing.assert_allclose(gaussian_process.shapley_of_kernel(point[None], theta)[0], expected)
