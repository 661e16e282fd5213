"""Refuse an expression that takes text for a number, which NumPy would call false in silence."""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

import pandas as pd

from unitdelta.errors import UnitdeltaError, listing, shorten
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.expression_values import quoted_moment
from unitdelta.mechanisms.levels import spelled_numbers, spells_whole_numbers

_DURATION = r"(-?\d+ days?,? )?[-+]?\d+:\d\d(:\d\d(\.\d+)?)?|-?\d+ days?|P[\d.YMWDTHS]+"
_DATES_ARE_DAYS = "A date counts as its days since 1970-01-01, so compare it with such a number."
_QUOTE_THE_DATE = "Write the date in quotes and with its year first, as in '2025-01-15'."
_UNQUOTED_DATE = r"\d{4} [-/] \d\d? [-/] \d\d?|\d\d? [-/] \d\d? [-/] \d{4}"  # as Python spaces it
# As a count of days, a greater number would lie centuries ahead, so it is a date such as 20250115.
_MOST_PLAUSIBLE_DAYS = 190_000
_CONTENTS_BY_DTYPE_KIND = {"M": "dates", "b": "flags"}

Columns = Mapping[str, pd.Series]  # by the names that the expression has for them


def check_types(tree: ast.expr, columns: Columns, title: str) -> None:
    """Raise unless text is only compared with text, or tested with isna.

    `title` is what the message calls the expression.
    """
    check_comparisons(tree, columns, title, reads_quoted=True)
    # The whole expression has to give a number too.
    for operand in [tree, *_operands_of_arithmetic(tree)]:
        if _is_text(operand, columns):
            raise _needs_number(operand, columns, title)


def check_comparisons(tree: ast.expr, columns: Columns, title: str, *, reads_quoted: bool) -> None:
    """Raise unless both sides of each comparison can hold the same value.

    `reads_quoted` says that the text '2' equals the number 2, and that '2025-01-15' is a date. That
    is so in `expr:`, but not in a formula.
    """
    for left, operator, right in comparisons(tree):
        for side, other in ((left, right), (right, left)):
            if _is_date(side, columns):
                _check_against_date(side, other, columns, title, reads_quoted=reads_quoted)
            elif _is_text(side, columns) and not _is_date(other, columns):
                by_digits = reads_quoted and _is_equality(operator)
                _check_against_text(side, other, columns, title, by_digits=by_digits)


def _check_against_date(
    date: ast.expr, other: ast.expr, columns: Columns, title: str, *, reads_quoted: bool
) -> None:
    """Raise unless `other` can stand for a date."""
    if reads_quoted and _is_quoted_date(other):
        return
    fix = _QUOTE_THE_DATE if reads_quoted else _DATES_ARE_DAYS
    if _is_date_in_digits(other):
        cause = f"{title} compares {_described(date, columns)} with {ast.unparse(other)}."
        raise UnitdeltaError(cause, fix)
    if _is_text(other, columns):
        raise UnitdeltaError(_mismatch(other, date, columns, title), fix)


def _check_against_text(
    text: ast.expr, other: ast.expr, columns: Columns, title: str, *, by_digits: bool
) -> None:
    """Raise unless `other` is text too. `by_digits` lets '2' equal the number that it spells."""
    if _may_be_text(other, columns):
        return
    if by_digits and _can_spell(text, other, columns):
        return
    fix = "Compare it with a number, or with True or False."
    if _column_of(text, columns) is not None:
        fix = f"Compare it with a label in quotes, as in {_example_test(text, columns)}."
    raise UnitdeltaError(_mismatch(text, other, columns, title), fix)


