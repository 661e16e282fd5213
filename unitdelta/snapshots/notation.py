"""Which of . and , a file uses as its decimal mark."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

# Numbers that settle the decimal mark M. One like 1M234 does not: M could separate thousands.
_PROOF = r"[-+]?(0?M\d+|\d{4,}M\d+|[\dT]*\dM(\d{1,2}|\d{4,})|\d+(T\d{3})+M\d+)([eE][-+]?\d+)?"
TWO_READINGS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
DECOR = r"(?i)usd|eur|gbp|chf|r\$|[$€£¥₹%()\s]"
_PROOFS = {
    mark: re.compile(_PROOF.replace("M", re.escape(mark)).replace("T", re.escape(thousands)))
    for mark, thousands in (".,", ",.")
}


@dataclass(frozen=True)
class Notation:
    """The evidence for one file's decimal mark."""

    given: str | None = None  # --decimal
    usual: str | None = "."  # what the format suggests
    proofs: Mapping[int, str] = field(default_factory=dict)  # per column, the marks that it shows
    dates: str | None = None  # --date-format, or the one that the snapshots' cells settle
    has_true_numbers: bool = False  # a workbook's, which are written with a point whatever the mark

    @classmethod
    def of(cls, columns: Sequence[Iterable[str]], separator: str, given: str | None) -> "Notation":
        """`columns` hold some of the file's cells."""
        proofs = {
            position: "".join(m for m, proof in _PROOFS.items() if any(map(proof.fullmatch, cells)))
            for position, cells in enumerate(
                {re.sub(DECOR, "", cell) for cell in set(own) if "." in cell or "," in cell}
                for own in columns
            )
        }
        # Where the comma is the decimal mark, people choose another separator.
        return cls(given, "." if separator == "," else None, proofs)

    def of_column(self, cells: Iterable[str]) -> "Notation":
        """A column that shows its own mark needs no other evidence."""
        own = Notation.of([cells], "", None)
        return own if len(own._proved) == 1 else self

    def of_money(self, currency: str | None, cells: Iterable[str]) -> "Notation":
        """Amounts seldom have three decimals, so the file's separator does not settle 1.200 €."""
        free = not self.given and self.mark == "."
        if free and currency in ("$", "£") and not any(re.search(r"\.\d{3}$", c) for c in cells):
            return Notation(".")  # $1,500
        return replace(self, usual=None)

    def within(self, positions: Iterable[int]) -> "Notation":
        """A column that the run does not read, such as a version number, proves nothing."""
        return replace(self, proofs={place: self.proofs.get(place, "") for place in positions})

    @property
    def mark(self) -> str:
        """The file's own numbers come first, since --decimal may be meant for the other file."""
        proved = sorted(self._proved, reverse=True)
        return proved[0] if proved and self.given not in proved else self.given or "."

    @property
    def doubtful(self) -> str:
        """The marks M for which a column of numbers like 1M234 has two readings."""
        if self.given is not None:
            return "" if self.given == self.mark else ".,"
        if len(self._proved) == 1 or (self.usual and not self._proved):
            return ".,".replace(self.mark, "")
        return ".,"

    @property
    def _proved(self) -> set[str]:
        return set("".join(self.proofs.values()))
