"""Sums by key that move to a temporary file once they are too large to keep in memory."""

import contextlib
import math
import tempfile
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import IO, Generic, Self, TypeVar

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, describe

Key = TypeVar("Key", bound=Hashable)

_MOST_BYTES_IN_MEMORY = 2**26


class SpooledSums(Generic[Key]):
    """An array of sums for each key. All the arrays have the same shape."""

    def __init__(self, keys: Sequence[Key], sums: Floats) -> None:
        """`sums` is (..., keys)."""
        by_key = np.moveaxis(sums, -1, 0)
        self._shape = by_key.shape[1:]
        self._bytes_each = math.prod(self._shape) * sums.itemsize
        self._positions: dict[Key, int] = {}  # in the file, counted in arrays
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        with _explaining_failures():
            for key, values in zip(keys, by_key, strict=True):
                self._add(key, values)

    def merge(self, other: Self) -> Self:
        """Add the other's sums to these. That is done in place, since a copy would be as large."""
        with _explaining_failures():
            for key in other._positions:
                self._add(key, other._read(key))
        return self

    def at(self, keys: Sequence[Key]) -> Floats:
        """The sums of these keys: (..., keys)."""
        by_key = np.empty((len(keys), *self._shape))
        with _explaining_failures():
            for position, key in enumerate(keys):
                by_key[position] = self._read(key)
        return np.moveaxis(by_key, 0, -1)

    def __reduce__(self) -> tuple[type[Self], tuple[list[Key], Floats]]:
        """Pickle the sums themselves, since another machine cannot read this one's file."""
        keys = list(self._positions)
        return type(self), (keys, self.at(keys))

    def _add(self, key: Key, values: Floats) -> None:
        if key in self._positions:
            values = self._read(key) + values
        position = self._positions.setdefault(key, len(self._positions))
        self._file.seek(position * self._bytes_each)
        self._file.write(values.tobytes())

    def _read(self, key: Key) -> Floats:
        self._file.seek(self._positions[key] * self._bytes_each)
        return np.frombuffer(self._file.read(self._bytes_each)).reshape(self._shape)


def _discard(file: IO[bytes]) -> None:
    """Close a temporary file. On a full disk its last bytes cannot be written, and need not be."""
    with contextlib.suppress(OSError):
        file.close()


@contextlib.contextmanager
def _explaining_failures() -> Iterator[None]:
    """Within this block, a failure of the file becomes an error that the user can act on."""
    try:
        yield
    except OSError as error:
        raise UnitdeltaError(
            f"Cannot keep the segments' sums in a temporary file ({describe(error)}).",
            "Set TMPDIR to a folder with more room, or use fewer segments or a lower --bootstrap.",
        ) from error
