"""Check an option's value against its declaration, wherever the value came from."""

import numbers
import os
from collections.abc import Iterable, Sequence
from typing import cast

from unitdelta.database_uri import DatabaseUri
from unitdelta.errors import UnitdeltaError
from unitdelta.options.declaring import Spec, flag
from unitdelta.storage import refuse_credentials

_NO_BOUND_BELOW = -1e99  # a lower bound beyond this only keeps infinities out


def parse(name: str, spec: Spec, given: object) -> object:
    """The option's value in its declared type. One that may be repeated gives a tuple."""
    value = spec.normalise(given)
    if value is None:
        return None
    if spec.many:
        return tuple(_parse_one(name, spec, item) for item in _items(spec, value))
    return _parse_one(name, spec, value)


def _items(spec: Spec, value: object) -> Sequence[object]:
    """The values of a repeatable option, which may be given as one value or as several."""
    if isinstance(value, list | tuple):
        return value
    is_array_of_names = spec.kind is str and hasattr(value, "tolist")  # as DataFrame.columns is
    if is_array_of_names:
        return list(cast(Iterable[object], value))
    return [value]


def _parse_one(name: str, spec: Spec, value: object) -> object:
    """One value, checked against the option's kind."""
    if spec.kind is DatabaseUri:  # it was checked as it was made, and keeps its password to itself
        return value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    refuse_credentials(value)
    if spec.kind is object:
        return value
    if spec.kind is str:
        return _text(name, spec, value)
    if spec.kind is bool:
        return _switch(name, value)
    return _number(name, spec, value)


def _text(name: str, spec: Spec, value: object) -> str:
    """A value as text that is not empty, and is one of the choices if there are any."""
    if isinstance(value, list | tuple | dict | set):
        raise UnitdeltaError(f"{flag(name)} takes one value, not {value!r}.")
    text = str(value)
    if not text:  # as a shell variable that was never set gives
        raise UnitdeltaError(f"{flag(name)} is empty.", "Give it a value, or drop it.")
    if spec.choices and text not in spec.choices:
        choices = " or ".join(f"'{choice}'" for choice in spec.choices)
        raise UnitdeltaError(f"{flag(name)} cannot be '{text}'.", f"Choose {choices}.")
    return text


def _switch(name: str, value: object) -> bool:
    if value not in (True, False):
        raise UnitdeltaError(f"{flag(name)} is true or false, not {value!r}.")
    return bool(value)


def _number(name: str, spec: Spec, value: object) -> float:
    """A value as a number of the option's kind, within its bounds."""
    low, high = spec.bounds
    must_be_whole = spec.kind is int
    accepted = numbers.Integral if must_be_whole else numbers.Real
    is_number = isinstance(value, accepted) and not isinstance(value, bool)
    if is_number and low <= cast(float, value) <= high:
        return spec.kind(value)
    wanted = "a whole number" if must_be_whole else "a number"
    if low > _NO_BOUND_BELOW:
        wanted += f" from {low:,} to {high:,}"
    raise UnitdeltaError(f"{flag(name)} takes {wanted}, not {value!r}.")
