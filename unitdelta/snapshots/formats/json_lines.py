"""JSON Lines: an object per row."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from unitdelta.errors import UnitdeltaError
from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.compression import contents
from unitdelta.snapshots.formats.encoding import as_utf8
from unitdelta.snapshots.formats.frames import doubt_about_mixed, open_table, reading
from unitdelta.snapshots.names import tidy
from unitdelta.snapshots.source import Source

_OFFSET = rb':\d\d[-+]\d\d(:?\d\d)?"'  # at the end of a time


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    data = as_utf8(contents(path), name, options.encoding)
    if data.lstrip().startswith(b"["):
        raise UnitdeltaError(
            f"{name} is one JSON array, and not JSON Lines.", "Save it with one object per line."
        )
    if b"NaN" in data:  # no JSON, but what Python's json module writes for a gap
        data = re.sub(rb'("(?:[^"\\]|\\.)*+")|NaN', lambda found: found[1] or b"null", data)
    mixed: dict[str, list[Any]] = {}
    with reading(name, "JSON Lines"):
        try:
            table = _parsed(data)
        except pa.ArrowInvalid:  # pyarrow takes one type for each key, and JSON has no such rule
            data, mixed = _mixed_as_text(data, name)
            table = _parsed(data)
        table, zoned = _with_offsets_kept(table, data)
    source = open_table(table, name, path.name.partition(".")[0])
    source = replace(source, untyped=frozenset([*mixed, *zoned]))
    faults = {tidy(key): _fault_of(values) for key, values in mixed.items()}
    return source.refusing({key: fault for key, fault in faults.items() if fault})


def _parsed(data: bytes, schema: pa.Schema | None = None) -> pa.Table:
    """With a schema, only its columns."""
    others = "ignore" if schema else "infer"
    settings = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others)
    return pyarrow.json.read_json(pa.BufferReader(data), parse_options=settings)


def _with_offsets_kept(table: pa.Table, data: bytes) -> tuple[pa.Table, list[str]]:
    """The table with its times as they are written, where pyarrow has moved some to UTC.

    Also gives the names of those columns.
    """
    times = [field.name for field in table.schema if pa.types.is_timestamp(field.type)]
    if not times or not re.search(_OFFSET, data):
        return table, []
    written = _parsed(data, pa.schema([(name, pa.string()) for name in times]))
    zoned = []
    for name in times:
        has_offset = pc.match_substring_regex(written[name], r":\d\d[-+]\d\d")
        if pc.any(has_offset).as_py():
            table = table.set_column(table.column_names.index(name), name, written[name])
            zoned.append(name)
    return table, zoned


def _mixed_as_text(data: bytes, name: str) -> tuple[bytes, dict[str, list[Any]]]:
    """The file with text under each key that pyarrow cannot type, and those keys' values."""
    lines = enumerate(data.splitlines(), 1)
    rows = [_row(line, number, name) for number, line in lines if line.strip()]
    columns = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            if value is not None:
                columns[key].append(value)
    mixed = {key: values for key, values in columns.items() if not _suits_pyarrow(values)}
    for row in rows:
        for key in mixed.keys() & row.keys():
            if row[key] is not None:
                text = row[key] if isinstance(row[key], str) else json.dumps(row[key])
                row[key] = text.encode(errors="replace").decode()  # an emoji may be cut in half
    return "\n".join(map(json.dumps, rows)).encode(), mixed


def _row(line: bytes, number: int, name: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            raise ValueError("a key is given twice")
        return members

    try:
        row = json.loads(line, object_pairs_hook=without_repeats)
        if not isinstance(row, dict):
            raise ValueError("it is no object")
    except ValueError as error:
        why = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise UnitdeltaError(
            f"{name} cannot be read as JSON Lines, at line {number}: {why}.",
            "Each line has to be one whole object.",
        ) from error
    return row


def _suits_pyarrow(values: list[Any]) -> bool:
    """Lists and objects never count as suitable, since the trouble may lie inside them."""
    kinds = set(map(type, values))
    if kinds <= {int, float}:
        return all(abs(value) < (2**63 if isinstance(value, int) else inf) for value in values)
    if kinds == {str}:
        return not any(re.search("[\ud800-\udfff]", value) for value in values)
    return kinds == {bool}


def _fault_of(values: list[Any]) -> str | None:
    """Why a key with several types cannot be read as a column, if it cannot."""
    if any(isinstance(value, list | dict) for value in values):
        return "holds lists or objects, not numbers, text or dates"
    return doubt_about_mixed(values)
