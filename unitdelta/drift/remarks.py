"""What is said of an input, and the phrases that several such remarks share."""

from dataclasses import dataclass

from unitdelta.sections.text import percent


@dataclass(frozen=True)
class Remark:
    """What happened to an input, as the words that follow its name and a colon."""

    without_values: str  # names no value or label that a unit has, as --no-values promises
    with_values: str = ""  # empty if it would be the same

    def text(self, may_show_values: bool) -> str:
        if may_show_values and self.with_values:
            return self.with_values
        return self.without_values


def of_the_rows(share: float, noun: str = "row") -> str:
    """A share in words: "every row", or "12.5% of the rows"."""
    if share == 1:
        return f"every {noun}"
    shown = percent(share)
    if shown == percent(1):
        return f"nearly every {noun}"
    if shown == percent(0) and share > 0:
        shown = "under 0.1%"
    return f"{shown} of the {noun}s"


def formerly(share: float) -> str:
    """The end of a phrase that gives the background's share."""
    return f", up from {percent(share)}" if share else ", up from none"
