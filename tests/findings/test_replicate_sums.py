"""The bootstrap's sums per segment, in memory and in a temporary file."""

import pickle
import tempfile

import numpy as np
import pytest
from helpers import panel

from unitdelta import UnitdeltaError, attribute
from unitdelta.engine import chunks
from unitdelta.findings.shared import replicate_sums, spooled_sums
from unitdelta.findings.shared.spooled_sums import SpooledSums


@pytest.fixture(params=[1, 2_000, 10**9], ids=["in a file", "moving to a file", "in memory"])
def anywhere(request, monkeypatch):
    monkeypatch.setattr(spooled_sums, "_MOST_BYTES_IN_MEMORY", request.param)


def test_sums_add_up_by_key_and_survive_pickling(anywhere):
    rng = np.random.default_rng(0)
    expected = np.zeros((2, 3, 100))
    tally = SpooledSums([], np.empty((2, 3, 0)))
    for _ in range(30):
        keys = rng.choice(100, size=20, replace=False).tolist()
        sums = rng.normal(size=(2, 3, 20))
        expected[..., keys] += sums
        sent = pickle.dumps(SpooledSums(keys, sums))
        tally = tally.merge(pickle.loads(sent))
    seen = np.flatnonzero(expected[0, 0]).tolist()
    np.testing.assert_array_equal(tally.at(seen), expected[..., seen])


@pytest.mark.parametrize("options", [{}, {"weight": "w"}])
def test_a_segment_of_equal_units_has_their_interval(options, anywhere, monkeypatch):
    monkeypatch.setattr(chunks, "_CELLS", 200)
    monkeypatch.setattr(replicate_sums, "_BLOCK_CELLS", 1_000)
    rng = np.random.default_rng(0)
    originals = rng.integers(40, size=120)
    bg, fg = (
        frame.iloc[originals].assign(id=range(120), original=originals, w=rng.uniform(1, 3, 120))
        for frame in panel(40)
    )
    result = attribute(bg, fg, formula="y ~ a + b", by="original", bootstrap=9, **options)
    units = result.units.groupby("original").first()
    for bound in ("low", "high"):
        segments = result.segments.pivot(index="original", columns="cause", values=bound)
        expected = units[[f"{bound}_{cause}" for cause in segments]]
        np.testing.assert_allclose(segments, expected, atol=1e-12)


def test_a_temporary_file_that_cannot_be_made_is_explained(monkeypatch, tmp_path):
    monkeypatch.setattr(spooled_sums, "_MOST_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(UnitdeltaError, match="Set TMPDIR"):
        attribute(*panel(), by="region", bootstrap=3)
