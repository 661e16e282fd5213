"""Put times in order, where their spelling leaves no doubt."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from unitdelta.snapshots.cells import iso_times
from unitdelta.snapshots.labels import PLAIN_NUMBER

_YEAR = r"(19|20)\d\d"


def chronological(times: Sequence[str]) -> list[str] | None:
    """None if the times have no reading, or two readings that disagree."""
    orders = [sorted(times, key=reading) for reading in _readings(times)]
    return orders[0] if orders and all(order == orders[0] for order in orders) else None


def _readings(times: Sequence[str]) -> Iterator[Callable[[str], Any]]:
    def each(pattern: str) -> bool:
        return all(re.fullmatch(pattern, time, re.IGNORECASE) for time in times)

    if each(r"\d{4}-\d\d-\d\d.*"):
        moments = iso_times(pd.Series(times))
        if not moments.hasnans:
            yield dict(zip(times, moments, strict=True)).__getitem__
    elif each(PLAIN_NUMBER):
        yield float
        if each(rf"{_YEAR}\.([0-4]?\d|5[0-3])"):  # 2024.9 and 2024.10: months, or weeks
            yield _numbers_within
        if each(rf"\d{{1,4}}\.?{_YEAR}") and not each(rf"{_YEAR}(0[1-9]|1[0-2])(\d\d)?"):
            yield lambda time: (time[-4:], int(time[:-4].rstrip(".")) % 100, float(time))
    elif len({re.sub(r"\d+", "0", time) for time in times}) == 1:
        if each(r"\D*\d+\D*") or each(r"\D*\d{4}(?!\d)(?!.*[ap]m).*"):
            yield _numbers_within
        if each(r"[a-z] ?-\d+"):  # t-1 is the period before t
            yield lambda time: -_numbers_within(time)[0]


def _numbers_within(time: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", time)))


def wraps_round(ordered: Sequence[str]) -> bool:
    """Whether weeks, months or quarters without a year seem to run over New Year: W51, W52, W01."""
    if not all(re.fullmatch(r"\D*\d\d?\D*", time) for time in ordered) or len(ordered) < 2:
        return False
    numbers = [_numbers_within(time)[0] for time in ordered]
    widest = max(later - earlier for earlier, later in pairwise(numbers))
    cycles = {"q": (4,), "w": (52, 53)}.get(ordered[0][0].lower(), (12, 52, 53))
    return any(
        0 < numbers[0] + c - numbers[-1] < min(widest, 3) for c in cycles if c >= numbers[-1]
    )
