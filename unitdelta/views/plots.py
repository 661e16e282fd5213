"""Draw each kind of chart with matplotlib. No pyplot is used, and so no global state."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, PercentFormatter

from unitdelta.sections.charts import (
    Bars,
    Boxes,
    Calibration,
    Chart,
    Dots,
    Lines,
    SharesAndRates,
    Track,
    Trend,
)
from unitdelta.sections.number_style import PLAIN, NumberStyle
from unitdelta.sections.text import clipped
from unitdelta.sections.waterfall import PlacedBar, Waterfall

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_BLUE = "#0072B2"
_ORANGE = "#D55E00"
_YELLOW = "#E69F00"
_LINE_COLOURS = (_BLUE, _YELLOW, "#009E73", "#CC79A7", "#56B4E9", _ORANGE)
_INK = "#1f2933"
_MUTED = "#52606d"
_GREY = "#9aa5b1"
_FAINT = "#e4e7eb"

WIDTH = 5.0  # inches; narrow enough for the text to stay legible on a phone
_LETTERS_PER_INCH = 12.4
_TITLE_LETTERS_PER_INCH = 8.0
_MOST_BARS = 12
_LONGEST_LABEL = 22
_BAR_HEIGHT = 0.66  # of a row
_PART_HEIGHT = 0.36


class _NotebookFigure(Figure):
    """A figure that a notebook can show even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


def draw(chart: Chart, longest_label: int = _LONGEST_LABEL) -> Figure:
    """A chart as a matplotlib figure, without its caption."""
    match chart:
        case Waterfall():
            return _waterfall(chart, longest_label)
        case Bars():
            return _bars(chart, longest_label)
        case Boxes():
            return _boxes(chart, longest_label)
        case Dots():
            return _dots(chart, longest_label)
        case Lines():
            return _lines(chart)
        case SharesAndRates():
            return _shares_and_rates(chart, longest_label)
        case Calibration():
            return _calibration(chart)
        case Trend():
            return _trend(chart)
        case Track():
            return _track(chart)


def captioned(figure: Figure, sentence: str, title: str = "", width: float = WIDTH) -> Figure:
    """The figure at this width in inches, with a sentence below it and any title above."""
    lines = textwrap.wrap(sentence, int(_LETTERS_PER_INCH * width))
    title_lines = textwrap.wrap(title, int(_TITLE_LETTERS_PER_INCH * width))
    height = figure.get_figheight() + 0.2 * len(lines) + 0.3 * len(title_lines)
    figure.set_size_inches(width, height)
    if title:
        heading = _without_maths("\n".join(title_lines))
        # A legend takes the top of the figure, and matplotlib would print the title over it.
        has_legend = bool(figure.legends)
        show = figure.axes[0].set_title if has_legend else figure.suptitle
        show(heading, fontsize=13, fontweight="bold", color=_INK)
    figure.supxlabel(_without_maths("\n".join(lines)), fontsize=10, color=_INK)
    return figure


