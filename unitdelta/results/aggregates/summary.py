"""summary.csv and segments.csv: sums over the attributed units, per cause and segment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk, Key
from unitdelta.results.schema import INTERVAL, STATISTICS
from unitdelta.snapshots.segments import check_segment_count

_COUNT, _TOTAL, _ABSOLUTE, _LEVEL, _REPLICATES = range(5)
_ROUNDING, _LAST_DIGIT = 1e-12, 2.3e-16


class Summary(Aggregate):
    """Per segment and cause: the count, total and absolute total; then each replicate's sums."""

    tables = {"summary": "csv", "segments": "csv"}
    gates = {**dict.fromkeys(STATISTICS, ""), **dict.fromkeys(INTERVAL, "Add --bootstrap 200.")}

    @classmethod
    def writes(cls, options: Options) -> Iterable[str]:
        return cls.tables if options.output.by else ["summary"]

    def offers(self) -> Mapping[str, Sequence[str]]:
        statistics = STATISTICS + INTERVAL * bool(self.options.method.bootstrap)
        return dict.fromkeys(statistics, self.schema.names) | {
            "gross_share": self.schema.contributions
        }

    def measure(self, chunk: Chunk) -> Any:
        if not chunk.attributed:
            return None
        add, keys = chunk.grouping.add, chunk.grouping.keys
        sums = np.zeros((len(keys), _REPLICATES, len(self.schema.names)))
        sums[:, _COUNT] = add(np.ones(len(chunk)))[:, None]
        sums[:, _LEVEL] = add(abs(chunk.outputs[0]) + abs(chunk.outputs[1]))[:, None]
        for place, name in enumerate(self.schema.names):
            values = chunk.causes[name]
            if name == "unexplained":  # missing where the target is
                sums[:, _COUNT, place], values = add(~np.isnan(values)), np.nan_to_num(values)
            sums[:, _TOTAL, place], sums[:, _ABSOLUTE, place] = add(values), add(abs(values))
        if chunk.intervals is not None:
            sums = np.hstack([sums, chunk.intervals.sums.reshape(len(keys), -1, sums.shape[-1])])
        return dict(zip(keys, sums, strict=True))

    def finish(self, state: dict[Key, Floats], found: Findings) -> None:
        check_segment_count(len(state))
        keys = sorted(state, key=lambda key: [(value is None, value) for value in key])
        sums, width = np.array([state[key] for key in keys]), len(self.schema.names)
        found.tables["summary"] = summary = self._table(sums.sum(axis=0)[None])
        rows = summary.to_dict("records")
        found.values |= {(name, row["cause"]): v for row in rows for name, v in row.items()}
        found.record |= {"summary": [{**found.step.times, **row} for row in rows], "segments": None}
        if self.schema.by:
            found.tables["segments"] = segments = self._table(sums)
            segments.insert(0, "units", sums[:, _COUNT, 0].astype(np.int64).repeat(width))
            for place, name in enumerate(self.schema.by):
                segments.insert(place, name, pd.array([key[place] for key in keys]).repeat(width))
            found.record["segments"] = {
                "count": len(keys),
                "largest": list(self._largest(segments)),
            }

    @property
    def _players(self) -> Any:
        """Which causes make up the denominator of gross_share."""
        return np.isin(self.schema.names, [cause.name for cause in self.schema.players])

    def _table(self, sums: Floats) -> pd.DataFrame:
        names = self.schema.names
        counts, totals, absolute = sums[:, _COUNT], sums[:, _TOTAL], sums[:, _ABSOLUTE]
        gross = absolute[:, self._players].sum(axis=1, keepdims=True)
        net = totals[:, [names.index("delta")]]
        real = abs(net) > _ROUNDING * gross + 2 * _LAST_DIGIT * sums[:, _LEVEL]
        columns = {
            "total": np.where(counts > 0, totals, np.nan),
            "mean": totals / counts,
            "mean_abs": absolute / counts,
            "share": np.where(real & (counts > 0), totals / net + 0.0, np.nan),
            "gross_share": np.where(gross > 0, np.minimum(absolute / gross, 1), 0.0),
        }
        columns["gross_share"][:, ~np.isin(names, self.schema.contributions)] = np.nan
        if self.options.method.bootstrap:
            drawn, replicated = np.split(sums[:, _REPLICATES:], 2, axis=1)
            tail = (1 - self.options.method.confidence) / 2
            quantile = np.quantile if drawn.all() else np.nanquantile
            columns["low"], columns["high"] = quantile(
                replicated / drawn, [tail, 1 - tail], axis=1, method="weibull"
            )
        return pd.DataFrame(
            {"cause": names * len(sums), **{n: v.ravel() for n, v in columns.items()}}
        )

    def _largest(self, segments: pd.DataFrame) -> Iterator[dict[str, Any]]:
        """The segments that add most to the total change, each with its leading cause."""
        width, delta = len(self.schema.names), self.schema.names.index("delta")
        totals = segments["total"].to_numpy().reshape(-1, width)
        for place in abs(totals[:, delta]).argsort(kind="stable")[::-1][: self.options.output.top]:
            rows = segments.iloc[place * width : (place + 1) * width]
            leading = rows[self._players].iloc[abs(totals[place, self._players]).argmax()]
            yield {
                "values": [rows[name].iloc[0] for name in self.schema.by],
                **rows.iloc[delta][["units", "total", "mean"]],
                "cause": leading["cause"],
                "contribution": leading["mean"],
            }
