"""Compute an expression's value: its operators, its functions, and the walk over its tree.

A test gives 1 or 0, or NaN where something that it reads is missing.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools
from unitdelta.mechanisms.levels import level_codes, spelled_numbers

# What a node evaluates to: an array of floats or labels with one entry per row, or a constant.
Value: TypeAlias = Any

_DATE_OR_TIME = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?"
_FIRST_DAY = datetime(1970, 1, 1)


def _keeping_gaps(test: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    """Make a test give 1 or 0, and NaN where either side is missing."""

    def tested(left: Value, right: Value) -> Value:
        is_missing = pd.isna(left) | pd.isna(right)
        return np.where(is_missing, np.nan, test(left, right))

    return tested


def _equal(left: Value, right: Value) -> Value:
    """Test for equality. A label equals the number that it spells: k == 2 means k == '2'."""
    for column, constant in ((left, right), (right, left)):
        if np.ndim(column) > 0 and np.ndim(constant) == 0:
            return _equal_to_constant(column, constant)
    return left == right


def _equal_to_constant(column: np.ndarray, constant: str | float) -> Bools:
    """The rows that hold the constant, whether either is written as text or as a number."""
    holds_labels = column.dtype == object
    if holds_labels and isinstance(constant, str):
        # In a list of one level, that level's code is 0.
        return level_codes(pd.Series(column), [constant]) == 0
    if holds_labels:
        codes, labels = pd.factorize(column)
        matches = spelled_numbers(labels) == constant
        # A missing value has the code -1, which picks the False that is appended here.
        return np.append(matches, False)[codes]
    if isinstance(constant, str):
        return column == spelled_numbers([constant])[0]  # a CSV's 01234 is read as 1234
    return column == constant


def _unequal(left: Value, right: Value) -> Value:
    return np.logical_not(_equal(left, right))


def _where(test: Value, yes: Value, no: Value) -> Value:
    """`yes` where the test holds, `no` where it fails, and NaN where it is missing."""
    is_missing = np.isnan(test)
    chosen = np.where(test != 0, yes, no)
    return np.where(is_missing, np.nan, chosen)


def _not(test: Value) -> Value:
    return _where(test, 0.0, 1.0)


def _least(x: Value, *others: Value) -> Value:
    return reduce(np.minimum, others, x)


def _greatest(x: Value, *others: Value) -> Value:
    return reduce(np.maximum, others, x)


def _of_one_argument(function: np.ufunc) -> Callable[[Value], Value]:
    """Wrap a NumPy function, which would take a second argument as the array to write to."""
    return lambda x: function(x)


OPERATORS: dict[type[ast.AST], Callable[..., Value]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: _not,
    ast.Invert: _not,
    ast.And: _keeping_gaps(np.logical_and),
    ast.BitAnd: _keeping_gaps(np.logical_and),
    ast.Or: _keeping_gaps(np.logical_or),
    ast.BitOr: _keeping_gaps(np.logical_or),
    ast.Eq: _keeping_gaps(_equal),
    ast.NotEq: _keeping_gaps(_unequal),
    ast.Lt: _keeping_gaps(operator.lt),
    ast.LtE: _keeping_gaps(operator.le),
    ast.Gt: _keeping_gaps(operator.gt),
    ast.GtE: _keeping_gaps(operator.ge),
}

_NUMPY_NAMES = "abs ceil cos exp expm1 floor log log10 log1p log2 sign sin sqrt tan tanh"
_NUMPY_FUNCTIONS: dict[str, Callable[..., Value]] = {
    name: _of_one_argument(getattr(np, name)) for name in _NUMPY_NAMES.split()
}
# Calls are checked against these functions' signatures, and an error shows their parameters.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **_NUMPY_FUNCTIONS,
    "min": _least,
    "minimum": _least,
    "max": _greatest,
    "maximum": _greatest,
    "round": lambda x, digits=0: np.round(x, int(digits)),
    "clip": lambda x, low, high: np.clip(x, low, high),
    "where": _where,
    "isna": lambda x: pd.isna(x) * 1.0,
}


def evaluate(node: ast.AST, columns: Mapping[str, Value]) -> Value:
    """The value of a parsed expression. `columns` has an array for each name in it."""
    match node:
        case ast.Name(name):
            return columns[name]
        case ast.Constant(constant):
            return float(constant) if isinstance(constant, int | float) else constant
        case ast.BinOp(left, op, right):
            operands = _evaluate_each([left, right], columns)
            return OPERATORS[type(op)](*operands)
        case ast.UnaryOp(op, operand):
            return OPERATORS[type(op)](evaluate(operand, columns))
        case ast.BoolOp(op, tests):
            return reduce(OPERATORS[type(op)], _evaluate_each(tests, columns))
        case ast.Compare(first, ops, others):
            sides = _evaluate_each([first, *others], columns)
            return _compare_in_chain(sides, ops)
        case ast.IfExp(test, yes, no):
            return _where(*_evaluate_each([test, yes, no], columns))
        case ast.Call(ast.Name(name), arguments):
            return FUNCTIONS[name](*_evaluate_each(arguments, columns))
    raise TypeError(ast.unparse(node))


def _evaluate_each(nodes: Sequence[ast.AST], columns: Mapping[str, Value]) -> list[Value]:
    return [evaluate(node, columns) for node in nodes]


def _compare_in_chain(sides: Sequence[Value], ops: Sequence[ast.cmpop]) -> Value:
    """Test a chain such as a < b <= c, which holds where each of its links does."""
    links = []
    for op, (left, right) in zip(ops, pairwise(sides), strict=True):
        compare = OPERATORS[type(op)]
        left, right = _as_days_if_dated(left, right)
        right, left = _as_days_if_dated(right, left)
        links.append(compare(left, right))
    # Each link gives 1, 0 or NaN, so their product is an "and" that keeps what is missing.
    return reduce(np.multiply, links)


def _as_days_if_dated(column: Value, constant: Value) -> tuple[Value, Value]:
    """Two sides of a comparison, with a quoted date as days since 1970, as a column has them.

    A date without a time stands for its whole day, so the column's times of day are dropped.
    """
    moment = quoted_moment(constant)
    if moment is None or np.asarray(column).dtype.kind != "f":
        return column, constant
    days = (moment - _FIRST_DAY) / timedelta(days=1)
    has_time_of_day = ":" in constant
    return (column if has_time_of_day else np.floor(column)), days


def quoted_moment(constant: object) -> datetime | None:
    """The time that a text such as '2025-01-15' or '2025-01-15 09:30' means, if it is one."""
    if not isinstance(constant, str) or not re.fullmatch(_DATE_OR_TIME, constant):
        return None
    try:
        return datetime.fromisoformat(constant)
    except ValueError:  # such as 30 February
        return None