@contextlib.contextmanager
def ignoring_missing_letters() -> Iterator[None]:
    """A block in which matplotlib does not warn of letters that its font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _waterfall(chart: Waterfall, longest_label: int) -> Figure:
    """A row for the start, one for each bar and each of its parts, and one for the end."""
    placed = chart.placed(_MOST_BARS)
    labels = [f"{step.bar.label} ·" if step.is_part else step.bar.label for step in placed]
    figure, axes = _with_rows([chart.start_label, *labels, chart.end_label], longest_label)
    axes.use_sticky_edges = False  # or the axis would end right at a bar's start, with no margin
    last_row = len(placed) + 1

    values = [step.bar.value for step in placed]
    heights = [_PART_HEIGHT if step.is_part else _BAR_HEIGHT for step in placed]
    starts = [step.start for step in placed]
    axes.barh(range(1, last_row), values, heights, starts, color=_colours(values))
    axes.plot([chart.start, chart.end], [0, last_row], "D", color=_INK, markersize=6)
    _join_bars(axes, placed, chart.end)
    _mark_sizes(figure, axes, placed)

    _format_ticks(axes.xaxis, chart.numbers, chart.numbers.level)
    start, end = chart.numbers.ends(chart.start, chart.end)
    changes = [_value_and_size(step, chart.numbers) for step in placed]
    numbers = _numbers_beside(axes, [start, *changes, end])
    for column in (axes.get_yticklabels(), numbers):
        column[0].set_fontweight("bold")
        column[-1].set_fontweight("bold")
        for label, step in zip(column[1:-1], placed, strict=True):
            if step.is_part:
                label.set(color=_MUTED, fontsize=9)
    return figure


def _join_bars(axes: Axes, placed: Sequence[PlacedBar], end: float) -> None:
    """Draw a thin line from where each bar ends to where the next one starts."""
    # Row 0 is the start, and the last row the end. A line runs from each of `rows` to the next, at
    # the level that the two share, past any parts in between.
    main_bars = {row: step for row, step in enumerate(placed, 1) if not step.is_part}
    rows = np.array([0, *main_bars, len(placed) + 1])
    levels = [*(step.start for step in main_bars.values()), end]
    axes.vlines(
        levels, rows[:-1] - _BAR_HEIGHT / 2, rows[1:] + _BAR_HEIGHT / 2, _GREY, linewidth=0.8
    )


def _mark_sizes(figure: Figure, axes: Axes, placed: Sequence[PlacedBar]) -> None:
    """Draw a grey line behind each bar that has a mean size, that far in both directions."""
    for row, step in enumerate(placed, 1):
        if step.bar.size:
            ends = (step.start - step.bar.size, step.start + step.bar.size)
            axes.hlines(row, *ends, _GREY, linewidth=2, zorder=0)
    if any(step.bar.size for step in placed):
        axes.set_xlabel("size (grey): a unit's mean move, up or down", color=_MUTED, fontsize=9)
        figure.set_figheight(figure.get_figheight() + 0.2)


def _value_and_size(step: PlacedBar, numbers: NumberStyle) -> str:
    if step.bar.size:
        return f"{numbers.change(step.bar.value)} (size {numbers.size(step.bar.size, 2)})"
    return numbers.change(step.bar.value)


def _format_ticks(axis: Axis, numbers: NumberStyle, written: Callable[[float], str]) -> None:
    """Have the ticks `written` in the user's number format. Plain ones are left to matplotlib."""
    if numbers is not PLAIN:
        axis.set_major_formatter(lambda value, _: _without_maths(written(value)))


def _bars(chart: Bars, longest_label: int) -> Figure:
    """A row for each label, with a bar from 0 and its number beside it."""
    figure, axes = _with_rows(chart.labels, longest_label)
    axes.barh(range(len(chart.values)), chart.values, _BAR_HEIGHT, color=_colours(chart.values))
    _mark_zero(axes)
    _format_ticks(axes.xaxis, chart.numbers, chart.numbers.size)
    written = chart.numbers.size if chart.are_sizes else chart.numbers.change
    _numbers_beside(axes, [written(value) for value in chart.values])
    return figure


def _boxes(chart: Boxes, longest_label: int) -> Figure:
    """A row for each box: a thick line for the middle half, a thin one for 90%, and dots."""
    figure, axes = _with_rows([box.label for box in chart.boxes], longest_label)
    _mark_zero(axes)
    _format_ticks(axes.xaxis, chart.numbers, chart.numbers.size)
    for row, box in enumerate(chart.boxes):
        axes.plot(box.extremes, [row] * len(box.extremes), ".", color=_GREY, markersize=4)
        axes.hlines(row, *box.middle_90, _BLUE, linewidth=2)
        axes.hlines(row, *box.middle_half, _BLUE, linewidth=10)
        axes.plot(box.median, row, "|", color=_INK, markersize=14, markeredgewidth=1.6)
    return figure


