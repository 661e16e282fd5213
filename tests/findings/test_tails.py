"""Gates on the largest contributions agree with NumPy to 1%."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest

from unitdelta import attribute
from unitdelta.findings.tails import Sketch

LEVELS = {"p50_abs": 50, "p90_abs": 90, "p95_abs": 95, "p99_abs": 99, "max_abs": 100}


@pytest.mark.parametrize("units", [1, 2, 7, 70_000])
def test_gates_equal_numpy(units):
    rng = np.random.default_rng(units)
    moves = {"a": rng.standard_cauchy(units), "b": rng.normal(size=units) * 1e-9, "c": 0.0}
    moves["b"][::3] = 0
    fg = pd.DataFrame(moves).assign(id=np.arange(units))
    rules = {
        f"{gate}(input_{name}) > 1e99": np.percentile(abs(fg[name]), level)
        for gate, level in LEVELS.items()
        for name in moves
    }
    result = attribute(fg.assign(a=0.0, b=0.0), fg, model="expr:a + b + c", fail_if=list(rules))
    found = [gate["value"] for gate in result.run["gates"]]
    np.testing.assert_allclose(found, list(rules.values()), rtol=0.01)


def test_one_unit_that_moved_far_fails_a_gate_that_the_mean_passes():
    bg = pd.DataFrame({"id": range(1000), "x": 0.0})
    rules = ["mean_abs(input_x) > 1", "max_abs(input_x) > 49.99", "max_abs(input_x) > 50"]
    result = attribute(bg, bg.assign(x=-50.0 * (bg["id"] == 7)), model="expr:x", fail_if=rules)
    assert [gate["failed"] for gate in result.run["gates"]] == [False, True, False]


@pytest.mark.filterwarnings("error")
def test_pieces_merge_to_the_whole():
    values = np.random.default_rng(0).lognormal(0, 8, 5000) * (np.arange(5000) % 4 > 0)
    pieces = [np.array([np.nan]), *np.split(values, [1, 40, 3000])]
    sketch = reduce(Sketch.merge, map(Sketch.of, pieces))
    levels = [0.1, 0.5, 0.9, 0.99, 1]
    np.testing.assert_allclose(
        list(map(sketch.quantile, levels)), np.quantile(values, levels), rtol=0.01
    )
