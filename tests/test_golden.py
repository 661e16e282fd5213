"""Every command and route against its recorded numbers.

When a result is meant to change, record it again: python tests/test_golden.py NAME...
"""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import PANEL, PSID, ROOT, normal_pair, panel
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from unitdelta import attribute, causal, compare, explain, review, series

FOLDER = ROOT / "tests" / "golden"
SHOPS = [ROOT / "sample_data" / f"shops_{week}.csv" for week in ("before", "after")]
GRAPH = ROOT / "sample_data" / "shops.dot"
ORDERS = ROOT / "sample_data" / "orders.csv"
TABLES = [
    "summary",
    "segments",
    "excluded",
    "direct",
    "bridge",
    "bridge_segments",
    "ledger",
    "hotspots",
    "mechanism",
    "levels",
    "drivers",
    "performance",
    "performance_causes",
    "decisions",
]
KEYS = ("method", "solver", "exact", "counts", "bridge", "output", "scale", "causes", "defaults")
GATES = ["p_value(mechanism) < 0.01", "gross_share(input_*) > 0.3", "fraction(left) > 0"]
BG, FG = panel(120)
BG, FG = BG[:110].assign(a=BG["a"].mask(BG["id"] == 20)), FG[6:][::-1]
WIDE = normal_pair(30, 12)[:2]


def trained(kind, target, **settings):
    models = [
        kind(max_depth=3, random_state=0, **settings).fit(f[["a", "b"]], target(f))
        for f in (BG.dropna(), FG)
    ]
    return {"bg_model": models[0], "fg_model": models[1]}


def trees():
    return trained(DecisionTreeRegressor, lambda f: f["y"])


def boosters():
    return trained(GradientBoostingClassifier, lambda f: f["y"] > 2, n_estimators=5)


def classes():
    return [frame.assign(y=frame["y"] > 2) for frame in (BG, FG)]


def weighted():
    """The same snapshots with a quantity, which is 0 for some units."""
    return [frame.assign(q=(frame["id"] * step) % 7) for frame, step in ((BG, 1), (FG, 3))]


def retrained():
    features = ["a", "b"]
    rows = BG.dropna()[10:]
    return DecisionTreeRegressor(max_depth=3, random_state=0).fit(rows[features], rows["y"])


def month_close():
    return attribute(
        ORDERS,
        time="date",
        period="month",
        bg_time="previous",
        fg_time="latest",
        id="product",
        sum=["revenue", "quantity"],
        define="price=revenue/quantity",
        model="expr:price",
        weight="quantity",
        total=True,
        by="region",
    )


