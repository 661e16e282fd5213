"""Put labels that people wrote as ranges, such as "under 25", "25-34" and "65+", in order."""

import re
from collections.abc import Collection, Iterable

_NUMBER = re.compile(
    r"""
    (?P<minus> (?: ^ | (?<= [(\[<>=] ) | (?<= to\s ) | (?<= ,\s ) ) - )?  # elsewhere it means "to"
    (?P<digits> \d{1,3} (?: , \d{3} )+ (?! \d ) | \d+ (?: \. \d+ )? )
    (?: \+? \s? (?P<unit> [km] | day | week | month | year ) s? \b )?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_UNITS = {"k": 1e3, "m": 1e6, "day": 1, "week": 7, "month": 365 / 12, "year": 365}
_OPEN_BELOW = re.compile(r"[<≤]|-inf|\b(under|below|less|up to|or younger)\b", re.IGNORECASE)


def are_ranges(labels: Collection[object]) -> bool:
    """Whether a column's labels are text, and one of them has two ends or is open below."""
    if not all(isinstance(label, str) for label in labels):
        return False
    for label in map(str, labels):
        count = len(_numbers_in(label))
        if count == 2 or (count == 1 and _OPEN_BELOW.search(label)):
            return True
    return False


def from_low_to_high(labels: Iterable[str]) -> list[str]:
    """The labels by the numbers in them. One that has none, such as "unknown", comes last."""

    def rank(label: str) -> tuple[bool, list[float], bool, str]:
        numbers = _numbers_in(label)
        starts_at_its_number = not _OPEN_BELOW.search(label)
        return not numbers, numbers, starts_at_its_number, label

    return sorted(labels, key=rank)


def _numbers_in(label: str) -> list[float]:
    """A label's numbers, each times its unit. In "5-10k", the one unit is that of both."""
    numbers = []
    unit = 1.0
    later_digits = 0.0
    for match in reversed(list(_NUMBER.finditer(label))):
        digits = float(match["digits"].replace(",", ""))
        if match["unit"]:
            unit = _UNITS[match["unit"].lower()]
        elif digits > later_digits:  # as in "500-1k"
            unit = 1.0
        numbers.append(-digits * unit if match["minus"] else digits * unit)
        later_digits = digits
    return numbers[::-1]
