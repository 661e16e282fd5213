"""JSON Lines: an object per row."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.json

from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.frames import open_table, reading
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    with path.open("rb") as file, reading(name, "JSON Lines"):
        stream = pa.input_stream(file, compression="gzip" if path.suffix == ".gz" else None)
        data = stream.read()
        if b"NaN" in data:  # no JSON, but what Python's json module writes for a gap
            data = re.sub(rb'("(?:[^"\\]|\\.)*+")|NaN', lambda found: found[1] or b"null", data)
        table = pyarrow.json.read_json(pa.BufferReader(data))
        return open_table(table, name, path.name.partition(".")[0])
