"""Turn frozen dataclasses into the plain values of run.json, and back.

JSON has no NaN, so a number that is not finite is stored as null and read back as NaN. None means
something else: a field that defaults to None, and is None, is left out of the record altogether.
"""

import json
import math
import types
from collections.abc import Mapping
from dataclasses import MISSING, Field, field, fields, is_dataclass
from functools import cache
from typing import Any, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

Json: TypeAlias = Any  # text, a number, a flag, None, or a list or dict of those
Record: TypeAlias = dict[str, Json]
Value = TypeVar("Value")


def unrecorded(default: Value) -> Value:
    """A field that only the run itself needs. It is not stored, and reads back as its default."""
    return field(default=default, metadata={"unrecorded": True})


def to_json(value: object) -> Json:
    """The same value in plain Python types."""
    if is_dataclass(value):
        return _dataclass_to_json(value)
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is pd.NA:
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, str | int | float):
        return value
    return str(value)


def json_text(value: Json) -> str:
    """Plain values as they are written to run.json, and printed by --json."""
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def from_record(kind: type[Value], record: Mapping[str, Json]) -> Value:
    """The dataclass that a record stands for. Keys that it has no field for are ignored."""
    dataclass: type = kind
    values = {
        name: _from_json(annotation, record[name])
        for name, annotation in _recorded_types(dataclass).items()
        if name in record
    }
    return kind(**values)


def describes(record: Mapping[str, Json], kind: type) -> bool:
    """Whether a record has a value for every field of this dataclass that needs one."""
    annotations = _recorded_types(kind)
    for declared in _recorded_fields(kind):
        if declared.default is not MISSING:
            continue
        if declared.name not in record:
            return False
        if record[declared.name] is None and not _may_be_null(annotations[declared.name]):
            return False
    return True


def recorded_names(kind: type) -> list[str]:
    """The names of those of a dataclass's fields that are stored."""
    return [declared.name for declared in _recorded_fields(kind)]


def _dataclass_to_json(value: object) -> Record:
    """A dataclass's recorded fields, without those that default to None and are None."""
    kind: type = type(value)
    record = {}
    for declared in _recorded_fields(kind):
        item = getattr(value, declared.name)
        is_left_out = item is None and declared.default is None
        if not is_left_out:
            record[declared.name] = to_json(item)
    return record


def _from_json(annotation: object, value: Json) -> object:
    """A stored value as the type that its field is annotated with.

    A null becomes NaN for a `float`, and for a `float | None` too. So a field that can be None has
    to default to None, which keeps it out of the record.
    """
    if isinstance(value, str | int | float):  # which most are, and they need no look at the type
        return value
    if isinstance(annotation, types.UnionType):
        annotation = get_args(annotation)[0]  # the X of `X | None`
    if value is None:
        return math.nan if annotation is float else None
    if isinstance(annotation, type) and is_dataclass(annotation):
        return from_record(annotation, value)
    if get_origin(annotation) is tuple:
        item_type = get_args(annotation)[0]
        return tuple(_from_json(item_type, item) for item in value)
    if get_origin(annotation) in (dict, Mapping):
        item_type = get_args(annotation)[1]
        return {key: _from_json(item_type, item) for key, item in value.items()}
    return value


def _may_be_null(annotation: object) -> bool:
    return annotation is float or isinstance(annotation, types.UnionType)


@cache
def _recorded_fields(kind: type) -> list[Field[object]]:
    return [declared for declared in fields(kind) if not declared.metadata.get("unrecorded")]


@cache
def _recorded_types(kind: type) -> dict[str, object]:
    annotations = get_type_hints(kind)
    return {declared.name: annotations[declared.name] for declared in _recorded_fields(kind)}
