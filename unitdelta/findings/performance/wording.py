"""A metric's name, values and interval as text."""

from unitdelta.findings.performance.figures import MetricChange
from unitdelta.metrics.performance import performance_metric
from unitdelta.sections.text import digits_to_tell_apart, number, signed

DIGITS = 3
_MOST_DIGITS = 5


def label_of(metric: str) -> str:
    """What a metric is called within a sentence."""
    return performance_metric(metric).label


def values_of(row: MetricChange) -> tuple[str, str]:
    """A metric's two values, with enough digits to tell them apart unless they are very close."""
    digits = DIGITS if row.is_blank else digits_to_tell_apart(row.bg, row.fg)
    digits = min(digits, _MOST_DIGITS)
    return number(row.bg, digits), number(row.fg, digits)


def interval_of(row: MetricChange) -> str:
    """The two ends of a change's interval in words, or nothing if it has no width."""
    return f"{signed(row.low)} to {signed(row.high)}" if row.low < row.high else ""
