from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ROOT, assert_matches, panel, row, shapley, totals

from unitdelta import UnitdeltaError, causal

SHOPS = [ROOT / "sample_data" / f"shops_{week}.csv" for week in ("before", "after")]


def test_the_worked_chain():
    a = np.arange(1.0, 6)
    bg = pd.DataFrame({"id": range(5), "a": a, "b": 2 * a, "y": 6 * a})
    fg = pd.DataFrame({"id": range(5), "a": a + 2, "b": 3 * a + 7, "y": 9 * a + 21})
    units = causal(bg, fg, graph="a -> b -> y").units
    assert list(units)[:7] == [
        "id",
        "observed_bg",
        "observed_fg",
        "delta",
        "node_a",
        "node_b",
        "node_y",
    ]
    assert units.loc[0, ["node_a", "node_b"]].tolist() == pytest.approx([15, 9])
    assert (units["node_y"] == 0).all()


def test_given_functions():
    functions = {"b": (lambda d: 2 * d["a"], lambda d: 3 * d["a"] + 1), "y": lambda d: 3 * d["b"]}
    units = causal(
        row(a=1, b=2, y=6),
        row(a=3, b=10, y=30),
        graph=[("a", "b"), ("b", "y")],
        functions=functions,
    ).units
    assert units.loc[0, ["node_a", "node_b", "node_y"]].tolist() == [15, 9, 0]


@pytest.mark.parametrize("pooled", [False, True])
def test_against_the_definition(pooled):
    frames = panel(60)
    formulas = {"b": "b ~ a + region", "y": "y ~ a + b"}
    fits = {
        n: [smf.ols(f, pd.concat(frames) if pooled else frame).fit() for frame in frames]
        for n, f in formulas.items()
    }

    def value(members):
        side = {name: int(f"node_{name}" in members) for name in ("a", "region", "b", "y")}
        state = pd.DataFrame({name: frames[side[name]][name] for name in ("a", "region")})
        for name in formulas:
            fit, own = fits[name][side[name]], frames[side[name]]
            state[name] = fit.predict(state) + own[name] - fit.predict(own)
        return state["y"].to_numpy()

    units = causal(*frames, graph="a, region -> b\na, b -> y\na -> flag", pooled=pooled).units
    assert_matches(
        units, pd.DataFrame(shapley(["node_a", "node_region", "node_b", "node_y"], value))
    )
    assert (units["node_flag"] == 0).all()


@pytest.mark.parametrize("options", [{}, {"pooled": True}, {"fit": "gbm", "pooled": True}])
def test_a_fault_upstream_is_blamed_on_its_own_node(options):
    result = causal(*SHOPS, graph=ROOT / "sample_data" / "shops.dot", **options)
    shares = result.summary.set_index("cause")["share"]
    assert shares["node_lead_days"] == pytest.approx(1, abs=0.06)
    assert abs(shares[["node_in_stock", "node_sales"]]).max() < 0.06
    sales = [pd.read_csv(path)["sales"] for path in SHOPS]
    np.testing.assert_allclose(
        result.units.filter(regex="^node_").sum(axis=1), sales[1] - sales[0], atol=1e-8
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"order": "b,region"}, {"group": "g=a,region"}, {"group": "g=a,y"}, {"pooled": True}],
)
def test_paths_equal_enumeration(options):
    bg, fg = (f.assign(c=f["a"] * f["b"] + f["y"]) for f in panel())
    graph = "a, region -> b -> y; flag, b -> c -> y; region -> y"
    ours, enumerated = (causal(bg, fg, graph=graph, solver=s, **options) for s in ("auto", "exact"))
    assert ("paths" in ours.run["why"]) == (options != {"group": "g=a,y"})
    pd.testing.assert_frame_equal(ours.units[list(enumerated.units)], enumerated.units, atol=1e-9)


def test_thirty_nodes():
    rng, names = np.random.default_rng(0), [f"n{number}" for number in range(30)]
    noise = rng.normal(size=(2, 80, 30))
    noise[1, :, 11] += 5
    bg, fg = (pd.DataFrame(own.cumsum(axis=1), columns=names).assign(id=range(80)) for own in noise)
    result = causal(bg, fg, graph=" -> ".join(names), budget=200)
    sampled = causal(bg, fg, graph=" -> ".join(names), solver="sampled", budget=400).units
    assert result.run["exact"]
    np.testing.assert_allclose(
        result.units.filter(like="node_")[sampled.filter(regex="^node_").columns],
        sampled.filter(regex="^node_"),
        atol=0.02,
    )
    np.testing.assert_allclose(
        result.units.filter(regex="^node_").sum(axis=1), fg["n29"] - bg["n29"], atol=1e-8
    )
    assert totals(result).drop("delta").idxmax() == "node_n11"


@pytest.mark.parametrize(
    "text",
    [
        'digraph "my graph" {\n  rankdir=LR; node [shape=box]\n'
        '  "A" -> b [label="x -> z"]; // note\n  {a b} -> y;\n}',
        "digraph { {a -> b} -> y }",
        'digraph { a:e -> "b":w:n; {subgraph s {a b}} -> y }',
        "strict digraph { subgraph cluster_0 { a -> b } a -> y; b -> y }",
        "\ufeff# a comment\r\na->b->y\r\n\r\n  a  ->  y ;\r\n",
    ],
)
def test_graph_files(text):
    Path("graph").write_text(text, encoding="utf-8")
    expected = causal(*panel(), graph={"b": ["a"], "y": ["a", "b"]}).units
    assert_matches(causal(*panel(), graph="graph").units, expected)


def test_order_groups_and_intervals():
    bg, fg = panel()
    result = causal(
        bg, fg, graph="a -> b -> y\nregion -> y", group="up=a,b", order="y", bootstrap=9
    )
    slope, effect = (lambda fit: (fit.params["b"], fit.predict))(
        smf.ols("y ~ b + region", fg).fit()
    )
    np.testing.assert_allclose(result.units["node_up"], slope * (fg["b"] - bg["b"]), atol=1e-9)
    np.testing.assert_allclose(
        result.units["node_y"], fg["y"] - effect(fg) + effect(bg) - bg["y"], atol=1e-9
    )
    assert (result.units["low_node_y"] <= result.units["high_node_y"]).all()


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("a -> b -> y -> a", "cycle: a -> b -> y -> a"),
        ("a -> a", "cycle: a -> a"),
        ("aa -> y", "no column aa"),
        ("digraph { a -> y; ghost }", "no column ghost"),
        ("a -> region -> y", "noise of node region cannot be recovered"),
        ("a -> flag -> y", "noise of node flag cannot be recovered"),
        ("a -> b\na -> region", "ends in b, region"),
        ("a -> y\nb y", "line 2"),
        ("digraph { a -> }", "not valid DOT"),
        ("digraph { a -> y [dir=back] }", "a -> y is not drawn as it is written"),
        ('digraph { edge [style="invis"]; a -> y }', "not drawn as it is written"),
        (["a->y"], "cannot be read"),
        ({"y": None}, "cannot be read"),
        (5, "cannot be read"),
        ("missing.dot", "cannot be read"),
    ],
)
def test_bad_graphs(graph, message, capsys):
    with pytest.raises(UnitdeltaError, match=message):
        causal(*panel(), graph=graph)
    assert capsys.readouterr().out == ""
