"""Numbers and names as people read them."""

import math
import re
from collections.abc import Sequence

# Control characters, line breaks, overrides of the writing direction, and stray surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NO_VALUE = "n/a"


class Numeral(str):
    """A number as it is shown. It keeps its value, so that a workbook's cell can be a number."""

    value: float
    digits: str  # with their sign, as in "-1,200"
    before: str  # such as a currency
    after: str

    @classmethod
    def of(cls, value: float, digits: str, before: str = "", after: str = "") -> "Numeral":
        unsigned = digits.lstrip("+-")
        sign = digits.removesuffix(unsigned)
        numeral = cls(f"{sign}{before}{unsigned}{after}")
        numeral.value = value
        numeral.digits = digits
        numeral.before = before
        numeral.after = after
        return numeral


def safe(text: object) -> str:
    """Users' text, with anything that a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(_escaped, str(text))


def _escaped(character: re.Match[str]) -> str:
    """A matched character as Python would write it in a string, such as "\\x1b"."""
    return ascii(character[0]).strip("'")


def clipped(text: object, most: int) -> str:
    """Safe text of at most this length. It is cut in the middle: names often differ at the end."""
    shown = safe(text)
    if len(shown) <= most:
        return shown
    kept = most - len("..")
    tail = kept // 3
    return f"{shown[: kept - tail]}..{shown[len(shown) - tail :]}"


def listed(names: Sequence[str], most: int) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


def number(value: float | None, digits: int = 3, sign: str = "") -> str:
    """A number with at least this many significant digits. `sign` is "+" to always show one."""
    if value is None or not math.isfinite(value):
        return _NO_VALUE
    if value == 0:
        return Numeral.of(0, "0")
    rounded = settled(value, digits)
    with_exponent = f"{rounded:{sign}.{digits - 1}e}"
    # The exponent is read off the rounded number, since 0.9996 becomes 1.00.
    exponent = int(with_exponent.partition("e")[2])
    is_tiny = exponent <= -5
    is_huge = exponent >= max(10, digits)
    if is_tiny or is_huge:
        return Numeral.of(value, with_exponent)
    decimals = max(0, digits - 1 - exponent)
    return Numeral.of(value, f"{rounded:{sign},.{decimals}f}")


def settled(value: float, digits: int) -> float:
    """The value rounded to 12 digits or more, well beyond the `digits` that will be shown.

    Its last bits depend on the order of a sum. Left in, they would decide whether a tie such as
    0.1245 is shown as 0.124 or 0.125.
    """
    return float(f"{value:.{max(12, digits + 2)}g}")


def signed(value: float | None) -> str:
    """A change: a number with its sign."""
    return number(value, sign="+")


def whole_number(value: int) -> str:
    return Numeral.of(value, f"{value:,}")


def endpoints(start: float, end: float) -> tuple[str, str]:
    """Two numbers, with enough digits to show how they differ: 1,000.100 and 1,000.200, say."""
    digits = digits_to_tell_apart(start, end)
    return number(start, digits), number(end, digits)


def digits_to_tell_apart(start: float, end: float) -> int:
    """How many significant digits it takes to show how two numbers differ."""
    size = max(abs(start), abs(end))
    difference = abs(end - start)
    digits = 3
    differ_beyond_rounding = difference > 1e-15 * size
    if differ_beyond_rounding:
        digits_in_common = int(math.log10(size / difference))
        digits += max(0, digits_in_common)
    return digits


def percent(share: float | None) -> str:
    """A share as a percentage, where 1 is 100%."""
    if share is None or math.isnan(share):
        return _NO_VALUE
    if share >= 10:
        return ">999%"
    if share <= -10:
        return "<-999%"
    text = f"{settled(share, 4):.1%}"
    return Numeral.of(share, "0.0%" if text == "-0.0%" else text)


def cell(value: object) -> str:
    """An input's value or a segment's label."""
    if value is None:
        return "(missing)"
    if not isinstance(value, float):
        return safe(value).removesuffix(" 00:00:00")  # a date needs no time of day
    if 1e6 <= abs(value) < 1e15:  # six digits would give these an exponent
        return f"{value:,.0f}"
    return f"{value:.6g}"


def more_in_file(shown: int, total: int, file: str) -> list[str]:
    """A note for a table that was cut, if it was."""
    if total <= shown:
        return []
    return [f"{total - shown:,} more are in {file}."]
