"""Text as numbers, flags or dates, and a clear error where that would be a guess."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError, shorten
from unitdelta.snapshots.dates import readings
from unitdelta.snapshots.labels import all_match, blank_as_null
from unitdelta.snapshots.notation import TWO_READINGS, Notation
from unitdelta.snapshots.source import Source

# Only among numbers, flags and dates. Among labels, NA is Namibia.
MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat", ".", "\\n")

_SPACES = "\u00a0\u202f\u2009 '\u2019"
_NUMBER = r"^[-+]?(\d+|[1-9]\d{0,2}([T]\d{3})+)?(M\d*)?([eE][-+]?\d+)?$"
_NUMBERLIKE = (
    r"(?i)^[-+\x{2212}(<>~=']?\s*(\p{Sc}|usd|eur|gbp|chf|r\$)?\s*[-+\x{2212}(]?"
    r"([.,]?\d[\d.,'\x{2019}\p{Zs}]*(e[-+]?\d+)?|inf|infinity|\x{221e})"
    r"\)?\p{Zs}*(%|\p{Sc}|usd|eur|gbp|chf)?[-)]?$"
)
_UNIT = r"(?i:r\$|usd|eur|gbp|chf)|\p{Sc}|%"
_CURRENCIES = {"USD": "$", "EUR": "€", "GBP": "£"}
_QUANTITY = (
    r"[-+]?\d[\d.,\s]*?\s?(?P<after>[^\W\d_]{1,4}([./][^\W\d_]{0,3})?)"
    r"|(?P<before>[^\W\d_]{1,3}\.?)\s[-+]?\d[\d\s]*[.,][\d.,]+"
)
_SPREADSHEET_ERROR = r"^(#[A-Z/0]+[!?]|#{3,}|Err:\d+)$"
UNCALCULATED = "#UNCALCULATED!"  # stands for a formula whose result the workbook lacks
SUBTOTAL = "#SUBTOTAL!"  # stands for a formula that adds up other rows of its own column
TOTAL_LABEL = (
    r"(?i)(^|[^a-z])((sub|grand|sous)?-?total(s|e|es|en|t)?|(sub)?totaal|sum|suma|summa|somme"
    r"|(zwischen|gesamt)?summe|(ins)?gesamt|(gesamt|teil)?ergebnis|razem)($|[^a-z])"
    r"|^\s*all\s*$|итог|всего|[合小総总][計计]|汇总"
)
_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z| UTC|[-+]\d\d(:?\d\d)?)?)?$"
DATELIKE = (
    r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}[- ]LETTER{3,9}[- ]\d{2,4}"
    r"|(?i:MONTH)LETTER*\.? \d{1,2},? \d{4}|\d{1,2}(?i:MONTH)\d{2,4})([ T].*)?$"
).replace("MONTH", "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
# RE2 takes milliseconds to compile \pL, and pyarrow compiles a pattern on every call.
DATELIKE = DATELIKE.replace("LETTER", r"[^\d\s[:punct:]]")


def markers_as_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING)), None, text)


def iso_times(cells: pd.Series) -> pd.Series:
    """In UTC, and NaT where a cell is no ISO date."""
    zoned = cells.str.replace(" UTC", "Z")
    return pd.to_datetime(zoned, format="ISO8601", utc=True, errors="coerce")


def plain_numbers(text: pa.ChunkedArray, source: Source) -> pa.ChunkedArray | None:
    """The common case, in one cast."""
    if source.notation.mark != "." or "." in source.notation.doubtful:
        return None
    text = blank_as_null(text)
    try:
        text.slice(0, 64).cast(pa.float64())  # a cast that fails still visits every cell
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return _whole_if_written_so(text, numbers)


def interpret(text: pa.ChunkedArray, source: Source, name: str) -> pa.ChunkedArray:
    """`text` as the type that its cells have, or unchanged if they are labels."""
    values = markers_as_null(text)
    counts = pc.value_counts(values.drop_null())
    distinct, counts = counts.field("values"), counts.field("counts")
    if not len(distinct):
        return pa.chunked_array([pa.nulls(len(text))])

    def mostly(pattern: str) -> bool:
        matches = pc.match_substring_regex(distinct, pattern)
        rows = pc.sum(counts.filter(matches), min_count=0).as_py()
        return 2 * matches.true_count >= len(distinct) or 2 * rows >= pc.sum(counts).as_py()

    if pc.index(distinct, UNCALCULATED).as_py() >= 0:
        raise UnitdeltaError(
            f"{source.name}, column {name} has formulas that were never calculated.",
            "Open the workbook in a spreadsheet program and save it again.",
        )
    if pc.index(distinct, SUBTOTAL).as_py() >= 0:
        raise UnitdeltaError(
            f"{source.name}, column {name} has a formula that adds up other rows of that column.",
            "Remove each row of totals or subtotals, which would count the others twice.",
        )
    if all_match(distinct, "(?i)^(true|false)$"):
        return pc.equal(pc.utf8_lower(values), "true")
    if mostly(DATELIKE):
        return as_dates(values, source, name)
    if mostly(_NUMBERLIKE):
        return _numbers(values, source, name)
    broken = distinct.filter(pc.match_substring_regex(distinct, _SPREADSHEET_ERROR))
    if len(broken):
        raise bad_cell(source, name, broken[0].as_py(), "is a spreadsheet error", "Correct it.")
    return text


def with_unit(labels: Sequence[str]) -> str | None:
    """An example, if most of these labels are numbers in one unit, as in 5 kg."""
    matches = [match for label in labels[:1000] if (match := re.fullmatch(_QUANTITY, label))]
    units = Counter(match["after"] or match["before"] for match in matches)
    most = max(units.values(), default=0)
    return matches[0][0] if most > max(2, len(labels[:1000]) / 2) else None


def bad_cell(source: Source, name: str, value: object, fault: str, fix: str) -> UnitdeltaError:
    return UnitdeltaError(
        f"{source.name}, column {name}: '{shorten(str(value), 60)}' {fault}.", fix
    )


def _first_mismatch(text: pa.ChunkedArray, pattern: str) -> str | None:
    wrong = text.filter(pc.invert(pc.match_substring_regex(text, pattern)))
    return wrong[0].as_py() if len(wrong) else None


def _numbers(written: pa.ChunkedArray, source: Source, name: str) -> pa.ChunkedArray:
    text = pc.replace_substring(written, "\u2212", "-")
    unit = unit_of(name, [written], [source])
    if unit:
        # Excel's accounting format shows 0 as a dash beside the currency.
        text = pc.replace_substring_regex(text, r"^\p{Sc}\p{Zs}*-$|^-\p{Zs}*\p{Sc}$", "0")
        text = pc.replace_substring_regex(text, rf"[\s\p{{Zs}}]*(?:{_UNIT})[\s\p{{Zs}}]*", "")
    text = pc.replace_substring_regex(
        text, r"^\(\s*([\d.,][^()]*?)\s*\)$|^([\d.,][^-]*)-$", r"-\1\2"
    )
    is_true_number = _are_true_numbers(written, source.notation)
    typed = text.filter(pc.invert(is_true_number))
    marked = typed.filter(pc.match_substring_regex(typed, "[.,]"))[:1000].to_pylist()
    notation = source.notation.of_column(marked)
    if unit not in (None, "%"):
        notation = notation.of_money(unit, marked)
    mark = notation.mark
    if source.notation.has_true_numbers:
        text = pc.if_else(is_true_number, pc.replace_substring(text, ".", mark), text)
    thousands = _SPACES + ("," if mark == "." else ".")
    pattern = _NUMBER.replace("T", thousands).replace("M", re.escape(mark))
    plain = pc.and_(
        pc.match_substring_regex(text, pattern), pc.match_substring_regex(text, r"^[^eE]*\d")
    )
    if len(wrong := written.filter(pc.invert(plain))):
        refuse_total_among(wrong, source, name)
        raise bad_cell(
            source,
            name,
            wrong[0].as_py(),
            "is not a plain number, though the column is numeric",
            "Correct it or leave it blank. For a decimal comma, use --decimal ','; "
            f"if these are labels, use --categorical '{name}'.",
        )
    _refuse_if_ambiguous(typed, notation, source, name)
    text = pc.replace_substring_regex(text, f"[{thousands}+]", "")
    text = pc.replace_substring(text, ",", ".")
    numbers = text.cast(pa.float64())
    return pc.divide(numbers, 100.0) if unit == "%" else _whole_if_written_so(text, numbers)


def _are_true_numbers(written: pa.ChunkedArray, notation: Notation) -> pa.ChunkedArray:
    """The cells of a workbook that have a decimal point, whatever mark its text cells use."""
    if not notation.has_true_numbers:
        return pa.chunked_array([pa.repeat(False, len(written))])
    has_point = pc.match_substring_regex(written, r"^-?\d+\.\d+(e[-+]\d+)?$")
    return pc.and_not(has_point, pc.match_substring_regex(written, TWO_READINGS))


def refuse_total_among(odd_cells: pa.ChunkedArray, source: Source, name: str) -> None:
    """Names the real cause, where a cell that does not fit its column is a row of totals."""
    totals = odd_cells.filter(pc.match_substring_regex(odd_cells, TOTAL_LABEL))
    if len(totals):
        raise bad_cell(source, name, totals[0], "looks like a row of totals", "Remove that row.")


def unit_of(name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]) -> str | None:
    """The one currency of these numbers, or % if they all have that."""
    found: dict[str, tuple[Source, str]] = {}
    for column, source in zip(columns, sources, strict=True):
        cells = markers_as_null(blank_as_null(column.cast(pa.string()))).drop_null()
        units = pc.struct_field(pc.extract_regex(cells, f"(?P<unit>{_UNIT})"), 0).fill_null("")
        for unit in pc.unique(units).to_pylist():
            example = cells[pc.index(units, unit).as_py()].as_py()
            found.setdefault(_CURRENCIES.get(unit.upper(), unit.upper()), (source, example))
    if len(kinds := [unit for unit in found if unit or "%" in found]) > 1:
        source, example = found[kinds[1]]
        mixture = "percentages with other numbers" if "%" in kinds else "currencies"
        fault = f"and '{found[kinds[0]][1]}' mix {mixture}"
        raise bad_cell(
            source, name, example, fault, f"Convert them to one unit, or use --ignore '{name}'."
        )
    return kinds[0] if kinds else None


def _refuse_if_ambiguous(
    text: pa.ChunkedArray, notation: Notation, source: Source, name: str
) -> None:
    """1,234 and 1.234 each have two readings, unless another cell of the column rules one out."""
    if not notation.doubtful:
        return
    marked = text.filter(pc.match_substring_regex(text, "[.,]"))
    if len(marked) and all_match(marked, rf"^[-+]?[1-9]\d{{0,2}}[{notation.doubtful}]\d{{3}}$"):
        raise bad_cell(
            source,
            name,
            marked[0].as_py(),
            "could have a decimal mark or a thousands separator",
            f"The file's other numbers contradict --decimal '{notation.given}'. "
            "Write them all one way, or --ignore the odd column."
            if notation.given
            else "Name the decimal mark: --decimal . or --decimal ,",
        )


def _whole_if_written_so(text: pa.ChunkedArray, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    if all_match(text.slice(0, 64), r"^-?\d+$") and all_match(text, r"^-?\d{1,18}$"):
        return text.cast(pa.int64())
    return numbers


def is_iso(text: pa.ChunkedArray) -> bool:
    return _first_mismatch(text, _ISO_DATE) is None


def as_dates(text: pa.ChunkedArray, source: Source, name: str) -> pa.ChunkedArray:
    distinct = pc.unique(text).drop_null()
    others = distinct.filter(pc.invert(pc.match_substring_regex(distinct, DATELIKE)))
    refuse_total_among(others, source, name)
    cells, given = distinct.to_pandas(), source.notation.dates
    if len(others) and not given and not re.search(r"\d", others[0].as_py()):
        fix = f"Correct it or leave it blank or, if these are labels, use --categorical '{name}'."
        raise bad_cell(source, name, others[0], "is no date, though the column holds dates", fix)
    found = {"": iso_times(cells).dt.tz_localize(None)} if is_iso(text) else readings(cells, given)
    times = next(iter(found.values()))
    fix = (
        f"Give --date-format, as in '%d/%m/%Y', or use --ignore '{name}' or --categorical '{name}'."
    )
    if times.hasnans:
        form = f"in the form {given}" if given and not is_iso(text) else "in the form of the others"
        raise bad_cell(source, name, cells[times.isna()].iloc[0], f"is no date {form}", fix)
    for form, other in found.items():
        if (differs := other != times).any():
            fault = f"could be read two ways, as {next(iter(found))} or {form}"
            raise bad_cell(source, name, cells[differs].iloc[0], fault, fix)
    return pa.chunked_array([pa.array(times)]).take(pc.index_in(text, distinct))
