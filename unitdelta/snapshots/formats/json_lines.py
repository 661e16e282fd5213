"""JSON Lines: an object per row."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.json

from unitdelta.errors import UnitdeltaError
from unitdelta.options import FileOptions
from unitdelta.snapshots.formats.compression import contents
from unitdelta.snapshots.formats.encoding import as_utf8
from unitdelta.snapshots.formats.frames import doubt_about_mixed, open_table, reading_as
from unitdelta.snapshots.labels import any_match
from unitdelta.snapshots.names import tidy
from unitdelta.snapshots.source import Source

_JsonValue: TypeAlias = Any  # whatever json.loads gives

_STRING_OR_NAN = rb'(?P<string>"(?:[^"\\]|\\.)*+")|NaN'
_HALF_A_CHARACTER = "[\ud800-\udfff]"  # a lone surrogate, as of an emoji that was cut in two
_OFFSET = rb':\d\d[-+]\d\d(:?\d\d)?"'  # at the end of a time


def open_file(path: Path, name: str, options: FileOptions) -> Source:
    """Read a whole file of JSON Lines. A key whose values have several types becomes text."""
    data = as_utf8(contents(path), name, options.encoding)
    if data.lstrip().startswith(b"["):
        raise UnitdeltaError(
            f"{name} is one JSON array, and not JSON Lines.", "Save it with one object per line."
        )
    data = _nan_as_null(data)
    mixed: dict[str, list[_JsonValue]] = {}
    with reading_as(name, "JSON Lines"):
        try:
            table = _parsed(data)
        except pa.ArrowInvalid:  # pyarrow takes one type for each key, and JSON has no such rule
            data, mixed = _mixed_as_text(data, name)
            table = _parsed(data)
        table, zoned = _with_offsets_kept(table, data)
    label = path.name.partition(".")[0]
    source = open_table(table, name, label)
    # These columns are text only because they were made so here, and may yet be numbers or dates.
    source = replace(source, untyped=frozenset([*mixed, *zoned]))
    faults = {tidy(key): _fault_of(values) for key, values in mixed.items()}
    return source.refusing({key: fault for key, fault in faults.items() if fault})


def _nan_as_null(data: bytes) -> bytes:
    """Put null in place of each bare NaN, which is no JSON but what Python writes for a gap."""
    if b"NaN" not in data:
        return data
    # Whole strings are matched too, and put back as they are, so that a NaN inside one stays.
    return re.sub(_STRING_OR_NAN, lambda match: match["string"] or b"null", data)


def _parsed(data: bytes, schema: pa.Schema | None = None) -> pa.Table:
    """Have pyarrow read the lines. With a schema, it reads only those columns."""
    others = "ignore" if schema else "infer"
    settings = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others)
    return pyarrow.json.read_json(pa.BufferReader(data), parse_options=settings)


def _with_offsets_kept(table: pa.Table, data: bytes) -> tuple[pa.Table, list[str]]:
    """Put back as text each column of times that has offsets from UTC, such as +02:00.

    pyarrow has moved those to UTC, and so perhaps to another day. `data` is the file that it read.
    Give the new table, and the names of the columns that were put back.
    """
    times = [field.name for field in table.schema if pa.types.is_timestamp(field.type)]
    if not times or not re.search(_OFFSET, data):
        return table, []
    written = _parsed(data, pa.schema([(name, pa.string()) for name in times]))
    zoned = []
    for name in times:
        if any_match(written[name], r":\d\d[-+]\d\d"):
            position = table.column_names.index(name)
            table = table.set_column(position, name, written[name])
            zoned.append(name)
    return table, zoned


def _mixed_as_text(data: bytes, name: str) -> tuple[bytes, dict[str, list[_JsonValue]]]:
    """Rewrite the file, with text as the values of each key that pyarrow cannot give one type.

    Give the new file, and for each such key its original values other than null.
    """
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
                row[key] = _as_text(row[key])
    return "\n".join(map(json.dumps, rows)).encode(), mixed


def _as_text(value: _JsonValue) -> str:
    """Spell any value as text that is valid in UTF-8."""
    text = value if isinstance(value, str) else json.dumps(value)
    return text.encode(errors="replace").decode()  # an emoji may be cut in half


def _row(line: bytes, number: int, name: str) -> dict[str, _JsonValue]:
    """Parse the line with this number, which has to be one object with no key twice."""
    try:
        row = json.loads(line, object_pairs_hook=_without_repeats)
        if not isinstance(row, dict):
            raise ValueError("it is no object")
    except ValueError as error:
        why = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise UnitdeltaError(
            f"{name} cannot be read as JSON Lines, at line {number}: {why}.",
            "Each line has to be one whole object.",
        ) from error
    return row


def _without_repeats(pairs: list[tuple[str, _JsonValue]]) -> dict[str, _JsonValue]:
    """Make an object of its members. Left alone, json would keep the last of a repeated key."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is given twice")
    return members


def _suits_pyarrow(values: list[_JsonValue]) -> bool:
    """Whether pyarrow can give one type to all these values of a key.

    Lists and objects never count as suitable, since the trouble may lie inside them.
    """
    types = set(map(type, values))
    if types <= {int, float}:
        return all(map(_fits_64_bits, values))
    if types == {str}:
        # Half of a surrogate pair, as of an emoji that was cut in two, is not valid in UTF-8.
        return not any(re.search(_HALF_A_CHARACTER, value) for value in values)
    return types == {bool}


def _fits_64_bits(number: float) -> bool:
    """Whether this is an integer within the range of int64, or a finite float."""
    limit = 2**63 if isinstance(number, int) else inf
    return abs(number) < limit


def _fault_of(values: list[_JsonValue]) -> str | None:
    """Why a key with several types cannot be read as a column, if it cannot."""
    if any(isinstance(value, list | dict) for value in values):
        return "holds lists or objects, not numbers, text or dates"
    return doubt_about_mixed(values)
