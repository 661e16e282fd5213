"""A change of scale, such as months for years or cents for euros, or a flipped sign."""

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.drift.breaks.chance import FEWEST_ROWS
from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input, Side, Units, median, quantiles
from unitdelta.drift.remarks import Remark, of_the_rows

# Ratios that lie within these factors of each other are the same: apart from rounding, and apart
# from ordinary drift.
_EXACTLY = 1.02
_ROUGHLY = 1.3
_NEARLY_ALL = 0.9
_MOST = 0.75

# The weaker the evidence, the larger a factor must be to count. Prices do all rise by a tenth, and
# some are halved.
_LEAST_FACTOR_IF_EXACT = 1.5  # and in most units
_LEAST_FACTOR_IF_ROUGH = 3  # and in most units
_LEAST_FACTOR = 8  # if it is in a part of the units, or shows only in the distribution

_FEWEST_VALUES = 3  # different ones
_FEWEST_UNITS_AMID_DRIFT = 20
_LEAST_SHARE_AMID_DRIFT = 0.02
_NEIGHBOURHOOD = 4  # within this factor of their own, those units' ratios must stand alone
_FEWEST_ROWS_FOR_QUARTILES = 30
_QUARTILES = (0.25, 0.5, 0.75)
_FLIPPED = "its sign is flipped"


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    # In a flag, a step from 1 to 2 is no doubling.
    if column.kind != "numbers" or len(column.bg.distinct) < _FEWEST_VALUES:
        return None
    if column.units is not None and len(column.units.ratios) >= FEWEST_ROWS:
        remark = _in_the_changed_units(column.units) or _in_some_units(column.units)
        if remark is not None:
            return remark
    return _in_the_spread(column.bg, column.fg)


def _in_the_changed_units(units: Units) -> Remark | None:
    """One factor that most of the units that changed have in common."""
    factor = median(units.ratios)
    if not _is_large(factor, _LEAST_FACTOR_IF_EXACT):
        return None
    could_show_it = np.count_nonzero(units.in_both & (units.old != 0))
    is_in_most_units = len(units.ratios) > could_show_it / 2
    if not (is_in_most_units or _is_large(factor, _LEAST_FACTOR)):
        return None

    changed = round(units.changed_share * len(units))  # also from 0, and from or to a gap
    exact = _count_near(units.ratios, factor, _EXACTLY) / changed
    rough = _count_near(units.ratios, factor, _ROUGHLY) / changed
    is_flip = _is_a_flip(factor, _ROUGHLY)
    is_large_if_rough = is_flip or _is_large(abs(factor), _LEAST_FACTOR_IF_ROUGH)
    if exact >= _NEARLY_ALL and _started_apart(units, factor, _EXACTLY):
        words = _times(factor)
        share = exact
    elif rough >= _MOST and is_large_if_rough and _started_apart(units, factor, _ROUGHLY):
        words = _about(factor)
        share = rough
    else:
        return None
    if is_flip:
        share = np.count_nonzero(units.ratios < 0) / changed
    remark = f"{words} in {of_the_rows(share, 'changed row')}"
    if not is_in_most_units:
        remark += f" ({of_the_rows(units.changed_share)} changed)"
    return Remark(remark)


def _in_some_units(units: Units) -> Remark | None:
    """A large factor that some units share while the others drift, as when one source is broken."""
    ratios = units.ratios
    first_positive, first_not_tiny, first_huge = np.searchsorted(
        ratios, [np.nextafter(0, 1), 1 / _LEAST_FACTOR, _LEAST_FACTOR]
    )
    first_not_negative = np.searchsorted(ratios, 0)
    huge = ratios[first_huge:]
    tiny = ratios[first_positive:first_not_tiny]
    negative = ratios[:first_not_negative]
    for far in (huge, tiny, negative):
        if len(far) < max(_FEWEST_UNITS_AMID_DRIFT, _LEAST_SHARE_AMID_DRIFT * len(units)):
            continue
        factor = median(far)
        if not (_is_a_flip(factor, _ROUGHLY) or _is_large(abs(factor), _LEAST_FACTOR)):
            continue
        alike = _count_near(ratios, factor, _ROUGHLY)
        around = _count_near(ratios, factor, _NEIGHBOURHOOD)
        stand_apart = alike >= _MOST * max(len(far), around)  # and are not just a long tail
        if stand_apart and _started_apart(units, factor, _ROUGHLY):
            return Remark(f"{_about(factor)} in {of_the_rows(alike / len(units))}")
    return None


