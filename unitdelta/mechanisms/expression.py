"""`expr:` models. The expression is interpreted, never run as Python."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, shorten, suggestion
from unitdelta.mechanisms.base import Structure, Summand, is_labels
from unitdelta.mechanisms.expression_types import (
    check_types,
    compared_with_text,
    ranked_against_text,
)
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.mechanisms.levels import level_codes, plain_values, spelled_numbers
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.derived import Definition
from unitdelta.snapshots.names import tidy
from unitdelta.solvers.additive import Sum


def _logical(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """1 or 0, but missing where either side is."""
    return lambda a, b: np.where(pd.isna(a) | pd.isna(b), np.nan, test(a, b))


def _equal(a: Any, b: Any) -> Any:
    """A label equals the number that it spells: k == 2 and k == '2' mean the same."""
    for column, constant in ((a, b), (b, a)):
        if np.ndim(column) > 0 and np.ndim(constant) == 0:
            return _equal_to_constant(column, constant)
    return a == b


def _equal_to_constant(column: np.ndarray, constant: str | float) -> np.ndarray:
    holds_labels = column.dtype == object
    if holds_labels and isinstance(constant, str):
        return level_codes(pd.Series(column), [constant]) == 0
    if holds_labels:
        codes, labels = pd.factorize(column)
        matches = spelled_numbers(labels) == constant
        return np.append(matches, False)[codes]  # a gap has the code -1, and so is no match
    if isinstance(constant, str):
        return column == spelled_numbers([constant])[0]  # a CSV's 01234 is read as 1234
    return column == constant


def _where(test: Any, yes: Any, no: Any) -> Any:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    **dict.fromkeys((ast.Not, ast.Invert), lambda a: _where(a, 0.0, 1.0)),
    **dict.fromkeys((ast.And, ast.BitAnd), _logical(np.logical_and)),
    **dict.fromkeys((ast.Or, ast.BitOr), _logical(np.logical_or)),
    ast.Eq: _logical(_equal),
    ast.NotEq: _logical(lambda a, b: np.logical_not(_equal(a, b))),
    ast.Lt: _logical(operator.lt),
    ast.LtE: _logical(operator.le),
    ast.Gt: _logical(operator.gt),
    ast.GtE: _logical(operator.ge),
}
_UNARY = "abs ceil cos exp expm1 floor log log10 log1p log2 sign sin sqrt tan tanh"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    # Wrapped, since NumPy would take a second argument as the array to write to.
    **{name: lambda a, name=name: getattr(np, name)(a) for name in _UNARY.split()},
    **dict.fromkeys(("min", "minimum"), lambda *values: reduce(np.minimum, values)),
    **dict.fromkeys(("max", "maximum"), lambda *values: reduce(np.maximum, values)),
    "round": lambda a, digits=0: np.round(a, int(digits)),
    "clip": lambda a, low, high: np.clip(a, low, high),
    "where": _where,
    "isna": lambda a: pd.isna(a) * 1.0,
}
_PLAIN = (ast.Name, ast.Load, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp)


def parse_quoted(text: str) -> ast.expr:
    """Python syntax, in which `back-quoted text` is a name."""
    quoted: dict[str, str] = {}

    def placeholder(match: re.Match[str]) -> str:
        quoted[f"_quoted_{len(quoted)}_"] = match[1]
        return list(quoted)[-1]

    tree = ast.parse(re.sub(r"`([^`]*)`", placeholder, text).strip(), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = quoted.get(node.id, node.id)
    return tree


def variables(tree: ast.AST) -> list[str]:
    """The names that are not called, from left to right."""
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = [n for n in ast.walk(tree) if isinstance(n, ast.Name) and id(n) not in called]
    return list(dict.fromkeys(node.id for node in sorted(names, key=lambda n: n.col_offset)))


def parse_expression(text: str) -> ast.expr:
    try:
        tree = parse_quoted(re.sub(r"\b(np|numpy|math)\.(?=\w+\()", "", text))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UnitdeltaError(
            f"expr:{shorten(text, 60)} is not a valid expression.",
            "Write arithmetic over columns, with `back quotes` around names that have spaces.",
        ) from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            if node.func.id not in FUNCTIONS:
                name = node.func.id
                raise UnitdeltaError(f"expr: has no function {name}.", suggestion(name, FUNCTIONS))
        elif not isinstance(node, (*_PLAIN, *_OPERATORS, ast.Constant)):
            raise UnitdeltaError(
                f"expr:{shorten(text, 60)} uses {type(node).__name__}, which expr: does not have.",
                "Write a power as **. For anything beyond arithmetic, use file.py:name.",
            )
    return tree


@dataclass(frozen=True)
class Expression:
    """Arithmetic over columns, as a mechanism."""

    name: str
    tree: ast.expr
    columns: Mapping[str, str]  # from the names in the expression to the snapshots' spelling
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.columns.values()))

    def check(self, frames: Sequence[pd.DataFrame]) -> None:
        """Raises if it takes text for a number in any of the snapshots that have its columns."""
        for frame in frames:
            if set(self.inputs) <= set(frame):
                columns = {name: frame[column] for name, column in self.columns.items()}
                check_types(self.tree, columns, self.name)

    def predict(self, frame: pd.DataFrame) -> Floats:
        return self._terms([self.tree], frame)[0]

    def structure(self) -> Structure:
        terms = list(_summands(self.tree))
        sources = tuple(frozenset(self.columns[name] for name in variables(t)) for t in terms)
        return Structure(
            (Summand(Sum(0.0), sources, lambda frame: self._terms(terms, frame), None),)
        )

    def _terms(self, terms: list[ast.expr], frame: pd.DataFrame) -> Floats:
        values = {
            name: plain_values(frame[c]).to_numpy() if is_labels(frame[c]) else as_numbers(frame[c])
            for name, c in self.columns.items()
        }
        output = np.empty((len(terms), len(frame)))
        for row, term in zip(output, terms, strict=True):
            row[:] = _evaluate(term, values)
        return output


def _evaluate(node: ast.AST, columns: Mapping[str, Any]) -> Any:
    def of(*nodes: ast.AST) -> list[Any]:
        return [_evaluate(child, columns) for child in nodes]

    match node:
        case ast.Name(name):
            return columns[name]
        case ast.Constant(value):
            return float(value) if isinstance(value, int | float) else value
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](*of(left, right))
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](*of(operand))
        case ast.BoolOp(op, operands):
            return reduce(_OPERATORS[type(op)], of(*operands))
        case ast.Compare(left, ops, others):
            sides = of(left, *others)
            tests = [_OPERATORS[type(op)](*sides[n : n + 2]) for n, op in enumerate(ops)]
            return reduce(np.multiply, tests)
        case ast.IfExp(test, yes, no):
            return _where(*of(test, yes, no))
        case ast.Call(ast.Name(name), arguments):
            return FUNCTIONS[name](*of(*arguments))
    raise TypeError(ast.unparse(node))


def _summands(node: ast.expr) -> Iterator[ast.expr]:
    """The terms of a sum, with signs and constant factors multiplied through."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
            yield from _summands(left)
            yield from _summands(
                right if isinstance(op, ast.Add) else ast.UnaryOp(ast.USub(), right)
            )
        case ast.UnaryOp(ast.USub() as op, operand):
            yield from (ast.UnaryOp(op, term) for term in _summands(operand))
        case ast.BinOp(left, ast.Mult() | ast.Div() as op, right) if not variables(right):
            yield from (ast.BinOp(term, op, right) for term in _summands(left))
        case ast.BinOp(left, ast.Mult() as op, right) if not variables(left):
            yield from (ast.BinOp(left, op, term) for term in _summands(right))
        case _:
            yield node


def parse_definition(text: str) -> Definition:
    name, _, formula = (part.strip() for part in text.partition("="))
    if not name or not formula:
        raise UnitdeltaError(
            f"--define {text} is incomplete.", "Write --define 'price=revenue/quantity'."
        )
    tree = parse_expression(formula)
    expression = Expression(f"--define {name}", tree, {own: own for own in variables(tree)})

    def compute(frame: pd.DataFrame) -> Floats:
        expression.check([frame])
        return GuardedModel(expression).predict(frame)

    return Definition(
        tidy(name.strip("`")),
        variables(tree),
        compute,
        compared_with_text(tree),
        ranked_against_text(tree),
    )
