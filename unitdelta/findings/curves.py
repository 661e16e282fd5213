"""mechanism.csv: with --detail, what each input adds to a score under the old and the new model."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.causes import Cause
from unitdelta.figures.base import AnyFigure
from unitdelta.findings.base import CSV, TOP_LEVEL, Finding, Meter
from unitdelta.findings.exactness import Exactness
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.summary import Summary
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.charts import Dots, DotSeries
from unitdelta.sections.room import Room
from unitdelta.sections.text import safe
from unitdelta.snapshots.bins import Bins, edge_text
from unitdelta.snapshots.weights import weights_of

_COLUMN_TYPES = {"input": str, "bin": str, "rows": int, "bg": float, "fg": float, "change": float}
_MOST_CURVES = 6  # in run.json
_MOST_PLOTTED_BINS = 12
_ROUNDING = 1e-11  # of the SHAP values' size
_TWO_ENDED = 0.6  # a range with two ends is harder to act on, so its score is multiplied by this
_SCALES = {"logit": ", in log-odds", "log": ", on the log scale", "output": ""}
_BINS_IN_WORDS = {"(missing)": "missing", "(other)": "a rarer value"}


@dataclass(frozen=True)
class Point:
    """Both models' mean SHAP value over the rows in one range or level of an input."""

    bin: str
    rows: int
    bg: float
    fg: float
    change: float


@dataclass(frozen=True)
class Curve:
    """One input's points, and where the two models differ most surely."""

    cause: str  # the part of the mechanism via that input
    where: str
    change: float  # the mean difference there
    bins: tuple[Point, ...]
    column: str | None = None  # the one that is cut into bins; early folders of format 2 lack it


@dataclass(frozen=True)
class Curves(Finding):
    """The curves of the inputs that the models treat most differently."""

    curves: tuple[Curve, ...]

    key = TOP_LEVEL
    tables = {"mechanism": CSV}
    takes_room = True

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.method.detail

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "CurvesMeter":
        via_inputs = [cause for cause in schema.causes.rows if cause.kind == "via"]
        return CurvesMeter(schema.figure, via_inputs)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """The leading inputs' responses, in words or, in a full report, as charts."""
        finding = run.first_to_last.find(Curves)
        if finding is None or not finding.curves:
            return
        model = "the last model, against the first," if run.is_series else "the new model"
        scale = _scale(run)
        opening = f"Beside the shift common to all, {model} gives{scale}:"
        if room.in_full:
            text = (
                f"What each input adds to a row's score{scale}, under the old and the new model. "
                f"Every input is in mechanism.csv. {opening}"
            )
            charts = [_chart(run, curve) for curve in finding.curves]
            yield Section(text=text, charts=charts, topic=Topic.MODEL)
            return
        responses = [_response(run, curve) for curve in finding.curves if curve.change]
        if responses:
            most = 2 if room.crowded else 3
            yield Section(text=opening, bullets=responses[:most], topic=Topic.MODEL)


def _scale(run: FinishedRun) -> str:
    """The scale of the SHAP values, as a phrase to put in a sentence."""
    detail = run.first_to_last.get(Exactness).detail
    assert detail is not None
    if detail.by_outputs:
        return ", on the output's scale"
    return _SCALES.get(detail.scale, ", before the link")


def _response(run: FinishedRun, curve: Curve) -> str:
    """One input's part in words, such as "0.3 more through age where it is under 30".

    That is only what the new model changes through this input, and not a unit's whole change.
    """
    name = run.causes[curve.cause].subject
    if curve.column in (None, name):
        column = "it"
        where = curve.where
    else:  # a group, whose bins are named with their column
        column = str(curve.column)
        where = curve.where.removeprefix(f"{column} ")
    size = run.unit_numbers.size_in_words(abs(curve.change))
    amount = f"{size} {'more' if curve.change > 0 else 'less'}"
    label = run.labels.of_input(name)
    return safe(f"{amount} through {label} where {column} is {_BINS_IN_WORDS.get(where, where)}")


def _chart(run: FinishedRun, curve: Curve) -> Dots:
    """A chart of both models' values in the bins that have most rows, in the bins' own order."""
    fullest = sorted(curve.bins, key=lambda point: -point.rows)[:_MOST_PLOTTED_BINS]
    points = [point for point in curve.bins if point in fullest]
    labels = [point.bin for point in points]
    # A line joins the bins if they are ranges of numbers or dates, and not labels. The first range
    # is then called something like "under 5" or "before 2024-01-01".
    last_word_but_one = labels[0].split(" ")[-2:-1]
    is_a_scale = last_word_but_one in (["under"], ["before"])
    on_the_scale = [label for label in labels if is_a_scale and not label.endswith("(missing)")]
    series = [
        DotSeries("old model", [point.bg for point in points]),
        DotSeries("new model", [point.fg for point in points]),
    ]
    return Dots(labels, series, joined=len(on_the_scale), caption=_response(run, curve))


