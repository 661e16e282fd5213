"""Options crossed at random, on snapshots with entries, exits, gaps, and zero and negative weights.

The tables are held against pandas on the snapshots, and every format against the tables.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import brute_force
from shown import tables_in_every_format

import unitdelta

MODELS = ["a + 2 * b", "a * b + 1", "3 * a - b"]
CAUSES = ["mechanism", "input_a", "input_b"]


@dataclass
class Case:
    command: str
    frames: list
    models: list
    options: dict

    @classmethod
    def drawn(cls, seed):
        rng = np.random.default_rng(seed)

        def sometimes(chance=0.5):
            return bool(rng.random() < chance)

        command = ["attribute", "attribute", "series", "explain"][seed % 4]
        count = 3 if command == "series" else 2
        options = {"total": sometimes(), "top": 9, "max_skipped": 1, "detail": sometimes(0.3)}
        options |= {"weight": "w"} if sometimes(0.7) else {}
        options |= {"by": "team"} if sometimes(0.7) else {}
        options |= {"target": "y"} if sometimes(0.3) else {}
        options |= {"hotspots": "delta"} if sometimes(0.2) else {}
        options |= {"cutoff": 6} if command != "explain" and sometimes(0.3) else {}
        # Halves add up exactly, so that weights often cancel within a segment.
        weights = [-1.5, -0.5, 0, 0.5, 1, 1.5] if options["total"] else [0, 0.5, 1, 4]

        def snapshot(is_population):
            ids = np.r_[0, 1, 2 + np.flatnonzero(rng.random(rng.integers(2, 14)) < 0.8)]
            frame = pd.DataFrame({"id": ids, "team": np.array(["p", "q", "r", None])[ids % 4]})
            for name in "aby":
                is_gap = (ids > 1) & (rng.random(len(ids)) < 0.1)
                frame[name] = np.where(is_gap, np.nan, rng.normal(3, 1, len(ids)))
            frame["w"] = np.where(ids > 1, rng.choice(weights, len(ids)), 1)
            frame.loc[0, "w"] = 40 if is_population else 1  # a reference must have a mean
            return frame

        frames = [snapshot(command == "explain" and not n) for n in range(count)]
        return cls(command, frames, list(rng.choice(MODELS, count)), options)

    def run(self):
        specs = [f"expr:{model}" for model in self.models]
        if self.command == "series":
            return unitdelta.series(self.frames, model=specs, **self.options, out="run")
        command = getattr(unitdelta, self.command)
        return command(
            *self.frames, bg_model=specs[0], fg_model=specs[1], **self.options, out="run"
        )

    def present(self, position):
        """One snapshot's rows by id, with their weight, output and value in the figure."""
        frame = self.frames[position].set_index("id")
        if "weight" not in self.options:
            frame["w"] = 1.0
        frame["output"] = frame.eval(self.models[position])
        frame["value"] = frame["y" if "target" in self.options else "output"]
        return frame[frame["w"] != 0]

    def figure(self, position):
        rows = self.present(position).dropna(subset="value")
        total = (rows["w"] * rows["value"]).sum()
        return total if self.options["total"] else total / rows["w"].sum()


def of_step(table, step):
    if table is None or "time_bg" not in table:
        return table
    return table[table["time_bg"] == str(step + 1)].drop(columns=["time_bg", "time_fg"])


def statistics(values, weights, everyones_weights):
    """total, mean and mean_abs, as the manual defines them. Weights have a column per snapshot."""
    with np.errstate(all="ignore"):
        shares = (weights / everyones_weights.sum()).sum(axis=1, skipna=False)
        has_mean = np.isfinite(shares).all() and abs(shares.sum()) > 1e-9
    sizes = (weights.abs() / everyones_weights.abs().sum()).sum(axis=1)
    return [
        (values * weights.mean(axis=1)).sum(),
        (values * shares).sum() / shares.sum() if has_mean else np.nan,
        (values.abs() * sizes).sum() / sizes.sum(),
    ]


