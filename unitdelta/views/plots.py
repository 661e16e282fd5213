"""Figures, for the report and for `result.plot()`. They use no pyplot, and so no global state."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unitdelta.errors import UnitdeltaError
from unitdelta.results.run import Record, Run
from unitdelta.views import story, totals
from unitdelta.views.story import Bar, Waterfall
from unitdelta.views.text import cause_name, clipped, endpoints, number, signed
from unitdelta.views.unit_story import look_up

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_BLUE, _ORANGE, _INK, _GREY = "#0072B2", "#D55E00", "#1f2933", "#9aa5b1"
_MUTED = "#52606d"
_SERIES = (_BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", _ORANGE)
_WIDTH = 5.0  # inches; narrow enough for its text to stay legible on a phone
_MOST_ROWS = 12
_LABEL = 22


class _Figure(Figure):
    """A figure that a notebook can show."""

    def _repr_png_(self) -> bytes:
        """Lets a notebook display it even if pyplot was never imported."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


def _plain(text: str, most: int = _LABEL) -> str:
    """Dollar signs would start mathematics."""
    return clipped(text, most).replace("$", r"\$")


def _canvas(height: float) -> tuple[Figure, Axes]:
    figure = _Figure(figsize=(_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_GREY)
    axes.tick_params(color=_GREY, labelcolor=_INK, labelsize=10)
    axes.tick_params(axis="y", length=0)
    return figure, axes


def _rows(labels: Sequence[str], letters: int = _LABEL) -> tuple[Figure, Axes]:
    figure, axes = _canvas(0.55 + 0.3 * len(labels))
    axes.set_yticks(range(len(labels)), [_plain(label, letters) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.ticklabel_format(axis="x", scilimits=(-3, 6))
    return figure, axes


def _figures(axes: Axes, texts: Sequence[str]) -> Any:
    """A column of numbers on the right, where no bar can run into them."""
    side = axes.secondary_yaxis("right")
    side.set_yticks(range(len(texts)), texts)
    side.tick_params(length=0, labelcolor=_INK, labelsize=10)
    side.spines["right"].set_visible(False)
    return side


def _colours(values: Sequence[float]) -> list[str]:
    return [_ORANGE if value < 0 else _BLUE for value in values]


def waterfall(fall: Waterfall, letters: int = _LABEL) -> Figure:
    rows = fall.rows(_MOST_ROWS)
    values, places = [row.bar.value for row in rows], np.arange(1, len(rows) + 1)
    labels = [f"{row.bar.label} ·" if row.nested else row.bar.label for row in rows]
    figure, axes = _rows([fall.labels[0], *labels, fall.labels[1]], letters)
    axes.use_sticky_edges = False
    heights = [0.36 if row.nested else 0.66 for row in rows]
    axes.barh(places, values, heights, [row.start for row in rows], color=_colours(values))
    outer = [
        0,
        *(place for place, row in zip(places, rows, strict=True) if not row.nested),
        len(rows) + 1,
    ]
    levels = [*(row.start for row in rows if not row.nested), fall.end]
    axes.vlines(
        levels, np.array(outer[:-1]) - 0.33, np.array(outer[1:]) + 0.33, _GREY, linewidth=0.8
    )
    axes.plot([fall.start, fall.end], [0, len(rows) + 1], "D", color=_INK, markersize=6)
    start, end = endpoints(fall.start, fall.end)
    figures = [
        f"{signed(bar.value)} (size {number(bar.size, 2)})" if bar.size else signed(bar.value)
        for bar, _, _ in rows
    ]
    if sized := [(n, row.start, row.bar.size) for n, row in enumerate(rows, 1) if row.bar.size]:
        at, middles, sizes = np.transpose(sized)
        axes.hlines(at, middles - sizes, middles + sizes, _GREY, linewidth=2, zorder=0)
        axes.set_xlabel("size (grey): a unit's mean move, up or down", color=_MUTED, fontsize=9)
        figure.set_figheight(figure.get_figheight() + 0.2)
    side = _figures(axes, [start, *figures, end])
    for ticks in (axes.get_yticklabels(), side.get_yticklabels()):
        for label in (ticks[0], ticks[-1]):
            label.set_fontweight("bold")
        for label, row in zip(ticks[1:], rows, strict=False):
            if row.nested:
                label.set(color=_MUTED, fontsize=9)
    return figure


def response(curve: Record) -> Figure:
    """Both models' mean SHAP value per range or level of one input."""
    bins = sorted(curve["bins"], key=lambda own: -own["rows"])[:_MOST_ROWS]
    bins = [own for own in curve["bins"] if own in bins]
    figure, axes = _rows([own["bin"] for own in bins])
    figure.set_figheight(0.55 + 0.22 * len(bins))
    axes.axvline(0, color=_GREY, linewidth=0.8)
    ranged, lines = bins[0]["bin"].split(" ")[-2:-1] in (["under"], ["before"]), []
    for side, colour, marker in zip(("bg", "fg"), (_SERIES[1], _BLUE), "os", strict=True):
        values = [own[side] for own in bins]
        joined = len(bins) - (bins[-1]["bin"] == "(missing)") if ranged else 0
        axes.plot(values[:joined], range(joined), color=colour)
        lines += axes.plot(values, range(len(bins)), marker, color=colour, markersize=5)
    _legend(figure, lines, ["old model", "new model"])
    return figure


def bars(entries: Sequence[Bar]) -> Figure:
    values = [entry.value for entry in entries]
    figure, axes = _rows([entry.label for entry in entries])
    axes.barh(range(len(values)), values, 0.66, color=_colours(values))
    axes.axvline(0, color=_GREY, linewidth=0.8)
    _figures(axes, list(map(signed, values)))
    return figure


def spread(record: Record, contributions: pd.DataFrame) -> Figure:
    """Per cause: the median, the middle half and 90%, and the outer percentiles as dots."""
    figure, axes = _rows([cause_name(record, cause) for cause in contributions.columns])
    rows = np.arange(contributions.shape[1])
    low, quarter, median, three_quarters, high = np.quantile(
        contributions, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0
    )
    tails = np.quantile(
        contributions, [0, 0.01, 0.02, 0.03, 0.04, 0.96, 0.97, 0.98, 0.99, 1], axis=0
    )
    axes.axvline(0, color=_GREY, linewidth=0.8)
    axes.plot(tails.ravel(), np.tile(rows, len(tails)), ".", color=_GREY, markersize=4)
    axes.hlines(rows, low, high, _BLUE, linewidth=2)
    axes.hlines(rows, quarter, three_quarters, _BLUE, linewidth=10)
    axes.plot(median, rows, "|", color=_INK, markersize=14, markeredgewidth=1.6)
    return figure


def coefficients(models: Sequence[Record], terms: Sequence[str], labels: Sequence[str]) -> Figure:
    """Two fits side by side, each with 1.96 standard errors on either side."""
    figure, axes = _rows(terms)
    axes.axvline(0, color=_GREY, linewidth=0.8)
    styles = zip(models, (-0.16, 0.16), (_SERIES[1], _BLUE), "os", strict=False)
    for model, offset, colour, marker in styles:
        values = [model["coefficients"][term] for term in terms]
        errors = [1.96 * (model["standard_errors"][term] or 0) for term in terms]
        rows = np.arange(len(terms)) + offset
        axes.errorbar(values, rows, xerr=errors, fmt=marker, color=colour, markersize=5)
    _legend(figure, axes.containers, labels)
    return figure


def over_time(record: Record) -> Figure:
    """Each cause's running total of mean contributions."""
    steps = record["steps"]
    tables = list(map(story.by_cause, steps))
    paths = {c: np.cumsum([0, *(table[c]["mean"] for table in tables)]) for c in record["causes"]}
    ranked = [c for c in sorted(paths, key=lambda c: -abs(paths[c]).max()) if paths[c].any()]
    shown = {cause_name(record, cause): paths[cause] for cause in ranked[:5]}
    if ranked[5:]:
        shown[f"{len(ranked) - 5} others"] = np.sum([paths[cause] for cause in ranked[5:]], axis=0)
    figure, axes = _canvas(3.2)
    lines = axes.plot(np.sum(list(paths.values()), axis=0), "--", color=_INK)
    for path, colour, marker in zip(shown.values(), _SERIES, "osD^vX", strict=False):
        lines += axes.plot(
            path, marker=marker, markersize=4, color=colour, markevery=max(1, len(path) // 20)
        )
    times = [steps[0]["time_bg"], *(step["time_fg"] for step in steps)]
    ticks = range(0, len(times), -(-len(times) // (7 if max(map(len, times)) < 6 else 4)))
    axes.set_xticks(ticks, [_plain(times[tick], 12) for tick in ticks])
    axes.grid(axis="y", color="#e4e7eb")
    _legend(figure, lines, ["whole change", *shown])
    return figure


def _legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    columns = 3 if max(map(len, labels)) < 15 else 2
    figure.set_figheight(figure.get_figheight() + 0.25 * -(-len(labels) // columns))
    # matplotlib hides a label that starts with an underscore.
    names = [" " + _plain(label) for label in labels]
    figure.legend(
        handles, names, loc="outside upper center", ncols=columns, frameon=False, fontsize=10
    )


def plot(run: Run, unit: Any) -> Figure:
    if unit is None:
        fall, by_step = totals.lead(run.record), "steps" in run.record
        figure = over_time(run.record) if by_step and not fall.ordered else waterfall(fall)
    else:
        (found,) = look_up(run, [unit])
        if not found.rows:
            raise UnitdeltaError(" ".join(found.exclusions()))
        fall = found.whole()
        figure = waterfall(fall)
    return captioned(figure, fall.sentence, _WIDTH)


def captioned(figure: Figure, sentence: str, width: float) -> Figure:
    lines = textwrap.wrap(sentence, int(12.4 * width))
    figure.set_size_inches(width, figure.get_figheight() + 0.2 * len(lines))
    figure.supxlabel("\n".join(lines).replace("$", r"\$"), fontsize=10, color=_INK)
    return figure
