"""Numbers and names as people read them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

# Control characters, line breaks, overrides of the writing direction, and stray surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def safe(text: object) -> str:
    """Users' text, with anything that a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def clipped(text: object, most: int) -> str:
    """Cut in the middle, since long names tend to differ at the end."""
    shown = safe(text)
    if len(shown) <= most:
        return shown
    tail = (most - 2) // 3
    return f"{shown[: most - 2 - tail]}..{shown[len(shown) - tail :]}"


def listed(names: Sequence[str], most: int) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def _settled(value: float, digits: int) -> float:
    """Without the last bits, which follow the order of a sum and would decide how a tie rounds."""
    return float(f"{value:.{max(12, digits + 2)}g}")


def number(value: float | None, digits: int = 3, sign: str = "") -> str:
    if value is None:
        return "n/a"
    if value == 0:
        return "0"
    value = _settled(value, digits)
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits - 1}e}"))))
    if not -5 < magnitude < max(10, digits):
        return f"{value:{sign}.{digits - 1}e}"
    return f"{value:{sign},.{max(0, digits - 1 - magnitude)}f}"


def signed(value: float | None) -> str:
    return number(value, sign="+")


def endpoints(start: float, end: float) -> tuple[str, str]:
    """With enough digits to show the difference."""
    size = max(abs(start), abs(end))
    hidden = math.log10(size / abs(end - start)) if abs(end - start) > 1e-15 * size else 0
    digits = 3 + max(0, int(hidden))
    return number(start, digits), number(end, digits)


def percent(share: float | None) -> str:
    if share is None:
        return "n/a"
    return (
        f"{_settled(share, 4):.1%}".replace("-0.0%", "0.0%")
        if abs(share) < 10
        else f"{'>' if share > 0 else '<-'}999%"
    )


def cell(value: Any) -> str:
    """An input's value or a segment's label."""
    if value is None:
        return "(missing)"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return safe(value).removesuffix(" 00:00:00")


def cause_name(record: Mapping[str, Any], cause: str) -> str:
    return safe(record["schema"][cause]["label"])


def span(low: float | None, high: float | None) -> str:
    return f"{number(low)} to {number(high)}"