def refuse_doubtful_dates(tree: ast.expr, columns: Columns, title: str) -> None:
    """Raise if a date is compared with what is none, though an expression could go on.

    A plain number such as 2025 would count as days, and a month such as 2025-02 as text.
    """
    for left, _, right in comparisons(tree):
        for side, other in ((left, right), (right, left)):
            is_plain_number = not _names_in(other) and not _is_quoted(other)
            if _is_date(side, columns) and is_plain_number:
                raise UnitdeltaError(_mismatch(side, other, columns, title), _QUOTE_THE_DATE)
            if _is_quoted_date(other) and _holds_other_text(side, columns):
                fix = f"Write it as the column does, as in {_example_test(side, columns)}."
                raise UnitdeltaError(_mismatch(side, other, columns, title), fix)


def _is_quoted_date(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and quoted_moment(node.value) is not None


def _holds_other_text(node: ast.expr, columns: Columns) -> bool:
    """Whether the node is a column of labels, none of which is spelled as a quoted date is."""
    is_text_column = _column_of(node, columns) is not None and _is_text(node, columns)
    return is_text_column and not any(map(quoted_moment, _spellings(node, columns)))


def _mismatch(one: ast.expr, other: ast.expr, columns: Columns, title: str) -> str:
    return f"{title} compares {_described(one, columns)} with {_described(other, columns)}."


def compared_with_text(tree: ast.expr) -> set[str]:
    """The names that the expression needs as labels, and not as the codes behind Stata's labels.

    A name counts if it is compared with quoted text by any operator, as in region == 'north'. If it
    is compared with another column, only == and != count. Two columns may give one label different
    codes, so equality has to go by the labels. An ordering such as before < after has to go by the
    codes, since labels would be ranked by the alphabet.
    """
    names = set()
    for left, operator, right in comparisons(tree):
        for one, other in ((left, right), (right, left)):
            is_equated_with_column = isinstance(other, ast.Name) and _is_equality(operator)
            if isinstance(one, ast.Name) and (_is_quoted(other) or is_equated_with_column):
                names.add(one.id)
    return names


def ranked_against_text(tree: ast.expr) -> set[str]:
    """The names that the expression compares with quoted text by < or >."""
    names = set()
    for left, operator, right in comparisons(tree):
        if not _is_equality(operator) and (_is_quoted(left) or _is_quoted(right)):
            names |= {side.id for side in (left, right) if isinstance(side, ast.Name)}
    return names


def comparisons(tree: ast.expr) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    """Each pair of things that are compared. A formula's `a in (b, c)` is two equalities."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Compare):
            continue
        pairs = pairwise([node.left, *node.comparators])
        for operator, (left, right) in zip(node.ops, pairs, strict=True):
            if isinstance(right, ast.Tuple | ast.List | ast.Set):
                yield from ((left, ast.Eq(), member) for member in right.elts)
            else:
                yield left, operator, right


def _operands_of_arithmetic(tree: ast.expr) -> Iterator[ast.expr]:
    """Each node that has to be a number: an operand, a condition or a function's argument."""
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(left, _, right):
                yield from (left, right)
            case ast.UnaryOp(_, operand) | ast.IfExp(operand):
                yield operand
            case ast.BoolOp(_, operands):
                yield from operands
            case ast.Call(ast.Name("where"), arguments):
                yield from arguments[:1]  # only the condition, since the two choices may be text
            case ast.Call(ast.Name(function), arguments) if function != "isna":
                yield from arguments


def _is_equality(operator: ast.cmpop) -> bool:
    return isinstance(operator, ast.Eq | ast.NotEq)


def _is_quoted(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_date(node: ast.expr, columns: Columns) -> bool:
    column = _column_of(node, columns)
    return column is not None and column.dtype.kind == "M"


def _is_date_in_digits(node: ast.expr) -> bool:
    """Whether the node is 20250115, or the subtraction 2025-10-15, which are meant as dates."""
    if not isinstance(node, ast.Constant):
        return bool(re.fullmatch(_UNQUOTED_DATE, ast.unparse(node)))
    return isinstance(node.value, int) and node.value > _MOST_PLAUSIBLE_DAYS


def _column_of(node: ast.expr, columns: Columns) -> pd.Series | None:
    """The column, if the node is nothing but a column's name."""
    return columns.get(node.id) if isinstance(node, ast.Name) else None


def _is_text(node: ast.expr, columns: Columns) -> bool:
    """Whether the node gives text. Labels that all spell whole numbers count as those numbers."""
    match node:
        case ast.IfExp(_, yes, no) | ast.Call(ast.Name("where"), [_, yes, no]):
            return _is_text(yes, columns) or _is_text(no, columns)
    column = _column_of(node, columns)
    if column is None:
        return _is_quoted(node)
    return is_labels(column) and not spells_whole_numbers(column.cat.categories)


def _may_be_text(node: ast.expr, columns: Columns) -> bool:
    """Whether the node gives text, or has a type that cannot be told."""
    column = _column_of(node, columns)
    is_blank = column is not None and column.isna().all()  # such a column has no type
    return _is_text(node, columns) or is_blank or _has_unknown_type(node, columns)


def _can_spell(text: ast.expr, number: ast.expr, columns: Columns) -> bool:
    """Whether `text` could equal `number` by spelling it, as '2' spells 2.

    One of the two has to be a constant, since only then does an expression match text to numbers by
    their digits.
    """
    column = _column_of(number, columns)
    # Labels that all spell whole numbers count as numbers. Testing them for any quoted text is
    # still fair, since the column could hold a label such as 'x' in other rows.
    if column is not None and is_labels(column):
        return _is_quoted(text)
    has_constant = _is_quoted(text) or not _names_in(number)
    if not has_constant:
        return False
    numbers = spelled_numbers(_spellings(text, columns))
    return bool(numbers.notna().any())


def _has_unknown_type(node: ast.expr, columns: Columns) -> bool:
    """Whether the node slices a column or calls a method of one, either of which can give anything.

    Only a formula may do so, as in name.str.lower().
    """
    for descendant in ast.walk(node):
        match descendant:
            case ast.Call(ast.Attribute(owner)) | ast.Subscript(owner):
                if _names_in(owner) & columns.keys():
                    return True
    return False


def _names_in(node: ast.expr) -> set[str]:
    return {descendant.id for descendant in ast.walk(node) if isinstance(descendant, ast.Name)}


def _spellings(text: ast.expr, columns: Columns) -> list[str]:
    """The values that this text can have, as far as they are known."""
    column = _column_of(text, columns)
    if column is not None:
        return column.cat.categories.tolist()
    return [str(text.value)] if isinstance(text, ast.Constant) else []


def _described(node: ast.expr, columns: Columns) -> str:
    """The node and its type in words, such as "the dates in joined"."""
    column = _column_of(node, columns)
    written = shorten(ast.unparse(node), 60)
    if column is None:
        noun = "text" if _is_text(node, columns) else "number"
        return f"the {noun} {written}"
    if _is_text(node, columns):
        return f"the text in {written} ({listing(column.cat.categories, 3)})"
    contents = _CONTENTS_BY_DTYPE_KIND.get(column.dtype.kind, "numbers")
    return f"the {contents} in {written}"


def _example_test(text: ast.expr, columns: Columns) -> str:
    """A test of this text column for one of its own labels."""
    label = _spellings(text, columns)[-1]
    return f"{ast.unparse(text)} == {label!r}"


def _needs_number(operand: ast.expr, columns: Columns, title: str) -> UnitdeltaError:
    """The error for text that stands where arithmetic needs a number, in the expression `title`."""
    cause = f"{title} failed: it needs a number, and has {_described(operand, columns)}."
    if _column_of(operand, columns) is None:  # most likely a column's name in the wrong quotes
        return UnitdeltaError(cause, "Put `back quotes`, not other ones, around a column's name.")
    if re.fullmatch(_DURATION, _spellings(operand, columns)[0]):
        fix = "Those are durations or times of day. Store them as numbers, such as of hours."
        return UnitdeltaError(cause, fix)
    example = _example_test(operand, columns)
    return UnitdeltaError(cause, f"Correct the column, or test for a label, as in ({example}).")