def _dots(chart: Dots, longest_label: int) -> Figure:
    """A row for each label, with a marker for each series."""
    figure, axes = _with_rows(chart.labels, longest_label)
    _mark_zero(axes)
    rows = np.arange(len(chart.labels))
    handles = []
    markers = ("o", "s")  # a circle and a square
    offsets = (-0.16, 0.16)  # of a row, so that the two series' intervals do not hide each other
    styles = zip(chart.series, (_YELLOW, _BLUE), markers, offsets, strict=False)
    for series, colour, marker, offset in styles:
        if series.margins is None:
            offset = 0  # without intervals, the dots can share a line
        axes.plot(series.values[: chart.joined], rows[: chart.joined] + offset, color=colour)
        dots = axes.errorbar(
            series.values,
            rows + offset,
            xerr=series.margins,
            fmt=marker,
            color=colour,
            markersize=5,
        )
        handles.append(dots.lines[0])
    _add_legend(figure, handles, [series.name for series in chart.series])
    return figure


def _lines(chart: Lines) -> Figure:
    """A dashed line for the whole, and a coloured one for each share."""
    figure, axes = _canvas(height=3.2)
    handles = axes.plot(chart.whole, "--", color=_INK)
    marker_step = max(1, len(chart.times) // 20)
    markers = "osD^vX"  # matplotlib's letters for six shapes, one for each line
    for values, colour, marker in zip(chart.shares.values(), _LINE_COLOURS, markers, strict=False):
        handles += axes.plot(
            values, marker=marker, markersize=4, color=colour, markevery=marker_step
        )

    _mark_times(axes, chart.times, chart.axis_title)
    _format_ticks(axes.yaxis, chart.numbers, chart.numbers.size)
    _add_legend(figure, handles, ["whole change", *chart.shares])
    return figure


def _trend(chart: Trend) -> Figure:
    """A dot for each time with its interval, and a dashed line at the first one's level."""
    figure, axes = _canvas(height=3.0)
    axes.axhline(chart.values[0], linestyle="--", color=_GREY, linewidth=1)
    positions = range(len(chart.times))
    axes.errorbar(positions, chart.values, chart.margins, fmt="o-", color=_BLUE, capsize=3)
    axes.set_xlim(-0.4, len(chart.times) - 0.6)  # a time without a value keeps its place
    _mark_times(axes, chart.times, chart.axis_title)
    return figure


def _track(chart: Track) -> Figure:
    """A line with a cross where a gate failed, a ring for a warning, and any threshold dashed."""
    figure, axes = _canvas(height=2.6)
    values = np.array(chart.values, dtype=float)
    axes.plot(values, "o-", color=_BLUE, markersize=3 if len(values) <= 60 else 1, linewidth=1.2)
    axes.set_xlim(-0.4, len(chart.times) - 0.6)
    legend = {}
    if chart.threshold is not None:
        legend["threshold"] = axes.axhline(chart.threshold, linestyle="--", color=_GREY)
    if any(chart.warned):
        warned = np.flatnonzero(chart.warned)
        (legend["warning"],) = axes.plot(
            warned, values[warned], "o", color=_YELLOW, markersize=12, fillstyle="none"
        )
    if any(chart.failed):
        failed = np.flatnonzero(chart.failed)
        (legend["gate failed"],) = axes.plot(failed, values[failed], "X", color=_ORANGE)
    _mark_times(axes, chart.times, axis_title="")
    _format_ticks(axes.yaxis, chart.numbers, chart.numbers.level)
    if legend:
        _add_legend(figure, list(legend.values()), list(legend))
    return figure


def _mark_times(axes: Axes, times: Sequence[str], axis_title: str) -> None:
    """Label as many of the times as there is room for, and the axis of values."""
    times_are_short = max(map(len, times)) < 6
    most_ticks = 7 if times_are_short else 4
    ticks = range(0, len(times), math.ceil(len(times) / most_ticks))
    axes.set_xticks(ticks, [_label(times[tick], 12) for tick in ticks])
    axes.set_ylabel(_without_maths(axis_title), color=_MUTED, fontsize=9)
    axes.grid(axis="y", color=_FAINT)


def _calibration(chart: Calibration) -> Figure:
    """A line of dots for each path, beside the diagonal."""
    figure, axes = _canvas(height=3.4)
    handles = []
    for path, colour, marker in zip(chart.paths, (_YELLOW, _BLUE), "os", strict=False):
        handles += axes.plot(
            path.predicted, path.observed, marker=marker, markersize=5, color=colour
        )
    predicted = [value for path in chart.paths for value in path.predicted]
    ends = [min(predicted), max(predicted)]
    handles += axes.plot(ends, ends, "--", color=_GREY, linewidth=1, zorder=0)
    axes.set_xlabel("predicted", color=_MUTED, fontsize=9)
    axes.set_ylabel("observed", color=_MUTED, fontsize=9)
    axes.grid(axis="y", color=_FAINT)
    _add_legend(figure, handles, [*(path.name for path in chart.paths), "perfect"])
    return figure


def _shares_and_rates(chart: SharesAndRates, longest_label: int) -> Figure:
    """A row for each label: two bars for its shares, and beside those two dots for its rates."""
    figure, share_axes = _with_rows(chart.labels, longest_label, panels=2)
    figure.set_figheight(figure.get_figheight() + 0.2)
    rate_axes = figure.add_subplot(1, 2, 2, sharey=share_axes)
    _strip_frame(rate_axes)
    rate_axes.tick_params(labelleft=False)

    rows = np.arange(len(chart.labels))
    rate_axes.hlines(rows, *chart.rates, _GREY, linewidth=1.5, zorder=0)
    handles = []
    styles = zip(chart.shares, chart.rates, (_YELLOW, _BLUE), "os", (-0.5, 0.5), strict=True)
    for shares, rates, colour, marker, offset in styles:
        share_axes.barh(rows + offset * _PART_HEIGHT, shares, _PART_HEIGHT, color=colour)
        handles += rate_axes.plot(rates, rows, marker, color=colour, markersize=5)
    share_axes.xaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=None))
    for axes, title in ((share_axes, "share"), (rate_axes, "figure")):
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.set_xlabel(title, color=_MUTED, fontsize=9)
    _add_legend(figure, handles, chart.names)
    return figure


