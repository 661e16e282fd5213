"""Sort rows by their segment, so that each segment's rows are one stretch."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Ints

SegmentKey: TypeAlias = tuple[object, ...]  # a value per --by column; None where it is missing


@dataclass(frozen=True)
class SegmentOrder:
    """Some rows' segments, in the order in which each first appears."""

    keys: list[SegmentKey]
    rows: Ints  # the rows' positions, segment after segment
    starts: Ints  # per segment, where its stretch of `rows` begins

    @classmethod
    def of(cls, by_values: pd.DataFrame) -> "SegmentOrder":
        """`by_values` has the rows, with a column for each --by. There is at least one."""
        groups = by_values.groupby(list(by_values), dropna=False, sort=False)
        codes = groups.ngroup().to_numpy()
        rows = np.argsort(codes, kind="stable")
        starts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
        first_rows = by_values.iloc[rows[starts]].astype(object)
        first_rows = first_rows.where(first_rows.notna(), None)
        return cls(list(first_rows.itertuples(index=False, name=None)), rows, starts)
