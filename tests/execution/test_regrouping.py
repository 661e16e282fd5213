"""The shuffle through files, with its tasks run in this process."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from unitdelta.snapshots import regrouping
from unitdelta.snapshots.regrouping import PARTITION, Regrouping
from unitdelta.snapshots.shards import read_shards, write_shards

HERE = SimpleNamespace(map=map)


def some_rows(partition_count):
    """Rows with gaps, none of which is in partition 1."""
    rng = np.random.default_rng(0)
    partitions = rng.choice(np.delete(np.arange(partition_count), 1), 300)
    numbers = np.where(rng.random(300) < 0.1, np.nan, rng.random(300))
    texts = [None if row % 7 == 0 else f"t{row}" for row in range(300)]
    return pa.table({PARTITION: partitions, "number": numbers, "text": texts})


def regrouped(rows, partition_count, folder, cluster=HERE):
    ends = [(0, 5), (5, 5), (5, 30), (30, 200), (200, 240), (240, 300)]
    pieces = [SimpleNamespace(table=rows[start:end], rows=end - start) for start, end in ends]
    job = Regrouping(cluster, folder, partition_count, task_rows=50)
    return job.run(lambda piece: piece.table, pieces)


def assert_partitioned(rows, partition_count, shards, folder):
    frame = rows.to_pandas()
    assert len(shards) == partition_count
    for number, own in enumerate(shards):
        expected = frame[frame[PARTITION] == number].reset_index(drop=True)
        pd.testing.assert_frame_equal(read_shards(folder, own).to_pandas(), expected)


@pytest.mark.parametrize("partition_count", [3, 4, 5, 16, 17, 70])  # in one to four rounds
def test_each_partition_gets_its_rows_in_order(tmp_path, monkeypatch, partition_count):
    monkeypatch.setattr(regrouping, "_MOST_SHARDS", 4)
    rows = some_rows(partition_count)
    shards = regrouped(rows, partition_count, tmp_path)
    assert_partitioned(rows, partition_count, shards, tmp_path)
    files = pd.Series([shard.file_name for own in shards for shard in own])
    assert files.value_counts().max() <= 4
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_a_task_that_is_run_twice_doubles_no_row(tmp_path):
    twice = SimpleNamespace(map=lambda work, tasks: [[work(t), work(t)][1] for t in tasks])
    rows = some_rows(120)
    assert_partitioned(rows, 120, regrouped(rows, 120, tmp_path, twice), tmp_path)


def test_a_file_that_was_cut_short_is_an_error(tmp_path):
    shards = write_shards(tmp_path, [some_rows(3)])
    path = tmp_path / shards[0].file_name
    only_the_schema = some_rows(3).schema.serialize().size
    path.write_bytes(path.read_bytes()[:only_the_schema])
    with pytest.raises(OSError, match="shorter than it was written"):
        read_shards(tmp_path, shards)
