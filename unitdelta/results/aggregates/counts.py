"""How many units were attributed, entered, left or were skipped, and excluded.csv."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import STATUSES, Chunk


class Counts(Aggregate):
    """The units by status, and the skipped ones by reason."""

    tables = {"excluded": "csv"}
    gates = dict.fromkeys(("fraction(entered)", "fraction(left)"), "explain pairs no units.")

    def offers(self) -> Mapping[str, Sequence[str]]:
        return {"fraction": STATUSES[1:] if self.schema.paired else ["skipped"]}

    def rows(self, chunk: Chunk) -> Mapping[str, Mapping[str, Any]]:
        if chunk.attributed:
            return {}
        reasons = (
            [chunk.status] * len(chunk) if chunk.reasons is None else "skipped: " + chunk.reasons
        )
        return {"excluded": {"reason": pa.array(reasons, pa.string())}}

    def measure(self, chunk: Chunk) -> Any:
        return {chunk.status: len(chunk)}, Counter(() if chunk.reasons is None else chunk.reasons)

    def finish(self, state: Any, found: Findings) -> None:
        counts = {status: state[0].get(status, 0) for status in STATUSES}
        reasons = dict(sorted(state[1].items(), key=lambda entry: (-entry[1], entry[0])))
        found.record |= {"counts": counts, "skipped": reasons}
        found.values |= {("fraction", s): counts[s] / sum(counts.values()) for s in STATUSES}
        skipped, paired = counts["skipped"], counts["skipped"] + counts["attributed"]
        if not skipped:
            return
        when = f" from {' to '.join(found.step.times.values())}" if found.step.times else ""
        why = listing((f"{reason} ({count:,})" for reason, count in reasons.items()), 3)
        message = f"{skipped:,} of {paired:,} units cannot be scored{when}: {why}."
        if not found.step.written:  # a series' steps stand, however few units last throughout
            found.notes.warn(message)
        elif skipped == paired or skipped > self.options.data.max_skipped * paired:
            raise UnitdeltaError(
                message, "Fill the gaps, --ignore that column, or raise --max-skipped."
            )
        else:
            found.notes.warn(f"{message} They are skipped, and listed in excluded.csv.")