@dataclass(frozen=True)
class BinSums:
    """Sums over the rows in each bin of one input."""

    bins: Bins
    rows: Floats
    weight: Floats
    old: Floats  # of weight × the old model's SHAP value
    new: Floats

    @classmethod
    def of(
        cls, bins: Bins, column: pd.Series, weights: Floats, old: Floats, new: Floats
    ) -> "BinSums":
        """Sum up some rows, given each one's value of the input, weight and two SHAP values."""
        codes = bins.codes(column).astype(np.intp)

        def per_bin(values: Floats | None) -> Floats:
            return np.bincount(codes, values, minlength=len(bins.labels)).astype(float)

        rows = per_bin(None)
        return cls(bins, rows, per_bin(weights), per_bin(weights * old), per_bin(weights * new))

    def merge(self, other: "BinSums") -> "BinSums":
        """Add the sums up. Both sides have the same bins."""
        return replace(
            self,
            rows=self.rows + other.rows,
            weight=self.weight + other.weight,
            old=self.old + other.old,
            new=self.new + other.new,
        )


@dataclass(frozen=True)
class CurvesMeter(Meter[dict[str, BinSums]]):
    """Sums both models' SHAP values per bin of each input, keyed by the input."""

    figure: AnyFigure
    parts: Sequence[Cause]  # those via an input

    def measure(self, chunk: Chunk) -> dict[str, BinSums]:
        """Sum the SHAP values of every row that the chunk has responses for."""
        by_input: dict[str, BinSums] = {}
        # `old` and `new` are the two models' SHAP values for the frame's rows: (inputs, rows).
        for frame, old, new in chunk.responses:
            weights = abs(weights_of(frame, self.figure.weight))
            for position, (name, (column, bins)) in enumerate(chunk.bins.items()):
                sums = BinSums.of(bins, frame[column], weights, old[position], new[position])
                by_input[name] = by_input[name].merge(sums) if name in by_input else sums
        return by_input

    def finish(self, tally: dict[str, BinSums], results: StepResults) -> Curves:
        """Write every input's points, and keep the curves of those that differ beyond rounding."""
        summary = results.get(Summary)
        rows = []
        curves = []
        for part in self.parts:
            if part.subject not in tally:
                continue
            sums = tally[part.subject]
            curve = _curve(part, sums)
            rows += [{"input": part.subject, **asdict(point)} for point in curve.bins]
            shap_size = (abs(sums.old).sum() + abs(sums.new).sum()) / sums.weight.sum()
            if summary[part.name].mean_abs > _ROUNDING * shap_size:
                curves.append(curve)

        results.add_table("mechanism", _table(rows))
        curves.sort(key=lambda curve: (summary[curve.cause].mean_abs, curve.cause), reverse=True)
        return Curves(tuple(curves[:_MOST_CURVES]))


def _table(rows: Sequence[dict[str, object]]) -> pd.DataFrame:
    """mechanism.csv. Its columns have their types even if it has no rows."""
    # A first row of empty values sets the types, and is then dropped.
    example = {name: column_type() for name, column_type in _COLUMN_TYPES.items()}
    return pd.DataFrame([example, *rows]).iloc[1:].reset_index(drop=True)


def _curve(part: Cause, sums: BinSums) -> Curve:
    """An input's curve. A group's bins are those of its first column, and say so."""
    column = part.columns[0]
    prefix = f"{column} " if len(part.columns) > 1 else ""
    points = []
    for position in np.flatnonzero(sums.rows):
        weight = sums.weight[position]
        old = sums.old[position]
        new = sums.new[position]
        label = prefix + sums.bins.labels[position]
        rows = int(sums.rows[position])
        points.append(Point(label, rows, old / weight, new / weight, (new - old) / weight))
    where, change = _where_the_models_differ(sums)
    return Curve(part.name, prefix + where, change, tuple(points), column)


def _where_the_models_differ(sums: BinSums) -> tuple[str, float]:
    """The level or the run of ranges where the models differ most surely, and by how much.

    It is given by name, such as "under 30", with the mean of the new SHAP value less the old there.
    """
    one_ended, two_ended = _stretches(sums.bins)
    stretches = one_ended | two_ended
    changes = sums.new - sums.old

    def sureness(name: str) -> float:
        # Dividing by the weight would give the mean change, and by its square root something like
        # a z-score. A power in between favours large groups without drowning a small, stark one.
        weight = sums.weight[stretches[name]].sum() or np.inf
        score = abs(changes[stretches[name]].sum()) / weight**0.6
        # A range with two ends is harder to act on, so it has to score higher to be chosen.
        return score * _TWO_ENDED if name in two_ended else score

    best = max(stretches, key=sureness)
    return best, changes[stretches[best]].sum() / sums.weight[stretches[best]].sum()


def _stretches(bins: Bins) -> tuple[dict[str, slice], dict[str, slice]]:
    """Name every run of neighbouring bins, each as a slice of the bins.

    The first dict has the single bins and the open ranges, such as "under 30" and "30 or more". The
    second has the ranges with two ends, such as "30 to under 50".
    """
    below, above = ("before", "or later") if bins.dates else ("under", "or more")
    # Edge n lies between bin n - 1 and bin n. The last bin is for missing values.
    edges = {n: edge_text(edge, dates=bins.dates) for n, edge in enumerate(bins.edges, 1)}
    one_ended = {label: slice(n, n + 1) for n, label in enumerate(bins.labels)}
    for n, edge in edges.items():
        one_ended[f"{below} {edge}"] = slice(0, n)
        one_ended[f"{edge} {above}"] = slice(n, -1)
    two_ended = {
        f"{edges[first]} to {below} {edges[last]}": slice(first, last)
        for first, last in combinations(edges, 2)
    }
    return one_ended, two_ended
