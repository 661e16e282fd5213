"""Put times in order, where their spelling leaves no doubt."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeAlias

import pandas as pd

from unitdelta.snapshots.dates import iso_times
from unitdelta.snapshots.labels import PLAIN_NUMBER

# One way to understand the times, as a key to sort them by.
_Reading: TypeAlias = Callable[[str], float | list[int] | tuple[str, int, float]]

_YEAR = r"(19|20)\d\d"
_ISO_DATE = r"\d{4}-\d\d-\d\d.*"
_YEAR_DOT_NUMBER = rf"{_YEAR}\.([0-4]?\d|5[0-3])"  # 2024.9 and 2024.10: months, or weeks
_ENDS_IN_YEAR = rf"\d{{1,4}}\.?{_YEAR}"  # 3.2024, or 31032024
_COMPACT_DATE = rf"{_YEAR}(0[1-9]|1[0-2])(\d\d)?"  # 202403, or 20240331
_ONE_NUMBER = r"\D*\d+\D*"  # wave 3
_YEAR_FIRST = r"\D*\d{4}(?!\d)(?!.*[ap]m).*"  # FY2024 Q1, but with no 12-hour clock
_COUNTDOWN = r"[a-z] ?-\d+"  # t-1 is the period before t
_ONE_SHORT_NUMBER = r"\D*\d\d?\D*"  # W52

# How many periods a year may have, by the first letter of their names.
_PERIODS_PER_YEAR = {"q": (4,), "w": (52, 53)}
_MONTHS_OR_WEEKS = (12, 52, 53)
_LONGEST_STEP_OVER_NEW_YEAR = 2  # periods


def chronological(times: Sequence[str]) -> list[str] | None:
    """Sort the names of times, earliest first, or give None if their order is unclear.

    It is unclear if their spelling is unknown, or can be understood in two ways that disagree:
    2024.10 is before 2024.9 as a number, but after it as a month.
    """
    orders = [sorted(times, key=reading) for reading in _readings(times)]
    if not orders or any(order != orders[0] for order in orders):
        return None
    return orders[0]


def _readings(times: Sequence[str]) -> list[_Reading]:
    """List the ways in which all of the times can be understood, each as a key to sort by."""
    if _all_spelled(times, _ISO_DATE):
        return _readings_of_dates(times)
    if _all_spelled(times, PLAIN_NUMBER):
        return _readings_of_numbers(times)
    # Names that differ only in their numbers, as wave 1 and wave 12 do, share one template.
    templates = {re.sub(r"\d+", "0", time) for time in times}
    if len(templates) == 1:
        return _readings_of_numbered_names(times)
    return []


def _readings_of_dates(times: Sequence[str]) -> list[_Reading]:
    """Give the one sort key of ISO dates, or none if some date does not exist."""
    moments = iso_times(pd.Series(times))
    if moments.hasnans:
        return []
    moment_of = dict(zip(times, moments, strict=True))
    return [moment_of.__getitem__]


def _readings_of_numbers(times: Sequence[str]) -> list[_Reading]:
    """List the sort keys of times that are numbers: their size, and any date that they spell."""
    readings: list[_Reading] = [float]
    if _all_spelled(times, _YEAR_DOT_NUMBER):
        readings.append(_numbers_within)  # 2024.10 as month or week 10 of 2024
    # 3.2024 and 31032024 end in their year. 202012 only seems to: it is December 2020.
    if _all_spelled(times, _ENDS_IN_YEAR) and not _all_spelled(times, _COMPACT_DATE):
        readings.append(_by_final_year)
    return readings


def _readings_of_numbered_names(times: Sequence[str]) -> list[_Reading]:
    """List the sort keys of names that differ only in their numbers, as wave 1 and wave 2 do."""
    readings: list[_Reading] = []
    # Several numbers sort from left to right only if the year comes first, as in FY2024 Q1.
    if _all_spelled(times, _ONE_NUMBER) or _all_spelled(times, _YEAR_FIRST):
        readings.append(_numbers_within)
    # The hyphen of t-1 and t-2 may be a minus, and then the greater number is the earlier time.
    if _all_spelled(times, _COUNTDOWN):
        readings.append(lambda time: -_numbers_within(time)[0])
    return readings


def _by_final_year(time: str) -> tuple[str, int, float]:
    """Read 31032024 by its year, then its month, and then its day."""
    year = time[-4:]
    day_and_month = int(time[:-4].rstrip("."))
    month = day_and_month % 100
    return year, month, float(time)  # within one month, the whole number rises with the day


def _all_spelled(times: Sequence[str], pattern: str) -> bool:
    return all(re.fullmatch(pattern, time, re.IGNORECASE) for time in times)


def _numbers_within(time: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", time)]


def wraps_round(ordered: Sequence[str]) -> bool:
    """Whether weeks, months or quarters without a year seem to run over New Year: W51, W52, W01.

    They do if the step from the last one round to the first is short, and shorter than the
    widest step between the others.
    """
    if len(ordered) < 2 or not _all_spelled(ordered, _ONE_SHORT_NUMBER):
        return False
    numbers = [_numbers_within(time)[0] for time in ordered]
    widest_step = max(later - earlier for earlier, later in pairwise(numbers))
    # Q means quarters and W weeks. Any other name may count months or weeks.
    first_letter = ordered[0][0].lower()
    for year_length in _PERIODS_PER_YEAR.get(first_letter, _MONTHS_OR_WEEKS):
        if year_length < numbers[-1]:  # a year of 12 months has no period 52
            continue
        step_round = numbers[0] + year_length - numbers[-1]
        if 0 < step_round <= _LONGEST_STEP_OVER_NEW_YEAR and step_round < widest_step:
            return True
    return False
