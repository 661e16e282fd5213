"""A large text file's cells wait on disk, and read as they do from memory."""

import errno
import gc
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import PANEL, panel, save

from unitdelta import UnitdeltaError, attribute, series
from unitdelta.execution.local import on_threads, using_cores
from unitdelta.options import FileOptions
from unitdelta.snapshots.formats import open_path
from unitdelta.snapshots.formats.delimited import spilling, splitting


@pytest.fixture
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(spilling, "_MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(splitting, "_BLOCK_BYTES", 2**12)


@pytest.fixture
def cells(every_file_is_large):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(3000, 6)), columns=list("abcdef")).astype(str)
    frame["label"] = rng.choice(["007", "", "Zürich", "a,b", 'say "hi"', "1.50"], len(frame))
    frame.to_csv("cells.csv", index=False)
    return frame


def test_the_cells_leave_memory_and_come_back_as_written(cells):
    gc.collect()
    before = pa.total_allocated_bytes()
    source = open_path("cells.csv", FileOptions())
    assert pa.total_allocated_bytes() - before < Path("cells.csv").stat().st_size / 4

    Path("cells.csv").write_text("replaced during the run")
    names = list(cells) * 20
    with using_cores(4):
        columns = on_threads(source.column, names)
    assert [column.to_pylist() for column in columns] == [list(cells[name]) for name in names]


def test_without_a_temporary_folder_the_cells_stay_in_memory(cells, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "missing")
    source = open_path("cells.csv", FileOptions())
    assert source.column("label").to_pylist() == list(cells["label"])


class FileOnFullDisk(io.BytesIO):
    def write(self, data):
        if self.tell() > 100_000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data)


def test_on_a_full_disk_the_cells_stay_in_memory(cells, monkeypatch):
    file = FileOnFullDisk()
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: file)
    source = open_path("cells.csv", FileOptions())
    assert source.column("label").to_pylist() == list(cells["label"])
    assert file.closed


def test_a_run_gives_what_it_gives_on_frames_and_leaves_no_file(every_file_is_large, monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", "scratch")
    bg, fg = panel(400)
    from_files = attribute(*save(".", bg, fg), where="b > 2")
    pd.testing.assert_frame_equal(from_files.units, attribute(bg, fg, where="b > 2").units)
    from_file = series(PANEL, time="year")
    pd.testing.assert_frame_equal(from_file.units, series(pd.read_csv(PANEL), time="year").units)
    assert not list(Path("scratch").iterdir())


def test_ascii_with_a_nul_is_still_no_text():
    Path("bg.csv").write_bytes("id,x\n1,2\n".encode("utf-16-le"))
    with pytest.raises(UnitdeltaError, match="neither Parquet nor text"):
        open_path("bg.csv", FileOptions())
