"""summary.csv and segments.csv: sums over the attributed units, per cause and segment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.causes import PARTS
from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk, Key
from unitdelta.results.schema import INTERVAL, STATISTICS
from unitdelta.snapshots.names import find
from unitdelta.snapshots.segments import check_segment_count

_COUNT, _TOTAL, _ABSOLUTE, _LEVEL, _NOISE, _UNITS, _REPLICATES = range(7)
_ROUNDING, _LAST_DIGIT = 1e-12, 2.3e-16


class Summary(Aggregate):
    """Per segment, weight and cause: the count, the total and its size, and each replicate's."""

    tables = {"summary": "csv", "segments": "csv"}
    gates = {
        **dict.fromkeys(STATISTICS, ""),
        **dict.fromkeys(INTERVAL, "Add --bootstrap 200."),
        "noise_ratio": "Add --noise-model SPEC.",
    }

    @classmethod
    def writes(cls, options: Options) -> Iterable[str]:
        return cls.tables if options.output.by else ["summary"]

    def offers(self) -> Mapping[str, Sequence[str]]:
        statistics = STATISTICS + INTERVAL * bool(self.options.method.bootstrap)
        return dict.fromkeys(statistics, self.schema.names) | {
            "gross_share": self.schema.contributions,
            "noise_ratio": self._noisy,
        }

    def measure(self, chunk: Chunk) -> Any:
        if not chunk.attributed:
            return None
        add, names, keys = chunk.add, self.schema.names, chunk.grouping.keys
        counts = add(np.ones(len(chunk)))
        sums = np.zeros((len(keys), _REPLICATES, counts.shape[1], len(names)))
        sums[:, _COUNT], sums[:, _UNITS] = (
            counts[..., None],
            chunk.grouping.add(np.ones(len(chunk)))[:, None, None],
        )
        sums[:, _LEVEL] = add(abs(chunk.outputs[0]) + abs(chunk.outputs[1]))[..., None]
        for place, name in enumerate(names):
            values = chunk.causes[name]
            if name == "unexplained":  # missing where the target is
                sums[:, _COUNT, :, place], values = add(~np.isnan(values)), np.nan_to_num(values)
            sums[:, _TOTAL, :, place], sums[:, _ABSOLUTE, :, place] = add(values), add(abs(values))
            if name in self._noisy:
                sums[:, _NOISE, :, place] = add(
                    np.mean([abs(own[name]) for own in chunk.noise], axis=0)
                )
        if chunk.intervals is not None:
            sums = np.hstack([sums, chunk.intervals.sums.reshape(len(keys), -1, *sums.shape[2:])])
        return dict(zip(keys, sums, strict=True))

    def finish(self, state: dict[Key, Floats], found: Findings) -> None:
        check_segment_count(len(state))
        keys, width = self.schema.in_order(state), len(self.schema.names)
        sums = np.array([state[key] for key in keys])
        whole = sums.sum(axis=0)
        found.tables["summary"] = summary = self._table(whole[None], whole)
        rows = summary.to_dict("records")
        found.values |= {(name, row["cause"]): v for row in rows for name, v in row.items()}
        for row in (row for row in rows if row["cause"] in self._noisy):
            found.values["noise_ratio", row["cause"]] = np.divide(row["mean_abs"], row["noise"])
        found.record |= {"summary": [{**found.step.times, **row} for row in rows], "segments": None}
        if self.schema.by:
            labels = self.schema.segment_columns(keys, width)
            units = sums[:, _UNITS, 0, 0].astype(np.int64).repeat(width)
            segments = pd.DataFrame({**labels, "units": units, **self._table(sums, whole)})
            found.tables["segments"] = segments
            found.record["segments"] = {
                "count": len(keys),
                "largest": list(self._largest(segments)),
            }
            self._hint_at_bins(keys, units.sum() // width, found)

    def _hint_at_bins(self, keys: Sequence[Key], units: int, found: Findings) -> None:
        for place, name in enumerate(self.schema.by):
            values = pd.Series(list({key[place] for key in keys} - {None}), dtype=object)
            numbers = pd.to_numeric(values, errors="coerce")
            many = len(values) > (20 if (numbers % 1 > 0).any() else max(50, units / 20))
            if many and numbers.notna().all() and not find(name, self.options.data.categorical):
                found.notes.warn(
                    f"--by {name} makes a segment of each of {len(values):,} numbers. "
                    "Add --bins 5 for ranges, or --categorical if they are labels."
                )

    @property
    def _noisy(self) -> list[str]:
        noisy = self.options.mechanism.noise_model
        return self.schema.named("mechanism", *PARTS) if noisy else []

    @property
    def _players(self) -> Any:
        """Which causes make up the denominator of gross_share."""
        return np.isin(self.schema.names, [cause.name for cause in self.schema.players])

    def _table(self, sums: Floats, whole: Floats) -> pd.DataFrame:
        """Totals weigh a unit by its mean weight, and means by its mean share of the weight."""
        names, sizes = self.schema.names, whole[:, :, :1]
        if sums.shape[2] > 1:
            drawn = np.split(sizes[_REPLICATES:], 2)[0]
            shares = (sums / np.vstack([sizes[[_COUNT] * _REPLICATES], drawn, drawn])).sum(axis=2)
        else:
            shares = sums[:, :, 0]
        sums = sums.mean(axis=2)
        counts, totals, absolute = shares[:, _COUNT], sums[:, _TOTAL], sums[:, _ABSOLUTE]
        gross = absolute[:, self._players].sum(axis=1, keepdims=True)
        net = totals[:, [names.index("delta")]]
        real = abs(net) > _ROUNDING * gross + 2 * _LAST_DIGIT * sums[:, _LEVEL]
        columns = {
            "total": np.where(counts != 0, totals, np.nan),
            "mean": shares[:, _TOTAL] / counts,
            "mean_abs": shares[:, _ABSOLUTE] / counts,
            "share": np.where(real & (counts != 0), totals / net + 0.0, np.nan),
            "gross_share": np.where(gross > 0, np.minimum(absolute / gross, 1), 0.0),
        }
        columns["gross_share"][:, ~np.isin(names, self.schema.contributions)] = np.nan
        if self.options.method.bootstrap:
            drawn, replicated = np.split(shares[:, _REPLICATES:], 2, axis=1)
            tail = (1 - self.options.method.confidence) / 2
            quantile = np.quantile if drawn.all() else np.nanquantile
            columns["low"], columns["high"] = quantile(
                replicated / drawn, [tail, 1 - tail], axis=1, method="weibull"
            )
        if self._noisy:
            columns["noise"] = np.where(
                np.isin(names, self._noisy), shares[:, _NOISE] / counts, np.nan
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
