"""What a maintainer who adds a finding can rely on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, record_of

from unitdelta import attribute, findings, series
from unitdelta.figures.weighting import Average
from unitdelta.findings.base import Finding, Meter
from unitdelta.findings.shared.record_keys import refuse_shared_keys
from unitdelta.sections.blocks import Fact


@dataclass(frozen=True)
class MeanDelta(Finding):
    mean: float

    key = "mean_delta"

    @classmethod
    def meter(cls, options, schema):
        return MeanDeltaMeter()

    def show(self, run, room):
        yield Fact("Again", f"{self.mean:g}")


class MeanDeltaMeter(Meter):
    def measure(self, chunk):
        return Average.of(chunk.causes["delta"], chunk.weights)

    def finish(self, tally, results):
        return MeanDelta(tally.mean)


@pytest.fixture
def with_mean_delta(monkeypatch):
    monkeypatch.setattr(findings, "FINDINGS", (*findings.FINDINGS, MeanDelta))


def test_an_average_weighs_a_unit_by_its_share_in_both_snapshots(with_mean_delta):
    bg = pd.DataFrame({"id": [1, 2], "x": 0, "w": [1, 3]})
    result = attribute(bg, bg.assign(x=[10, 20], w=[5, 5]), model="expr:x", weight="w")
    shares = np.mean([[0.25, 0.75], [0.5, 0.5]], axis=0)
    assert result.run["mean_delta"] == {"mean": pytest.approx(shares @ [10, 20])}


@pytest.mark.parametrize(("top", "shown"), [(5, ["2 to 3: 4"]), (6, ["1 to 2: 1", "2 to 3: 4"])])
def test_a_series_screen_has_only_the_latest_step(with_mean_delta, top, shown):
    frames = [pd.DataFrame({"id": [1], "x": x}) for x in (0, 1, 5)]
    lines = repr(series(frames, model="expr:x", top=top)).splitlines()
    assert [line.removeprefix("Again").strip() for line in lines if "Again" in line] == shown


@pytest.mark.parametrize("key", sorted({"steps", *record_of(ROOT / "tests/released/2/run")}))
def test_no_key_of_a_record_can_be_overwritten(key):
    @dataclass(frozen=True)
    class Clashing(Finding):
        __annotations__ = {key: float}

    Clashing.key = ""
    with pytest.raises(TypeError, match=f"Clashing would store {key} in run.json"):
        refuse_shared_keys([*findings.findings_of("attribute"), Clashing])