def _canvas(height: float, panels: int = 1) -> tuple[Figure, Axes]:
    """An empty figure of this height in inches, with axes in the first of its panels."""
    figure = _NotebookFigure(figsize=(WIDTH, height), layout="constrained")
    axes = figure.add_subplot(1, panels, 1)
    _strip_frame(axes)
    return figure, axes


def _strip_frame(axes: Axes) -> None:
    """Leave only the bottom of the frame."""
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_GREY)
    axes.tick_params(color=_GREY, labelcolor=_INK, labelsize=10)
    axes.tick_params(axis="y", length=0)


def _with_rows(labels: Sequence[str], longest_label: int, panels: int = 1) -> tuple[Figure, Axes]:
    """An empty figure with a labelled row for each label, from the top down."""
    figure, axes = _canvas(0.55 + 0.3 * len(labels), panels)
    axes.set_yticks(range(len(labels)), [_label(label, longest_label) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.ticklabel_format(axis="x", scilimits=(-3, 6))
    return figure, axes


def _numbers_beside(axes: Axes, numbers: Sequence[str]) -> list[Text]:
    """Write a number for each row on the right, where no bar can run into it."""
    side = axes.secondary_yaxis("right")
    side.set_yticks(range(len(numbers)), [_without_maths(text) for text in numbers])
    side.tick_params(length=0, labelcolor=_INK, labelsize=10)
    side.spines["right"].set_visible(False)
    return side.get_yticklabels()


def _add_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Put a legend above the chart, and make the figure taller by as much."""
    columns = 3 if max(map(len, labels)) < 15 else 2
    figure.set_figheight(figure.get_figheight() + 0.25 * math.ceil(len(labels) / columns))
    # Without the space, matplotlib would hide a label that starts with an underscore.
    names = [" " + _label(label, _LONGEST_LABEL) for label in labels]
    figure.legend(
        handles, names, loc="outside upper center", ncols=columns, frameon=False, fontsize=10
    )


def _mark_zero(axes: Axes) -> None:
    axes.axvline(0, color=_GREY, linewidth=0.8)


def _colours(values: Sequence[float]) -> list[str]:
    return [_ORANGE if value < 0 else _BLUE for value in values]


def _label(text: str, longest: int) -> str:
    return _without_maths(clipped(text, longest))


def _without_maths(text: str) -> str:
    """Text in which a dollar sign does not start a formula."""
    return text.replace("$", r"\$")
