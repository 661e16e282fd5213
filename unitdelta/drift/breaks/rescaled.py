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

# The weaker the evidence, the larger a factor must be to count. Prices do all rise by a tenth.
_LEAST_EXACT_FACTOR = 1.5
_LEAST_ROUGH_FACTOR = 3
_LEAST_FACTOR_OF_SPREADS = 8
_LEAST_FACTOR_OF_SOME = 8
_AROUND = 4  # within this factor of their own, some units' ratios must be nearly the only ones
_LEAST_SHARE_OF_SOME = 0.02
_FEWEST_OF_SOME = 20
_FEWEST_SIZES = 30
_FEWEST_VALUES = 3  # different ones
_QUARTILES = (0.25, 0.5, 0.75)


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
    if not _is_large(factor, _LEAST_EXACT_FACTOR):
        return None
    exact = _share_near(units.ratios, factor, _EXACTLY)
    rough = _share_near(units.ratios, factor, _ROUGHLY)
    if exact >= _NEARLY_ALL and _started_apart(units, factor, _EXACTLY):
        return Remark(f"{_times(factor)} in {of_the_rows(exact, 'changed row')}")
    is_rough_match = rough >= _MOST and _is_large(factor, _LEAST_ROUGH_FACTOR)
    if is_rough_match and _started_apart(units, factor, _ROUGHLY):
        return Remark(f"{_about(factor)} in {of_the_rows(rough, 'changed row')}")
    return None


def _in_some_units(units: Units) -> Remark | None:
    """A large factor that some units share while the others drift, as when one source is broken."""
    ratios = units.ratios
    first_positive, first_not_tiny, first_huge = np.searchsorted(
        ratios, [np.nextafter(0, 1), 1 / _LEAST_FACTOR_OF_SOME, _LEAST_FACTOR_OF_SOME]
    )
    first_not_negative = np.searchsorted(ratios, 0)
    huge = ratios[first_huge:]
    tiny = ratios[first_positive:first_not_tiny]
    negative = ratios[:first_not_negative]
    for far in (huge, tiny, negative):
        if len(far) < max(_FEWEST_OF_SOME, _LEAST_SHARE_OF_SOME * len(units)):
            continue
        factor = median(far)
        alike = _is_near(ratios, factor, _ROUGHLY).sum()
        around = _is_near(ratios, factor, _AROUND).sum()
        stand_apart = alike >= _MOST * max(len(far), around)  # and are not just a long tail
        if stand_apart and _started_apart(units, factor, _ROUGHLY):
            return Remark(f"{_about(factor)} in {of_the_rows(alike / len(units))}")
    return None


def _in_the_spread(bg: Side, fg: Side) -> Remark | None:
    """One factor between the two distributions, which needs no pairs."""
    if min(len(bg.known), len(fg.known)) < _FEWEST_SIZES or len(fg.distinct) < _FEWEST_VALUES:
        return None
    is_flipped = _sign_of_all(bg) * _sign_of_all(fg) < 0
    # A change of scale moves the largest value too, which is far quicker to look at.
    if not (is_flipped or _is_large(_largest_size(fg) / _largest_size(bg), _LEAST_EXACT_FACTOR)):
        return None
    old_sizes = _quartiles_of_sizes(bg)
    new_sizes = _quartiles_of_sizes(fg)
    if old_sizes is None or new_sizes is None:
        return None
    ratios = new_sizes / old_sizes
    factor = ratios[1]
    if _share_near(ratios, factor, _ROUGHLY) < 1:
        return None
    if is_flipped:
        factor = -factor
    if not _is_large(factor, _LEAST_FACTOR_OF_SPREADS):
        return None
    if factor < 0 and not _is_large(-factor, _ROUGHLY):
        return Remark("its sign is flipped")
    return Remark(f"about {_multiple(factor, digits=2)} its old values")


def _largest_size(side: Side) -> float:
    return max(abs(side.totals.lowest), abs(side.totals.highest))


def _quartiles_of_sizes(side: Side) -> Floats | None:
    """The quartiles of the values other than 0, without their signs. None if those are few."""
    if side.known[0] >= 0:  # the sizes are then in order already
        sizes = side.known
    else:
        sizes = np.sort(abs(side.known))
    sizes = sizes[np.searchsorted(sizes, 0, side="right") :]
    return quantiles(sizes, _QUARTILES) if len(sizes) >= _FEWEST_SIZES else None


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


def _share_near(ratios: Floats, factor: float, leeway: float) -> float:
    return np.count_nonzero(_is_near(ratios, factor, leeway)) / len(ratios)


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
    if not _is_large(-factor, _EXACTLY):
        return "its sign is flipped"
    return f"{_multiple(factor, digits=3)} its old value"


def _about(factor: float) -> str:
    if not _is_large(-factor, _ROUGHLY):
        return "its sign is flipped"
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
