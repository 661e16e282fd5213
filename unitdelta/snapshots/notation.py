"""Decide which of . and , a file uses as its decimal mark."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

THOUSANDS_BESIDE = {".": ",", ",": "."}  # by decimal mark, the one left to separate thousands
TWO_READINGS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # as 1,234 and 1.234 have

# The numbers that prove M to be the decimal mark, where T separates thousands.
# One like 1M234 is no proof, since there M could separate thousands.
_PROOF_TEMPLATE = (
    r"[-+]?("
    r"0?M\d+"  # 0M123
    r"|\d{4,}M\d+"  # 1234M567
    r"|[\dT]*\dM(\d{1,2}|\d{4,})"  # 1M23 and 1M2345
    r"|\d+(T\d{3})+M\d+"  # 1T234M567
    r")([eE][-+]?\d+)?"
)
_AROUND_DIGITS = r"(?i)usd|eur|gbp|chf|r\$|[$€£¥₹%()\s]"
_BOTH_MARKS = ".,"


def _proof_of(mark: str) -> re.Pattern[str]:
    """Make the pattern of the numbers that can only have `mark` as their decimal mark.

    In the template, M stands for that mark and T for the thousands separator.
    """
    pattern = _PROOF_TEMPLATE.replace("M", re.escape(mark))
    pattern = pattern.replace("T", re.escape(THOUSANDS_BESIDE[mark]))
    return re.compile(pattern)


_PROOFS = {mark: _proof_of(mark) for mark in _BOTH_MARKS}


@dataclass(frozen=True)
class Notation:
    """How one file writes its numbers and dates: what the user says, and what its cells show.

    A mark is a decimal mark, either . or , and a cell proves one if it can be read in no other way.
    So 1,5 proves the comma, while 1,234 proves nothing.
    """

    given: str | None = None  # --decimal
    usual: str | None = "."  # the decimal mark that the format suggests
    # By position, the decimal marks that each column's cells prove: "", ".", "," or ".,".
    proofs: Mapping[int, str] = field(default_factory=dict)
    date_format: str | None = None  # --date-format, or the one that the snapshots' cells settle
    has_true_numbers: bool = False  # a workbook's, which are written with a point whatever the mark

    @classmethod
    def of(cls, columns: Sequence[Iterable[str]], separator: str, given: str | None) -> "Notation":
        """Gather the evidence from some cells of each column, and from the file's `separator`."""
        proofs = {position: _marks_proved_by(cells) for position, cells in enumerate(columns)}
        # Where the comma is the decimal mark, people choose another separator.
        usual = "." if separator == "," else None
        return cls(given, usual, proofs)

    def of_column(self, cells: Iterable[str]) -> "Notation":
        """The notation of one column. If its cells prove a mark, no other evidence counts."""
        alone = Notation.of([cells], separator="", given=None)
        return alone if len(alone._proved_marks) == 1 else self

    def of_money(self, currency: str | None, cells: Iterable[str]) -> "Notation":
        """The notation of a column of amounts in this currency, of which `cells` are some.

        Amounts seldom have three decimals, so 1.200 € may well be 1200, whatever mark is `usual`
        for the format. In dollars and pounds, though, $1,500 is taken as 1500, unless --decimal,
        the file's other numbers or a cell such as $1.500 says otherwise.
        """
        point_by_default = not self.given and self.mark == "."
        if point_by_default and currency in ("$", "£"):
            has_three_decimals = any(re.search(r"\.\d{3}$", cell) for cell in cells)
            if not has_three_decimals:
                return Notation(given=".")
        return replace(self, usual=None)

    def within(self, positions: Iterable[int]) -> "Notation":
        """This notation, with the evidence of these columns alone.

        A column that the run does not read, such as a version number, proves nothing.
        """
        proofs = {position: self.proofs.get(position, "") for position in positions}
        return replace(self, proofs=proofs)

    @property
    def mark(self) -> str:
        """The decimal mark.

        The file's own numbers come first, since --decimal may be meant for the other file.
        """
        proved = self._proved_marks
        if not proved or self.given in proved:
            return self.given or "."
        return "." if "." in proved else ","  # where cells prove both, the point wins

    @property
    def doubtful_marks(self) -> str:
        """The characters that leave a number such as 1,234 or 1.234 unclear: "", ".", "," or ".,".

        Before exactly three digits, either may be a decimal mark or a thousands separator.
        """
        if self.given is not None:
            # --decimal removes all doubt, unless the file's own numbers contradict it.
            return "" if self.given == self.mark else _BOTH_MARKS
        proved = self._proved_marks
        is_settled = len(proved) == 1 or (self.usual and not proved)
        # Where the mark is known to be the point, 1.234 is clear. But 1,234 is not, since that
        # column may have been written with a decimal comma. The same holds the other way round.
        return THOUSANDS_BESIDE[self.mark] if is_settled else _BOTH_MARKS

    @property
    def _proved_marks(self) -> set[str]:
        return set("".join(self.proofs.values()))


def _marks_proved_by(cells: Iterable[str]) -> str:
    """Find the marks that some cell can only have as its decimal mark."""
    marked = [cell for cell in set(cells) if "." in cell or "," in cell]
    numbers = {re.sub(_AROUND_DIGITS, "", cell) for cell in marked}
    proved = [mark for mark, proof in _PROOFS.items() if any(map(proof.fullmatch, numbers))]
    return "".join(proved)
