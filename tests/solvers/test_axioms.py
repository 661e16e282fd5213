"""Every route against the definition. A new solver or game earns a row in ROUTES."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_matches, brute_force, change_value, normal_pair, shapley
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from unitdelta import UnitdeltaError, attribute


def linear(X, y):
    return Ridge().fit(X, y)


def forest(X, y):
    return ExtraTreesRegressor(3, random_state=0).fit(X, y)


def boosted(X, y):
    return GradientBoostingRegressor(n_estimators=4, random_state=0).fit(X, y)


# The two models, the options, and the solver that the run should report.
ROUTES = {
    "closed form": (linear, linear, {}, "additive"),
    "trees": (forest, boosted, {}, "tree"),
    "linear to trees": (linear, forest, {}, "tree"),
    "trees to linear": (boosted, linear, {}, "tree"),
    "one forest": (forest, None, {}, "tree"),
    "enumeration": (forest, boosted, {"solver": "exact"}, "exact"),
    "linear as a black box": (linear, linear, {"method": "fine", "solver": "exact"}, "exact"),
}
cases = st.tuples(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([0.0, 0.5, 1.0]))


def build(route, seed, inputs, changing):
    rng = np.random.default_rng(seed)
    bg, fg, names = normal_pair(12, inputs, seed)
    fg[names] = fg[names].where(rng.random((12, inputs)) < changing, bg[names])
    first, second, options, solver = ROUTES[route]
    models = [
        make(pd.concat([bg, fg])[names], rng.normal(size=24)) for make in (first, second) if make
    ]
    options = {"bg_model": models[0], "fg_model": models[-1], **options}
    functions = [
        lambda d, model=model: model.predict(d[names]) for model in (models[0], models[-1])
    ]
    return bg, fg, names, options, functions, solver


@pytest.mark.parametrize("route", ROUTES)
@given(case=cases)
def test_definition_completeness_and_dummy(route, case):
    bg, fg, names, options, functions, solver = build(route, *case)
    result = attribute(bg, fg.iloc[::-1], **options)
    units = result.units
    assert (result.run["solver"], result.run["exact"]) == (solver, True)
    assert_matches(units, brute_force(*functions, bg, fg, names))
    contributions = units[[f"input_{name}" for name in names]].to_numpy()
    np.testing.assert_allclose(contributions.sum(axis=1), units["inputs"], atol=1e-12)
    np.testing.assert_allclose(
        units["mechanism"] + units["inputs"], functions[1](fg) - functions[0](bg), atol=1e-12
    )
    assert (contributions[(bg[names] == fg[names]).to_numpy()] == 0).all()
    assert (units["mechanism"] == 0).all() == (options["bg_model"] is options["fg_model"])


@pytest.mark.parametrize("route", ROUTES)
@given(
    seed=st.integers(0, 10**6),
    order=st.lists(st.sampled_from(["mechanism", "pair", "x2", "x3"]), unique=True),
)
@pytest.mark.sweep
def test_orders_and_groups(route, seed, order):
    bg, fg, _, options, functions, solver = build(route, seed, 4, 0.8)
    result = attribute(bg, fg, order=order, group={"pair": ["x0", "x1"]}, **options)
    causes = {"input_pair": ["x0", "x1"], "input_x2": ["x2"], "input_x3": ["x3"]}
    value = change_value(*functions, bg, fg, causes)
    expected, switched = {}, frozenset()
    for name in order:
        cause = name if name == "mechanism" else f"input_{name}"
        expected[cause] = value(switched | {cause}) - value(switched)
        switched |= {cause}
    rest = [cause for cause in ("mechanism", *causes) if cause not in switched]
    expected |= shapley(rest, lambda members: value(members | switched))
    assert result.run["solver"] == solver
    assert_matches(result.units, pd.DataFrame(expected))


@pytest.mark.parametrize("route", ["closed form", "trees", "linear to trees"])
def test_coarse_is_the_two_player_game(route):
    bg, fg, names, options, functions, _ = build(route, 1, 4, 1.0)
    units = attribute(bg, fg, method="coarse", **options).units
    assert_matches(units, brute_force(*functions, bg, fg, {"inputs": names}))
    assert not any(name.startswith(("input_", "se_")) for name in units)


@given(case=cases)
def test_theorem_2_linear_equals_fine(case):
    bg, fg, _, options, _, _ = build("closed form", *case)
    closed = attribute(bg, fg, method="linear", **options).units
    assert_matches(attribute(bg, fg, method="fine", solver="exact", **options).units, closed)


def test_a_path_with_more_players_than_a_word_holds():
    """The tree is a chain that adds each flag's rank if no earlier flag is set."""
    count = 70
    names = [f"x{number}" for number in range(count)]
    X = pd.DataFrame(np.vstack([np.eye(count), np.zeros(count)]), columns=names)
    models = [
        DecisionTreeRegressor(random_state=s).fit(
            X, np.random.default_rng(s).normal(size=count + 1)
        )
        for s in (0, 1)
    ]
    assert models[0].get_depth() > 64
    rng = np.random.default_rng(0)
    bg = pd.DataFrame(np.zeros((20, count)), columns=names).assign(id=range(20))
    fg, changed = bg.copy(), names[::12]
    bg[changed], fg[changed] = rng.integers(0, 2, (2, 20, len(changed)))
    result = attribute(bg, fg, bg_model=models[0], fg_model=models[1])
    functions = [lambda d, model=model: model.predict(d[names]) for model in models]
    assert result.run["solver"] == "tree"
    assert_matches(result.units, brute_force(*functions, bg, fg, changed))


def test_enumeration_streams_in_blocks():
    """A product of k inputs that each go from 0 to 1 gives each 1/k."""
    names = [f"x{number}" for number in range(17)]
    bg, fg = (pd.DataFrame({"id": [1], **dict.fromkeys(names, value)}) for value in (0, 1))
    units = attribute(bg, fg, model=f"expr:{'*'.join(names)} + 5 * x16", solver="exact").units
    assert units.filter(regex="^input_").iloc[0].tolist() == pytest.approx(
        [1 / 17] * 16 + [5 + 1 / 17]
    )


def test_enumeration_refuses_more_than_30_changed_inputs():
    bg, fg, _ = normal_pair(3, 31)
    with pytest.raises(UnitdeltaError, match="up to 30 changed inputs, and a unit has 31"):
        attribute(bg, fg, model=lambda d: d.prod(axis=1), solver="exact")


def test_only_changed_inputs_are_enumerated():
    bg, _, names = normal_pair(500, 40)
    fg, rows = bg.assign(x3=0.0, x7=1.0), []
    result = attribute(bg, fg, model=lambda d: rows.append(len(d)) or d[names].prod(axis=1), jobs=1)
    assert result.run["exact"]
    assert sum(rows) < 500 * 8


def test_large_float32_outputs_raise_no_false_alarm():
    bg, fg, names = normal_pair(200, 4)

    def model(frame):
        return (frame[names].to_numpy(np.float32) @ np.float32([3, 1, 4, 1])) ** 2 + np.float32(1e7)

    assert_matches(
        attribute(bg, fg, model=model).units, brute_force(model, model, bg, fg, names), 1
    )
