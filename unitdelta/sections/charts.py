"""The kinds of chart, as the numbers to draw. A caption goes with its chart, in any format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from unitdelta.sections.number_style import PLAIN, NumberStyle
from unitdelta.sections.waterfall import Waterfall


@dataclass(frozen=True)
class Bars:
    """A bar from 0 for each label."""

    labels: Sequence[str]
    values: Sequence[float]
    caption: str = ""
    are_sizes: bool = False  # and so are shown without a sign
    numbers: NumberStyle = PLAIN


class Box(NamedTuple):
    """How some values are spread."""

    label: str
    median: float
    middle_half: tuple[float, float]
    middle_90: tuple[float, float]
    extremes: Sequence[float]  # the outermost percentiles


@dataclass(frozen=True)
class Boxes:
    """A box plot, with a row for each box."""

    boxes: Sequence[Box]
    caption: str = ""
    numbers: NumberStyle = PLAIN


class DotSeries(NamedTuple):
    """A value for each label of a `Dots` chart."""

    name: str
    values: Sequence[float]
    margins: Sequence[float] | None = None  # how far an interval reaches on either side


@dataclass(frozen=True)
class Dots:
    """One or two series side by side, with a row for each label."""

    labels: Sequence[str]
    series: Sequence[DotSeries]
    joined: int = 0  # a line joins this many of the first rows, which lie on a scale
    caption: str = ""


@dataclass(frozen=True)
class Lines:
    """A whole and its shares over time. Each has a value for each time."""

    times: Sequence[str]
    whole: Sequence[float]
    shares: Mapping[str, Sequence[float]]
    caption: str = ""
    axis_title: str = "running total"
    numbers: NumberStyle = PLAIN

    @classmethod
    def of_steps(
        cls,
        times: Sequence[str],
        steps: Sequence[tuple[str, Sequence[float]]],
        caption: str,
        numbers: NumberStyle,
    ) -> "Lines":
        """Running totals from 0. `steps` pairs labels with a value for each step between times."""
        totals = [(label, _running_total(values)) for label, values in steps]
        return cls.of_values(times, totals, caption, "running total", numbers)

    @classmethod
    def of_values(
        cls,
        times: Sequence[str],
        shares_by_label: Sequence[tuple[str, list[float]]],
        caption: str,
        axis_title: str,
        numbers: NumberStyle,
    ) -> "Lines":
        """The lines of some shares, each with a value for each time, and of their sum.

        The labels that get furthest from 0 have a line each, and the others share one. A label that
        never moves has none.
        """
        paths: dict[str, list[float]] = {}
        for label, path in shares_by_label:
            # The user may have given two causes one label, and then they share a line.
            paths[label] = _added([paths[label], path]) if label in paths else path
        reach = {label: max(map(abs, path)) for label, path in paths.items()}
        moved = [label for label in sorted(paths, key=lambda label: -reach[label]) if reach[label]]
        named = len(moved) if len(moved) == _MOST_LINES + 1 else _MOST_LINES  # one is no "others"
        shares = {label: paths[label] for label in moved[:named]}
        others = [paths[label] for label in moved[named:]]
        if others:
            shares[f"{len(others)} others"] = _added(others)
        # The row of zeros gives the whole its length even if there are no steps to add.
        whole = _added([[0.0] * len(times), *paths.values()])
        return cls(times, whole, shares, caption, axis_title, numbers)


_MOST_LINES = 5


def _running_total(values: Sequence[float]) -> list[float]:
    path = [0.0]
    for value in values:
        path.append(path[-1] + value)
    return path


def _added(paths: Sequence[Sequence[float]]) -> list[float]:
    """The sum of several lines, time by time."""
    return [sum(values) for values in zip(*paths, strict=True)]


@dataclass(frozen=True)
class SharesAndRates:
    """A row for each label, with its two snapshots' shares on the left, and rates on the right."""

    labels: Sequence[str]
    names: tuple[str, str]  # of the two snapshots
    shares: tuple[Sequence[float], Sequence[float]]
    rates: tuple[Sequence[float], Sequence[float]]  # NaN where a snapshot has none
    caption: str = ""


class Path(NamedTuple):
    """One line of a `Calibration` chart."""

    name: str
    predicted: Sequence[float]
    observed: Sequence[float]


@dataclass(frozen=True)
class Calibration:
    """What happened against what was predicted. A perfect model's path lies on the diagonal."""

    paths: Sequence[Path]
    caption: str = ""


@dataclass(frozen=True)
class Trend:
    """One figure over time, against its first value. NaN leaves a gap."""

    times: Sequence[str]
    values: Sequence[float]
    margins: Sequence[float]  # how far an interval reaches on either side; NaN for none
    axis_title: str
    caption: str = ""


@dataclass(frozen=True)
class Track:
    """One value from run to run, with a mark on each run that needs a look. NaN leaves a gap."""

    times: Sequence[str]
    values: Sequence[float]
    failed: Sequence[bool]  # whether a gate did
    warned: Sequence[bool]  # empty if warnings are not marked
    threshold: float | None = None
    caption: str = ""
    numbers: NumberStyle = PLAIN


Chart: TypeAlias = (
    Waterfall | Bars | Boxes | Dots | Lines | SharesAndRates | Calibration | Trend | Track
)
