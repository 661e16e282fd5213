"""JSON Lines: an object per row."""

from pathlib import Path

import pyarrow as pa
import pyarrow.json

from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.frames import open_table, reading
from unitdelta.snapshots.source import Source


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    with path.open("rb") as file, reading(name, "JSON Lines"):
        stream = pa.input_stream(file, compression="gzip" if path.suffix == ".gz" else None)
        return open_table(pyarrow.json.read_json(stream), name, path.name.partition(".")[0])
