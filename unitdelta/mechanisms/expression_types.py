"""Refuse an expression that takes text for a number, which NumPy would call false in silence."""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

import pandas as pd

from unitdelta.errors import UnitdeltaError, listing, shorten
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.levels import spelled_numbers, spells_whole_numbers

_DURATION = r"(-?\d+ days?,? )?[-+]?\d+:\d\d(:\d\d(\.\d+)?)?|-?\d+ days?|P[\d.YMWDTHS]+"
_DATES_ARE_DAYS = "A date counts as its days since 1970-01-01, so compare it with such a number."

Columns = Mapping[str, pd.Series]  # by the names that the expression has for them


def check_types(tree: ast.expr, columns: Columns, title: str) -> None:
    """Text may only be compared with text, or be tested with isna. `title` starts the message."""
    check_comparisons(tree, columns, title, reads_digits=True)
    for operand in [tree, *_operands_of_arithmetic(tree)]:
        if _is_text(operand, columns):
            raise _needs_number(operand, columns, title)


def check_comparisons(tree: ast.expr, columns: Columns, title: str, reads_digits: bool) -> None:
    """Both sides of each comparison have to be able to hold the same value.

    `reads_digits` says that the text '2' equals the number 2, as in `expr:` but not in a formula.
    """
    for left, operator, right in _comparisons(tree):
        by_digits = reads_digits and _is_equality(operator)
        for one, other in ((left, right), (right, left)):
            if _is_date(one, columns) and _is_date_in_digits(other):
                cause = f"{title} compares {_described(one, columns)} with {ast.unparse(other)}."
                raise UnitdeltaError(cause, _DATES_ARE_DAYS)
            text_with_number = _is_text(one, columns) and not _may_be_text(other, columns)
            if text_with_number and not (by_digits and _can_spell(one, other, columns)):
                sides = f"{_described(one, columns)} with {_described(other, columns)}"
                raise UnitdeltaError(f"{title} compares {sides}.", _fix(one, other, columns))


def compared_with_text(tree: ast.expr) -> set[str]:
    """The names that the expression compares with quoted text, or with another column."""
    names = set()
    for left, operator, right in _comparisons(tree):
        for one, other in ((left, right), (right, left)):
            with_column = isinstance(other, ast.Name) and _is_equality(operator)
            if isinstance(one, ast.Name) and (_is_quoted(other) or with_column):
                names.add(one.id)
    return names


def ranked_against_text(tree: ast.expr) -> set[str]:
    """The names that the expression compares with quoted text by < or >."""
    names = set()
    for left, operator, right in _comparisons(tree):
        if not _is_equality(operator) and (_is_quoted(left) or _is_quoted(right)):
            names |= {side.id for side in (left, right) if isinstance(side, ast.Name)}
    return names


def _comparisons(tree: ast.expr) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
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
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(left, _, right):
                yield from (left, right)
            case ast.UnaryOp(_, operand) | ast.IfExp(operand):
                yield operand
            case ast.BoolOp(_, operands):
                yield from operands
            case ast.Call(ast.Name("where"), arguments):
                yield from arguments[:1]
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
    """Such as 20250115. As a count of days, that would lie centuries ahead."""
    return isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value > 190_000


def _column_of(node: ast.expr, columns: Columns) -> pd.Series | None:
    return columns.get(node.id) if isinstance(node, ast.Name) else None


def _is_text(node: ast.expr, columns: Columns) -> bool:
    """Labels that all spell whole numbers count as those numbers."""
    match node:
        case ast.IfExp(_, yes, no) | ast.Call(ast.Name("where"), [_, yes, no]):
            return _is_text(yes, columns) or _is_text(no, columns)
    column = _column_of(node, columns)
    if column is None:
        return _is_quoted(node)
    return is_labels(column) and not spells_whole_numbers(column.cat.categories)


def _may_be_text(node: ast.expr, columns: Columns) -> bool:
    column = _column_of(node, columns)
    is_blank = column is not None and column.isna().all()  # such a column has no type
    return _is_text(node, columns) or is_blank or _is_unknown(node, columns)


def _can_spell(text: ast.expr, number: ast.expr, columns: Columns) -> bool:
    """Whether this text could equal that number by its digits. One of them must be a constant."""
    column = _column_of(number, columns)
    if _is_date(number, columns):
        return False
    if column is not None and is_labels(column):  # all digits here, but 'x' could be among them
        return _is_quoted(text)
    has_constant = _is_quoted(text) or not _names_in(number)
    return has_constant and bool(spelled_numbers(_spellings(text, columns)).notna().any())


def _is_unknown(node: ast.expr, columns: Columns) -> bool:
    """A formula may call a method, as in name.str.lower(), and that can give anything."""
    calls = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
    owners = [function.value for function in calls if isinstance(function, ast.Attribute)]
    sliced = [part.value for part in ast.walk(node) if isinstance(part, ast.Subscript)]
    return any(_names_in(owner) & columns.keys() for owner in owners + sliced)


def _names_in(node: ast.expr) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _spellings(text: ast.expr, columns: Columns) -> list[str]:
    """The values that this text can have, as far as they are known."""
    column = _column_of(text, columns)
    if column is not None:
        return column.cat.categories.tolist()
    return [str(text.value)] if isinstance(text, ast.Constant) else []


def _described(node: ast.expr, columns: Columns) -> str:
    column = _column_of(node, columns)
    written = shorten(ast.unparse(node), 60)
    if column is None:
        return f"the {'text' if _is_text(node, columns) else 'number'} {written}"
    if _is_text(node, columns):
        return f"the text in {written} ({listing(column.cat.categories, 3)})"
    contents = {"M": "dates", "b": "flags"}.get(column.dtype.kind, "numbers")
    return f"the {contents} in {written}"


def _fix(text: ast.expr, other: ast.expr, columns: Columns) -> str:
    if _is_date(other, columns):
        return _DATES_ARE_DAYS
    if _column_of(text, columns) is None:
        return "Compare it with a number, or with True or False."
    return f"Compare it with a label in quotes, as in {_example_test(text, columns)}."


def _example_test(text: ast.expr, columns: Columns) -> str:
    return f"{ast.unparse(text)} == {_spellings(text, columns)[-1]!r}"


def _needs_number(operand: ast.expr, columns: Columns, title: str) -> UnitdeltaError:
    cause = f"{title} failed: it needs a number, and has {_described(operand, columns)}."
    if _column_of(operand, columns) is None:
        return UnitdeltaError(cause, "Put `back quotes`, not other ones, around a column's name.")
    if re.fullmatch(_DURATION, _spellings(operand, columns)[0]):
        fix = "Those are durations or times of day. Store them as numbers, such as of hours."
        return UnitdeltaError(cause, fix)
    example = _example_test(operand, columns)
    return UnitdeltaError(cause, f"Correct the column, or test for a label, as in ({example}).")
