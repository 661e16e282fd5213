"""Returns: negative weights, and weights that add up to nothing."""

import numpy as np
import pandas as pd
import pytest
from shown import in_every_format

from unitdelta import UnitdeltaError, attribute, explain, load, series

TOTAL = {"model": "expr:p", "weight": "q", "total": True}


def snapshot(p, q, **more):
    return pd.DataFrame({"id": list("abc")[: len(p)], "p": p, "q": q, **more})


def steps(result):
    return result.bridge.set_index("step")["value"]


def test_a_size_is_weighted_by_absolute_weights():
    bg, fg = snapshot([10, 10], [10, -5]), snapshot([11, 14], [10, -5])
    result = attribute(bg, fg, **TOTAL, fail_if="mean_abs(delta) > 0.5")
    assert result.run["gates"][0]["value"] == pytest.approx((10 * 1 + 5 * 4) / 15)
    assert not result.passed
    assert result.summary.set_index("cause")["gross_share"]["input_p"] == 1


def test_a_segment_whose_weights_cancel_has_a_total_and_no_mean():
    bg = snapshot([10, 20, 7], [5, -5, 50], s=list("xxy"))
    fg = snapshot([11, 24, 8], [5, -5, 60], s=list("xxy"))
    attribute(bg, fg, **TOTAL, by="s", out="run")
    x = pd.read_csv("run/segments.csv").query("s == 'x' and cause == 'delta'").iloc[0]
    assert x["total"] == -15 and np.isnan(x["mean"]) and x["mean_abs"] == pytest.approx(2.5)
    assert all("inf" not in text for text in in_every_format(load("run")).values())


CANCELLING = {
    "nearly": (snapshot([10, 12, 20], [0.1, 0.2, -0.3]), snapshot([11, 12, 24], [5, 1, 3])),
    "exactly": (snapshot([10, 20], [5, -5]), snapshot([11, 24], [5, 3])),
}


@pytest.mark.parametrize("how", CANCELLING)
@pytest.mark.parametrize("reverse", [False, True])
def test_without_an_average_price_the_shift_is_all_volume(how, reverse):
    bg, fg = CANCELLING[how][:: -1 if reverse else 1]
    result = attribute(bg, fg, **TOTAL, hotspots="delta", out="run")
    expected = {
        "bg": (bg["p"] * bg["q"]).sum(),
        "volume": ((fg["q"] - bg["q"]) * (bg["p"] + fg["p"]) / 2).sum(),
        "mix": 0,
        "input_p": ((fg["p"] - bg["p"]) * (bg["q"] + fg["q"]) / 2).sum(),
        "fg": (fg["p"] * fg["q"]).sum(),
    }
    assert steps(result)[list(expected)].to_dict() == pytest.approx(expected)
    assert result.summary["mean"].isna().all() and result.summary["mean_abs"].notna().all()
    (warning,) = result.warnings
    assert f"In the {'foreground' if reverse else 'background'}, q adds up to nothing" in warning
    for text in in_every_format(load("run")).values():
        assert "nan" not in text.lower().split()


def test_a_series_goes_through_a_snapshot_whose_weights_cancel():
    cancelling, plain = CANCELLING["exactly"]
    result = series(plain, cancelling, plain, **TOTAL, out="run")
    assert result.bridge.query("step == 'fg'")["value"].tolist() == [-50, 127]
    assert result.plot()
    assert all("n/a" not in text for text in in_every_format(load("run")).values())


def test_a_gate_on_a_mean_that_does_not_exist_is_refused():
    with pytest.raises(UnitdeltaError, match="there is no mean"):
        attribute(*CANCELLING["exactly"], **TOTAL, fail_if="mean(delta) > 0")


def test_explained_rows_may_cancel():
    cancelling, plain = CANCELLING["exactly"]
    result = explain(plain, cancelling, **TOTAL, out="run")
    mean_price = 127 / 8
    expected = {"bg": 127, "volume": -8 * mean_price, "mechanism": 0, "input_p": -50}
    assert steps(result).to_dict() == pytest.approx(expected | {"skipped": 0, "fg": -50})
    assert in_every_format(load("run"))


@pytest.mark.parametrize("how", CANCELLING)
def test_a_reference_whose_weights_cancel_is_refused(how):
    with pytest.raises(UnitdeltaError, match="q adds up to nothing"):
        explain(*CANCELLING[how], **TOTAL)


@pytest.mark.parametrize("seed", range(12))
def test_a_sampled_reference_keeps_the_share_of_the_returns(seed):
    rng = np.random.default_rng(0)
    is_return = rng.random(400) < 0.42
    # Every row's output is 1, so drawing rows evenly along it cannot balance sales and returns.
    a = np.where(is_return, 2, 1) + rng.uniform(0, 1e-6, 400)
    bg = pd.DataFrame({"a": a, "b": 1 / a, "q": np.where(is_return, -1, 1)})
    fg = pd.DataFrame({"a": [3.0], "b": [5.0], "q": [1]})
    options = {"input": ["a", "b"], "weight": "q", "total": True, "reference_size": 16}
    result = explain(bg, fg, model=lambda rows: rows["a"] * rows["b"], seed=seed, **options)

    mean_a, mean_b = np.average(bg[["a", "b"]], axis=0, weights=bg["q"])
    a_first = 3 * mean_b - 1
    a_last = 3 * 5 - mean_a * 5
    assert result.units["input_a"][0] == pytest.approx((a_first + a_last) / 2, abs=1e-3)
