"""Some rows of one snapshot, with what `compare` needs of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.snapshots.pairing import take

_BLOCK_ROWS = 2**17  # fewer cost more in overhead, and more no longer fit the processor's cache


@dataclass(frozen=True)
class Rows:
    """Rows of the background or of the foreground. Every field but `side` has an entry per row."""

    side: int  # BG or FG
    frame: pd.DataFrame  # the inputs
    segments: pd.DataFrame  # the --by columns
    keys: Ints  # pseudo-random numbers that follow from the rows' contents
    weights: Floats
    values: Floats  # what the figure sums up; NaN if unknown
    amounts: Floats | None = None  # of --amount, which a row of weight 0 may have too
    outputs: Floats | None = None  # a loaded model's; NaN unless both models score the row
    targets: Floats | None = None  # the real outcomes, where the values are a model's outputs

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def outcomes(self) -> Floats:
        """The targets, of rows that are known to have them."""
        assert self.targets is not None
        return self.targets

    def without_columns(self) -> "Rows":
        """The same rows without their inputs and segments, which are slow to copy."""
        return replace(self, frame=self.frame[[]], segments=self.segments[[]])

    def take(self, positions: Ints | Bools) -> "Rows":
        """Select some of the rows, by position or by a mask."""

        def select(entries: Any) -> Any:
            is_frame = isinstance(entries, pd.DataFrame)
            return take(entries, positions) if is_frame else entries[positions]

        return self._with_each_field(lambda name: select(getattr(self, name)))

    def blocks(self) -> list["Rows"]:
        """The rows in pieces of bounded size. Even no rows at all give one piece."""
        if len(self) <= _BLOCK_ROWS:
            return [self]
        starts = range(0, len(self), _BLOCK_ROWS)
        return [self._stretch(slice(start, start + _BLOCK_ROWS)) for start in starts]

    def _stretch(self, span: slice) -> "Rows":
        """Some consecutive rows, which share their memory with these."""

        def select(entries: Any) -> Any:
            is_frame = isinstance(entries, pd.DataFrame)
            return entries.iloc[span].reset_index(drop=True) if is_frame else entries[span]

        return self._with_each_field(lambda name: select(getattr(self, name)))

    @classmethod
    def stacked(cls, blocks: Sequence["Rows"]) -> "Rows":
        """The rows of several blocks of one snapshot, end to end."""
        if len(blocks) == 1:
            return blocks[0]

        def join(name: str) -> Any:
            pieces = [getattr(block, name) for block in blocks]
            if isinstance(pieces[0], pd.DataFrame):
                return pd.concat(pieces, ignore_index=True)
            return np.concatenate(pieces)

        return blocks[0]._with_each_field(join)

    def merge(self, other: "Rows") -> "Rows":
        """Put the other's rows after these."""
        return Rows.stacked([self, other])

    def _with_each_field(self, make: Callable[[str], Any]) -> "Rows":
        """A copy in which each frame and array is what `make` gives for its name."""
        names = [field.name for field in fields(self) if field.name != "side"]
        changed = {name: make(name) for name in names if getattr(self, name) is not None}
        return replace(self, **changed)