CASES = {
    "ols": lambda: attribute(*PSID, by="south"),
    "ols-gaps": lambda: attribute(BG, FG, by=["region", "flag"], fail_if=GATES),
    "formula": lambda: attribute(BG, FG, formula="y ~ bs(b, df=4) + a * region"),
    "coarse": lambda: attribute(BG, FG, method="coarse"),
    "order": lambda: attribute(BG, FG, order="a,mechanism", group="g=b,flag"),
    "logit": lambda: attribute(*classes(), fit="logit", fail_if=GATES),
    "logit-margin": lambda: attribute(*classes(), fit="logit", scale="margin"),
    "gbm": lambda: attribute(BG, FG, fit="gbm"),
    "trees": lambda: attribute(BG, FG, **trees(), target="y"),
    "probability": lambda: attribute(BG, FG, **boosters()),
    "new-feature": lambda: attribute(
        BG.drop(columns="b"), FG, bg_model="expr:a", fg_model="expr:a*b"
    ),
    "sampled": lambda: attribute(*WIDE, model=lambda d: np.tanh(d.sum(axis=1)), budget=200),
    "bootstrap": lambda: attribute(BG, FG, bootstrap=20, by="flag"),
    "series": lambda: series(PANEL, time="year", by="south", fail_if=GATES[1]),
    "series-models": lambda: series(BG, FG, BG, model=["expr:a", "expr:a*b", "expr:b"]),
    "causal": lambda: causal(*SHOPS, graph=GRAPH, by="format"),
    "causal-pooled": lambda: causal(*SHOPS, graph=GRAPH, pooled=True, order="lead_days"),
    "causal-gbm": lambda: causal(BG, FG, graph="a, region -> b -> y", fit="gbm"),
    "explain": lambda: explain(BG, FG, by="region", fail_if=GATES[0]),
    "explain-itself": lambda: explain(FG),
    "explain-trees": lambda: explain(BG, FG, **trees()),
    "explain-probability": lambda: explain(BG, FG, **boosters()),
    "explain-drawn": lambda: explain(BG, FG, model="expr:a * b", reference_size=20),
    "conditional": lambda: explain(BG, FG, model="expr:a * b", reference="conditional"),
    "gaussian": lambda: explain(*WIDE, model="expr:x0 * x1", reference="conditional"),
    "neighbourhood": lambda: explain(BG, FG, model="expr:a * b", reference="neighbourhood"),
    "weight": lambda: attribute(*weighted(), weight="q", by="region"),
    "weight-bootstrap": lambda: attribute(*weighted(), weight="q", bootstrap=20, by="flag"),
    "total": lambda: attribute(BG, FG, total=True, by="region", fail_if="relative(change) > 0"),
    "total-weight": lambda: attribute(*weighted(), weight="q", total=True, by="region"),
    "total-month": month_close,
    "total-series": lambda: series(*weighted(), weighted()[0], weight="q", total=True),
    "total-explain": lambda: explain(*weighted(), weight="q", total=True, by="flag"),
    "total-causal": lambda: causal(*SHOPS, graph=GRAPH, total=True),
    "detail": lambda: attribute(*PSID, detail=True),
    "detail-zero": lambda: attribute(BG, FG, origin="zero", reasons=2),
    "detail-weight": lambda: attribute(*weighted(), weight="q", detail=True, **boosters()),
    "same-rows": lambda: attribute(FG, **trees()),
    "cutoff": lambda: attribute(BG, FG, **boosters(), cutoff=0.6, fail_if="fraction(crossed) > 0"),
    "noise-model": lambda: attribute(
        BG, FG, **trees(), detail=True, noise_model=retrained(), fail_if="noise_ratio(*) > 2"
    ),
    "hotspots": lambda: attribute(*PSID, hotspots=["delta", "mechanism"]),
    "hotspots-weight": lambda: attribute(*PSID, hotspots="mechanism", weight="weeks"),
    "compare": lambda: compare(*PSID, by="south", fail_if="low(mechanism) > 0"),
    "compare-quantile": lambda: compare(*PSID, metric="p90", weight="weeks", fit="ols"),
    "compare-pairs": lambda: compare(*classes(), **boosters(), budget=1),
    "compare-auc": lambda: compare(*classes(), **boosters(), target="y", metric="auc", budget=1),
    "review": lambda: review(classes()[1], **boosters(), target="y", cutoff=0.6),
    "offset": lambda: attribute(BG, FG, offset="b"),
    "offset-logit": lambda: attribute(*classes(), fit="logit", offset="a"),
}


def observed(name):
    result = CASES[name]()
    units = result.table("units")
    tables = {} if units is None else {"units": units[:: len(units) // 5]}
    for table in TABLES:
        if (frame := result.table(table)) is not None:
            tables[table] = frame[:40]
    return {
        "tables": {
            name: json.loads(frame.to_json(orient="split", index=False, double_precision=12))
            for name, frame in tables.items()
        },
        "record": {key: result.run[key] for key in KEYS if key in result.run},
        "gates": [[gate["failed"], gate["value"]] for gate in result.run["gates"]],
        "warnings": len(result.warnings),
    }


@pytest.mark.parametrize("name", CASES)
def test_the_numbers_are_as_recorded(name):
    now, then = observed(name), json.loads((FOLDER / f"{name}.json").read_text())
    for table in then["tables"]:
        frames = (pd.DataFrame(**run["tables"][table]) for run in (now, then))
        pd.testing.assert_frame_equal(*frames, rtol=1e-7, atol=1e-9, obj=table)
    bridges = [run["record"].pop("bridge", {}) for run in (now, then)]
    assert bridges[0] == pytest.approx(bridges[1], abs=1e-9)
    assert now["record"] == then["record"]
    assert now["gates"] == [pytest.approx(gate, rel=1e-6) for gate in then["gates"]]
    assert now["warnings"] == then["warnings"]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        (FOLDER / f"{name}.json").write_text(json.dumps(observed(name)) + "\n")
