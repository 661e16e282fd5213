"""Put labels that people wrote as ranges, such as "under 25", "25-34" and "65+", in order."""

import re
from collections.abc import Collection, Iterable

_NUMBER = re.compile(
    r"""
    (?P<minus> (?: ^ | (?<= [(\[<>=] ) | (?<= to\s ) | (?<= ,\s ) ) - )?  # elsewhere it means "to"
    (?P<digits> \d{1,3} (?: , \d{3} )+ (?! \d ) | \d+ (?: \. \d+ )? )
    (?P<suffix> [km] \b )?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SUFFIXES = {"": 1, "k": 1e3, "m": 1e6}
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
    numbers = []
    for match in _NUMBER.finditer(label):
        size = float(match["digits"].replace(",", "")) * _SUFFIXES[(match["suffix"] or "").lower()]
        numbers.append(-size if match["minus"] else size)
    return numbers
