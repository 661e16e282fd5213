"""How a run's figure and its changes are written: plainly, or in the user's --number-format."""

import math
from dataclasses import dataclass

from unitdelta.options.words import NumberFormat
from unitdelta.sections.text import Numeral, endpoints, number, safe, settled, signed


class NumberStyle:
    """The plain style, which gives every number at least three significant digits."""

    @property
    def is_percent(self) -> bool:
        return False

    def level(self, value: float | None, digits: int = 3) -> str:
        """A value of the figure itself. `digits` counts only in the plain style."""
        return number(value, digits)

    def ends(self, start: float, end: float) -> tuple[str, str]:
        """Two values of the figure that are to be told apart."""
        return endpoints(start, end)

    def change(self, value: float | None) -> str:
        """A change in the figure, with its sign."""
        return signed(value)

    def size(self, value: float | None, digits: int = 3) -> str:
        """A change in the figure, with no plus sign."""
        return number(value, digits)

    def size_in_words(self, value: float | None) -> str:
        """A change with no plus sign, for a sentence, in which nothing is abbreviated."""
        return self.size(value)

    def span(self, low: float | None, high: float | None) -> str:
        """An interval of changes."""
        return f"{self.size(low)} to {self.size(high)}"


PLAIN = NumberStyle()


@dataclass(frozen=True)
class GivenStyle(NumberStyle):
    """The style of --number-format. A sign stands before all else, as in -€1,200."""

    format: NumberFormat

    @property
    def is_percent(self) -> bool:
        return self.format.spec.endswith("%")

    def level(self, value: float | None, digits: int = 3) -> str:
        return self._written(value, self.format)

    def ends(self, start: float, end: float) -> tuple[str, str]:
        return self.level(start), self.level(end)

    def change(self, value: float | None) -> str:
        return self._change(value, plus="+", points="pts")

    def size(self, value: float | None, digits: int = 3) -> str:
        return self._change(value, plus="", points="pts")

    def size_in_words(self, value: float | None) -> str:
        return self._change(value, plus="", points="points")

    def _change(self, value: float | None, plus: str, points: str) -> str:
        """A percentage moves in `points`, since a rise of 2% could also mean a fiftieth."""
        if value is None or not self.is_percent:
            return self._written(value, self.format, plus)
        in_points = NumberFormat("", self.format.spec.replace("%", "f"), f" {points}")
        return self._written(100 * value, in_points, plus)

    @staticmethod
    def _written(value: float | None, form: NumberFormat, plus: str = "") -> str:
        if value is None or not math.isfinite(value):
            return number(value)
        digits = _in_digits(abs(value), form.spec)
        rounds_to_zero = not digits.strip("0.%")
        sign = "-" if value < 0 else plus
        if rounds_to_zero:
            sign = ""
        return Numeral.of(value, sign + digits, safe(form.before), safe(form.after))


def _in_digits(size: float, spec: str) -> str:
    """A number without its sign, by one of Python's format specs. Without one it is plain."""
    if not spec:
        return number(size)
    digits_shown = sum(map(str.isdigit, format(size, spec)))
    return format(settled(size, digits_shown), spec)


def style_of(number_format: str | None) -> NumberStyle:
    """The style that a run's --number-format asks for."""
    return PLAIN if number_format is None else GivenStyle(NumberFormat.parse(number_format))
