"""mechanism.csv: each model's mean SHAP value per range or level of each input."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk
from unitdelta.snapshots.bins import Bins, spelled
from unitdelta.snapshots.weights import weights_of

_COLUMNS = ["input", "bin", "rows", "bg", "fg", "change"]
_LEADING = 6
_MIDDLE = 0.6  # a range with two ends is harder to act on, so it has to stand out more


class Curves(Aggregate):
    """Per input and bin: the rows, their weight, and each model's weighted sum."""

    tables = {"mechanism": "csv"}

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.method.detail

    def measure(self, chunk: Chunk) -> Any:
        state = {}
        for place, (name, (column, bins)) in enumerate(
            chunk.bins.items() if chunk.responses else ()
        ):
            sums = np.zeros((4, len(bins.labels)))
            for frame, old, new in chunk.responses:
                codes, values = bins.codes(frame[column]).astype(np.intp), [old[place], new[place]]
                rows = weights = np.bincount(codes, minlength=len(bins.labels))
                if self.schema.weight:
                    own = abs(weights_of(frame, self.schema.weight))
                    weights, values = np.bincount(codes, own, len(rows)), [own * v for v in values]
                sums += [rows, weights, *(np.bincount(codes, v, len(rows)) for v in values)]
            state[name] = bins, sums
        return state

    def finish(self, state: Any, found: Findings) -> None:
        tables, stories = [], {}
        for cause in (own for own in self.schema.parts if own.subject in state):
            bins, (rows, weights, old, new) = state[cause.subject]
            prefix = f"{cause.columns[0]} " * (len(cause.columns) > 1)
            columns = (
                cause.subject,
                [prefix + label for label in bins.labels],
                rows.astype(np.int64),
            )
            means = old / weights, new / weights, (new - old) / weights
            table = pd.DataFrame(dict(zip(_COLUMNS, (*columns, *means), strict=True)))[rows > 0]
            tables.append(table)
            size = found.values["mean_abs", cause.name]
            if size > 1e-11 * (abs(old).sum() + abs(new).sum()) / weights.sum():  # not rounding
                where, change = _starkest(bins, weights, new - old)
                story = {"cause": cause.name, "where": prefix + where, "change": change}
                story["column"] = cause.columns[0]
                stories[size, cause.name] = story | {"bins": table[_COLUMNS[1:]].to_dict("records")}
        empty = pd.DataFrame(dict(zip(_COLUMNS, ["", "", 0, 0.0, 0.0, 0.0], strict=True)), [0])[:0]
        found.tables["mechanism"] = pd.concat(tables or [empty], ignore_index=True)
        found.record["curves"] = [stories[key] for key in sorted(stories, reverse=True)[:_LEADING]]


def _starkest(bins: Bins, weights: Any, changes: Any) -> tuple[str, float]:
    """The level, or the run of ranges, where the models differ most surely."""
    spans = {label: slice(place, place + 1) for place, label in enumerate(bins.labels)}
    below, above = ("before", "or later") if bins.dates else ("under", "or more")
    edges = list(enumerate((spelled(edge, bins.dates) for edge in bins.edges), 1))
    for place, edge in edges:
        spans[f"{below} {edge}"] = slice(place)
        spans[f"{edge} {above}"] = slice(place, -1)
    middles = {
        f"{low} to {below} {high}": slice(first, last)
        for (first, low), (last, high) in combinations(edges, 2)
    }
    spans |= middles

    def sureness(text: str) -> float:
        score = abs(changes[spans[text]].sum()) / (weights[spans[text]].sum() or np.inf) ** 0.6
        return score * _MIDDLE if text in middles else score

    best = max(spans, key=sureness)
    return best, changes[spans[best]].sum() / weights[spans[best]].sum()
