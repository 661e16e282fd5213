"""The way back from settled values to the text that a CSV has for them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, timezone

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from unitdelta.snapshots.source import Source

_OFFSET_AFTER_TIME = r":\d\d(?:\.\d+)?(?P<offset>Z| UTC|[-+][\d:]+)$"


@dataclass(frozen=True, eq=False)
class _Lookup:
    """Replaces each settled value by another. A gap or an unknown value gives NaN."""

    keys: pd.Index  # the distinct settled values
    replacements: pd.Series  # one for each key

    def __call__(self, column: pd.Series) -> pd.Series:
        """Replace the values of these rows."""
        # The position -1, of a gap or an unknown value, takes the entry that is appended.
        if isinstance(column.dtype, pd.CategoricalDtype):
            level_positions = self.keys.get_indexer(column.cat.categories)
            positions = np.append(level_positions, -1)[column.cat.codes]
        else:
            positions = self.keys.get_indexer(column)
        choices = np.append(self.replacements.to_numpy(object), np.nan)
        replaced = pd.Series(choices[positions], column.index, object)
        # Text stays in objects. Numbers and flags get their own dtype back, where the gaps allow
        # it.
        if self.replacements.dtype.kind == "O":
            return replaced
        return replaced.infer_objects()


@dataclass(frozen=True)
class TextForms:
    """Two ways to restore a column that was stored as text."""

    as_written: _Lookup  # to the cells themselves
    as_pandas_reads: _Lookup  # to what pandas.read_csv makes of them


def text_forms(name: str, settled: Sequence[pd.Series], sources: Sequence[Source]) -> TextForms:
    """Map each settled value of the column to the first cell that was read as it."""
    by_snapshot = [
        _first_cells(name, values, source) for values, source in zip(settled, sources, strict=True)
    ]
    first_cells = pd.concat(by_snapshot).drop_duplicates("value")
    # The surest way to learn what pandas makes of these cells is to have it read them as a CSV.
    csv_text = first_cells.to_csv(columns=["cell"], index=False)
    read_by_pandas = pd.read_csv(io.StringIO(csv_text), skip_blank_lines=False)
    keys = pd.Index(first_cells["value"])
    return TextForms(
        as_written=_Lookup(keys, first_cells["cell"]),
        as_pandas_reads=_Lookup(keys, read_by_pandas["cell"]),
    )


def _first_cells(name: str, values: pd.Series, source: Source) -> pd.DataFrame:
    """Tabulate one snapshot's distinct settled values, each with the first cell that gave it."""
    cells = source.column(name).to_pandas()
    rows = pd.DataFrame({"value": values.to_numpy(), "cell": cells})
    return rows.dropna().drop_duplicates("value")


def written_zone(name: str, sources: Sequence[Source]) -> timezone | None:
    """Find the one offset that a CSV's times have, if they have any. UTC stands in for several."""
    spellings: set[str] = set()
    for source in sources:
        matches = pc.extract_regex(source.column(name), _OFFSET_AFTER_TIME).drop_null()
        spellings.update(pc.unique(pc.struct_field(matches, 0)).to_pylist())
    # Z and +00:00 are one offset, so each spelling is parsed, with an arbitrary date before it.
    offsets = {pd.Timestamp(f"2000-01-01 00:00{spelling}").utcoffset() for spelling in spellings}
    if not offsets:
        return None
    return timezone(offsets.pop()) if len(offsets) == 1 else UTC
