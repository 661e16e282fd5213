"""--logged: compare each model with the scores that were stored beside its snapshot's rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.aggregates.movers import Largest
from unitdelta.results.chunk import Chunk
from unitdelta.snapshots.pairing import id_text, take

_SINGLE = 4e-7  # a score that was computed or stored in single precision
_ROUNDINGS = np.arange(16)


class Logged(Aggregate):
    """Precision is a column's, not a cell's: 0.5 among scores such as 0.4817 means 0.5000.

    That is known only at the end, so each chunk counts its mismatches under every rounding.
    """

    gates = {"fraction(mismatched)": "Add --logged COL."}

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.data.logged is not None

    def offers(self) -> Mapping[str, Sequence[str]]:
        return {"fraction": ["mismatched"]}

    def measure(self, chunk: Chunk) -> Any:
        state = {}
        for side, frame in enumerate((chunk.rows.bg, chunk.rows.fg)):
            if self.schema.logged in frame:
                column = frame[self.schema.logged]
                if column.dtype.kind not in "ifb":
                    raise UnitdeltaError(f"The logged scores in {column.name} are not numbers.")
                state[side] = _compare(chunk, side, column.to_numpy(np.float64))
        return state

    def finish(self, state: Any, found: Findings) -> None:
        sides = [own for own in state.values() if own is not None]
        if not sides:
            raise UnitdeltaError(
                f"No scored row has a value in {self.schema.logged}.", "Drop --logged."
            )
        compared = mismatched = 0
        for count, counts, _ in sides:
            # Of rounding to decimals and to digits, the coarsest that every stored value fits.
            fitting = [own[1, np.argmax(own[0] == 0)] for own in counts if (own[0] == 0).any()]
            compared, mismatched = compared + count, mismatched + int(min(fitting))
        worst = max((largest.entries[0] for *_, largest in sides), key=lambda entry: entry["gap"])
        found.record["logged"] = {
            "compared": compared,
            "mismatched": mismatched,
            "largest_gap": worst["gap"],
        }
        found.values["fraction", "mismatched"] = mismatched / compared
        if mismatched and found.step.written:
            found.notes.warn(
                f"{mismatched:,} of {compared:,} scores in {self.schema.logged} are not what the "
                f"model gives. For {worst['id']} in the {worst['side']}, {worst['stored']:.9g} was "
                f"logged and the model gives {worst['given']:.9g}. Check the model, its inputs, "
                "--scale and --target-class."
            )


def _compare(chunk: Chunk, side: int, stored: Floats) -> Any:
    rows = np.flatnonzero(~np.isnan(stored + chunk.outputs[side]))
    if not len(rows):
        return None
    stored, given = stored[rows], chunk.outputs[side][rows]
    gaps, slack = abs(stored - given), _SINGLE * abs(stored) + 1e-12 * abs(given).max()
    single = stored.astype(np.float32) == stored
    leading = 10.0 ** np.floor(np.log10(np.where(stored == 0, 1e-300, abs(stored))))
    counts = np.zeros((2, 2, len(_ROUNDINGS)))
    for own, unit in zip(counts, (np.ones(len(stored)), leading / 100), strict=True):
        for rounding in _ROUNDINGS:
            last = unit * 10.0**-rounding
            off = abs(stored - np.round(stored / last) * last)
            unfit = off > np.where(single, 6e-8, 1e-14) * abs(stored)
            own[:, rounding] = unfit.sum() * (rounding < 15), (gaps > last / 2 + slack).sum()
    worst = gaps.argmax()
    entry = {
        "id": id_text(take(chunk.rows.ids, rows[[worst]]))[0],
        "side": ("background", "foreground")[side],
        "stored": stored[worst],
        "given": given[worst],
        "gap": gaps[worst],
    }
    return len(rows), counts, Largest([entry], "gap", 1)
