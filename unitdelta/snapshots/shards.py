"""Store tables end to end in a scratch file, so that each can be read without the others.

They are in Arrow's own format, which takes no encoding or decoding.
"""

import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from unitdelta.storage import inner_path, store_of


class Shard(NamedTuple):
    """Where one table lies in a folder of scratch files."""

    file_name: str
    start: int  # this and the next are positions among the file's bytes
    end: int
    rows: int


def write_shards(folder: Path, tables: Iterable[pa.Table]) -> list[Shard]:
    """Write the tables to one new file, and give the place of each."""
    # The name is random, so that a second attempt at a task leaves the first one's file alone.
    file_name = uuid.uuid4().hex
    shards = []
    with (folder / file_name).open("wb") as file:
        for table in tables:
            start = file.tell()
            file.write(_serialised(table))
            shards.append(Shard(file_name, start, file.tell(), table.num_rows))
    return shards


def read_shards(folder: Path, shards: Sequence[Shard]) -> pa.Table:
    """Read one or more shards, as a single table with their rows in order."""
    tables = []
    for shard, content in zip(shards, _contents(folder, shards), strict=True):
        # Arrow would take some tables that are cut short for whole ones with fewer rows.
        if len(content) != shard.end - shard.start:
            raise OSError(f"{folder / shard.file_name} is shorter than it was written")
        tables.append(pa.ipc.open_stream(content).read_all())
    return stacked(tables)


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Put tables end to end, with each column in one piece."""
    # Before pandas 3, a column of text that has only gaps reaches Arrow without a type.
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def _serialised(table: pa.Table) -> pa.Buffer:
    """A table's bytes, so that it takes one write and not one per column."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _contents(folder: Path, shards: Sequence[Shard]) -> list[bytes | pa.Buffer]:
    """Fetch each shard's bytes."""
    store = store_of(folder)
    if not store:
        return [_local_content(folder, shard) for shard in shards]

    # A store is slow to answer, so it is asked for all of them at once.
    contents = store.cat_ranges(
        [inner_path(folder / shard.file_name) for shard in shards],
        [shard.start for shard in shards],
        [shard.end for shard in shards],
    )
    for content in contents:
        if isinstance(content, Exception):  # fsspec returns errors in place of the bytes
            raise content
    return contents


def _local_content(folder: Path, shard: Shard) -> pa.Buffer:
    with pa.OSFile(str(folder / shard.file_name)) as file:
        file.seek(shard.start)
        return file.read_buffer(shard.end - shard.start)
