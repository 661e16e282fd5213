"""The options that put the user's own words and number format into the views."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from unitdelta.errors import UnitdeltaError
from unitdelta.options.declaring import OptionGroup, as_assignments, option

# Text, one of Python's replacement fields for a number, and more text. A sign in the field is
# passed over, since a change always shows its own.
_NUMBER_FORMAT = (
    r"(?P<before>[^{}]{0,20})"
    r"\{0?(:[-+]?(?P<grouping>[,_]?)(?P<digits>(\.\d\d?)?[f%eg]|d|))?\}"
    r"(?P<after>[^{}]{0,20})"
)


class NumberFormat(NamedTuple):
    """The parts of a --number-format such as '€{:,.0f}'."""

    before: str  # the €
    spec: str  # the ,.0f; it is empty if the digits are left to unitdelta
    after: str

    @classmethod
    def parse(cls, text: str) -> "NumberFormat":
        parts = re.fullmatch(_NUMBER_FORMAT, text)
        if parts is None:
            raise UnitdeltaError(
                f"--number-format cannot be '{text}'.",
                "Give one field for the number, as in '€{:,.0f}', '{:.2f} kg' or '{:.1%}'.",
            )
        digits = ".0f" if parts["digits"] == "d" else parts["digits"]
        spec = parts["grouping"] + digits if digits else ""
        return cls(parts["before"], spec, parts["after"])


@dataclass(frozen=True)
class WordOptions(OptionGroup):
    """What the views call things, and how they write the figure. The tables do not change."""

    panel = "Words in the views"

    label: tuple[str, ...] = option(
        (),
        "Name the title, output, bg, fg or units, or any cause or step, as in 'rate=Price'.",
        metavar="KEY=TEXT",
        many=True,
        normalise=as_assignments,
    )
    number_format: str | None = option(
        None,
        "How to write the figure, as in '€{:,.0f}'. Under '{:.1%}', changes are in points.",
        metavar="FORMAT",
    )

    @property
    def labels(self) -> Mapping[str, str]:
        """Each label by its key. Of two for one key, the later stands."""
        parts = (label.partition("=") for label in self.label)
        return {key.strip(): text.strip() for key, _, text in parts}

    def check(self) -> None:
        for key, text in self.labels.items():
            if not key or not text:
                raise UnitdeltaError(
                    f"--label {key}={text} is incomplete.", "Write --label 'title=Sales in March'."
                )
        if self.number_format is not None:
            NumberFormat.parse(self.number_format)