def _in_the_spread(bg: Side, fg: Side) -> Remark | None:
    """One factor between the two distributions, which needs no pairs."""
    if (
        min(len(bg.known), len(fg.known)) < _FEWEST_ROWS_FOR_QUARTILES
        or len(fg.distinct) < _FEWEST_VALUES
    ):
        return None
    is_flipped = _sign_of_all(bg) * _sign_of_all(fg) < 0
    # A change of scale moves the largest value too, which is far quicker to look at.
    if not (is_flipped or _is_large(_largest_size(fg) / _largest_size(bg), _LEAST_FACTOR_IF_EXACT)):
        return None
    old_sizes = _quartiles_of_sizes(bg)
    new_sizes = _quartiles_of_sizes(fg)
    if old_sizes is None or new_sizes is None:
        return None
    ratios = new_sizes / old_sizes
    factor = -ratios[1] if is_flipped else ratios[1]
    if not _is_near(ratios, ratios[1], _ROUGHLY).all():
        # No one factor fits after a logarithm or a z-score, but the scale is another all the same.
        has_left = ratios.min() >= _LEAST_FACTOR or ratios.max() <= 1 / _LEAST_FACTOR
        typically = f"typically {_multiple(factor, digits=2)} its old values"
        return Remark(f"on another scale, {typically}") if has_left else None
    if _is_a_flip(factor, _ROUGHLY):
        return Remark(_FLIPPED)
    if _is_large(abs(factor), _LEAST_FACTOR):
        return Remark(f"about {_multiple(factor, digits=2)} its old values")
    return None


def _largest_size(side: Side) -> float:
    return max(abs(side.totals.lowest), abs(side.totals.highest))


def _quartiles_of_sizes(side: Side) -> Floats | None:
    """The quartiles of the values other than 0, without their signs. None if those are few."""
    if side.known[0] >= 0:  # the sizes are then in order already
        sizes = side.known
    else:
        sizes = np.sort(abs(side.known))
    sizes = sizes[np.searchsorted(sizes, 0, side="right") :]
    return quantiles(sizes, _QUARTILES) if len(sizes) >= _FEWEST_ROWS_FOR_QUARTILES else None


def _sign_of_all(side: Side) -> int:
    """1 if no value is negative, -1 if none is positive, and otherwise 0."""
    if side.totals.lowest >= 0:
        return 1
    return -1 if side.totals.highest <= 0 else 0


def _is_large(factor: float, least: float) -> bool:
    """Whether a factor flips the sign, or multiplies or divides by `least` or more."""
    return factor != 0 and not 1 / least < factor < least


def _is_near(ratios: Floats, factor: float, leeway: float) -> Bools:
    relative = ratios / factor
    return (relative >= 1 / leeway) & (relative <= leeway)


def _count_near(sorted_ratios: Floats, factor: float, leeway: float) -> int:
    """How many ratios are `_is_near` the factor, found by bisection."""
    low, high = sorted([factor / leeway, factor * leeway])  # a negative factor turns them round
    first = sorted_ratios.searchsorted(low)
    end = sorted_ratios.searchsorted(high, side="right")
    return int(end - first)


def _is_a_flip(factor: float, leeway: float) -> bool:
    """Whether a factor is about -1."""
    return 1 / leeway <= -factor <= leeway


def _started_apart(units: Units, factor: float, leeway: float) -> bool:
    """Whether the units with this factor had different values, and still do.

    If they all went from about 1 to about 12, they could as well have had 11 added.
    """
    moved = units.moved
    has_the_factor = _is_near(moved.new / moved.old, factor, leeway)
    old = np.unique(moved.old[has_the_factor])
    new = np.unique(moved.new[has_the_factor])
    are_spread = abs(old).max() > leeway**2 * abs(old).min()
    return min(len(old), len(new)) >= _FEWEST_VALUES and bool(are_spread)


def _times(factor: float) -> str:
    if _is_a_flip(factor, _EXACTLY):
        return _FLIPPED
    return f"{_multiple(factor, digits=3)} its old value"


def _about(factor: float) -> str:
    if _is_a_flip(factor, _ROUGHLY):
        return _FLIPPED
    return f"about {_multiple(factor, digits=2)} its old value"


def _multiple(factor: float, digits: int) -> str:
    """A factor as the words before "its old value": "12 times", or "1/100 of"."""
    if abs(factor) >= 1:
        return f"{_rounded(factor, digits)} times"
    sign = "-" if factor < 0 else ""
    return f"{sign}1/{_rounded(1 / abs(factor), digits)} of"


def _rounded(value: float, digits: int) -> str:
    significant = float(f"{value:.{digits}g}")
    return f"{significant:,.10g}"