def check_step(case, result, step):
    bg, fg = case.present(step), case.present(step + 1)
    units = of_step(result.units, step).set_index("id")
    weights = pd.DataFrame({"fg": fg["w"][units.index]})
    if case.command == "explain":
        assert set(units.index) == set(fg.dropna(subset="output").index)
    else:
        both = bg.dropna(subset="output").index.intersection(fg.dropna(subset="output").index)
        assert set(units.index) == set(both)
        old, new = (lambda rows, m=model: rows.eval(m) for model in case.models[step : step + 2])
        expected = brute_force(old, new, bg.loc[units.index], fg.loc[units.index], ["a", "b"])
        np.testing.assert_allclose(units[CAUSES], expected[CAUSES], atol=1e-9)
        weights["bg"] = bg["w"][units.index]

    columns = ["total", "mean", "mean_abs"]
    summary = of_step(result.summary, step).set_index("cause")
    for cause in [*CAUSES, "delta"]:
        expected = statistics(units[cause], weights, weights)
        np.testing.assert_allclose(summary.loc[cause, columns], expected, atol=1e-9)
    if "by" in case.options:
        segments = of_step(result.segments, step).query("cause == 'delta'").fillna({"team": "-"})
        teams = fg["team"][units.index].fillna("-")
        assert set(segments["team"]) == set(teams)
        for team, row in segments.set_index("team").iterrows():
            inside = teams == team
            expected = statistics(units["delta"][inside], weights[inside], weights)
            np.testing.assert_allclose(row[columns].astype(float), expected, atol=1e-9)

    bridge = of_step(result.bridge, step).set_index("step")["value"]
    ends = [case.figure(step), case.figure(step + 1)]
    assert bridge[["bg", "fg"]].tolist() == pytest.approx(ends, abs=1e-9)
    assert bridge.drop("fg").sum() == pytest.approx(bridge["fg"], abs=1e-9)
    assert bridge.abs().max() < 1e5
    if case.options["total"]:
        ledger = of_step(result.ledger, step)[bridge.index]
        np.testing.assert_allclose(ledger.sum(), bridge, atol=1e-9)
        np.testing.assert_allclose(ledger.drop(columns="fg").sum(axis=1), ledger["fg"], atol=1e-9)
    if case.options["total"] and "by" in case.options:
        by_step = of_step(result.table("bridge_segments"), step).groupby("step")["value"].sum()
        np.testing.assert_allclose(by_step[bridge.index], bridge, atol=1e-9)


@pytest.mark.parametrize("seed", range(90))
@pytest.mark.sweep
def test_the_tables_agree_with_pandas(seed):
    case = Case.drawn(seed)
    result = case.run()
    for step in range(len(case.frames) - 1):
        check_step(case, result, step)


def expected_rows(case, result):
    """Per table title and row label, the first figures that the row must show."""
    expected = {}
    if case.options["total"] or "weight" in case.options:
        steps = result.bridge.groupby("step")["value"].sum().drop(["bg", "fg"])
        steps = steps[steps.abs() > 1e-9].rename(lambda step: step.removeprefix("input_"))
        expected["Bridge"] = {step: [value] for step, value in steps.items()}
    elif case.command != "series":
        means = result.summary.set_index("cause")["mean"]
        expected["Cause"] = {cause: [means[cause]] for cause in ("mechanism", "inputs")}
    if "by" in case.options and case.command != "series":
        if case.options["total"]:
            rows = result.table("bridge_segments").fillna({"team": "(missing)"})
            ends = rows.pivot(index="team", columns="step", values="value")[["bg", "fg"]]
            figures = ends[(ends["fg"] - ends["bg"]).abs() > 1e-9]
        else:
            rows = result.segments.query("cause == 'delta'").fillna({"team": "(missing)"})
            figures = rows.set_index("team")[["units", "total", "mean"]]
        expected["By team"] = {team: row.tolist() for team, row in figures.iterrows()}
    return expected


@pytest.mark.parametrize("seed", range(18))
@pytest.mark.sweep
def test_every_format_shows_the_tables_figures(seed):
    case = Case.drawn(seed)
    expected = expected_rows(case, case.run())
    formats = tables_in_every_format(unitdelta.load("run"))
    for name, tables in formats.items():
        for title, rows in expected.items():
            for label, figures in rows.items():
                shown = tables[title][label][: len(figures)]
                if (name, title) == ("xlsx", "By team") and case.options["total"]:
                    shown[1] = tables[title][label][-2]  # the steps stand between the two ends
                assert shown == pytest.approx(figures, rel=0.006, abs=1e-9), (name, title, label)
        # Whatever the console has in a table, every other format has too.
        for title in ("Cause", "Moved most", "Furthest out", "Crossed 6", "Mean per step"):
            for label, cells in formats["console"].get(title, {}).items():
                figures = [cell for cell in cells if isinstance(cell, float)]
                if figures:
                    shown = [cell for cell in tables[title][label] if not isinstance(cell, str)]
                    assert shown == pytest.approx(figures, rel=0.006, abs=6e-4), (
                        name,
                        title,
                        label,
                    )
