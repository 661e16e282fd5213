"""--reasons: what a person can act on, with each input's own change and the model's view of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate
from unitdelta.results.chunk import Chunk


class Reasons(Aggregate):
    """Largest first, and only those that push the way delta went."""

    @property
    def _names(self) -> list[str]:
        return [f"reason_{number + 1}" for number in range(self.options.output.reasons)]

    def __post_init__(self) -> None:
        self.schema.reserve(self._names, self._names)

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return bool(options.output.reasons)

    def columns(self, chunk: Chunk) -> Mapping[str, Any]:
        effects: dict[str, Any] = {}
        for cause in self.schema.causes:
            if cause.kind in ("input", "via", "level", "calibration"):
                name = cause.subject or cause.name
                effects[name] = effects.get(name, 0) + chunk.causes[cause.name]
        way, units = np.sign(chunk.causes["delta"]), np.arange(len(chunk))
        pushes, columns = np.array(list(effects.values())).T * way[:, None], {}
        noise = 1e-12 * abs(pushes).sum(axis=1)
        for name in self._names:
            best = pushes.argmax(axis=1)
            blank = ~(pushes[units, best] > noise)
            columns[name] = pa.array(list(effects)).take(pa.array(best, mask=blank))
            columns[f"{name}_effect"] = pa.array(way * pushes[units, best], mask=blank)
            pushes[units, best] = 0
        return columns
