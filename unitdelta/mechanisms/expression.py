"""`expr:` models, --define and --where: arithmetic over columns, in Python's syntax.

An expression is parsed here and interpreted by `expression_values`. It is never run as Python.
"""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, counted, shorten, suggestion
from unitdelta.mechanisms.base import Levels, Structure, Summand, is_labels
from unitdelta.mechanisms.expression_types import (
    check_types,
    compared_with_text,
    ranked_against_text,
)
from unitdelta.mechanisms.expression_values import FUNCTIONS, OPERATORS, evaluate
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.mechanisms.levels import plain_values
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.derived import Definition
from unitdelta.snapshots.names import tidy
from unitdelta.solvers.additive import Sum

# All the syntax that an expression may have, besides calls of FUNCTIONS.
_ALLOWED_NODES = (
    ast.Name,
    ast.Load,
    ast.Constant,
    ast.BinOp,
    ast.UnaryOp,
    ast.BoolOp,
    ast.Compare,
    ast.IfExp,
    *OPERATORS,
)
_MODULE_PREFIX = r"\b(np|numpy|math)\.(?=\w+\()"  # np.log(x) is read as log(x)
_BACK_QUOTED = r"`(?P<name>[^`]*)`"
_MOST_CHARACTERS_SHOWN = 60
_HOW_TO_WRITE = (
    "Write arithmetic over columns, with `back quotes` around names that have spaces. "
    "A test looks like: region == 'north' and date >= '2025-01-15'."
)


@dataclass(frozen=True)
class Expression:
    """Arithmetic over columns, as a mechanism."""

    name: str
    tree: ast.expr
    columns: Mapping[str, str]  # from the names in the expression to the snapshots' spelling
    levels: Mapping[str, Levels] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.columns.values()))

    def check(self, frames: Sequence[pd.DataFrame]) -> None:
        """Raise if it takes text for a number in any of the snapshots that have its columns."""
        for frame in frames:
            if set(self.inputs) <= set(frame):
                columns = {name: frame[column] for name, column in self.columns.items()}
                check_types(self.tree, columns, self.name)

    def predict(self, frame: pd.DataFrame) -> Floats:
        return self._evaluate_terms([self.tree], frame)[0]

    def structure(self) -> Structure:
        """The expression as a sum of terms, each of which reads only the columns that it names."""
        terms = list(_terms_of(self.tree))
        sources = tuple(self._columns_in(term) for term in terms)
        encode = partial(self._evaluate_terms, terms)
        summand = Summand(Sum(0.0), sources, encode, precision=None)
        return Structure((summand,))

    def _columns_in(self, term: ast.expr) -> frozenset[str]:
        return frozenset(self.columns[name] for name in variables(term))

    def _evaluate_terms(self, terms: Sequence[ast.expr], frame: pd.DataFrame) -> Floats:
        """Each term's value in each row, with shape (terms, rows)."""
        operands = {name: _as_operand(frame[column]) for name, column in self.columns.items()}
        values = np.empty((len(terms), len(frame)))
        for position, term in enumerate(terms):
            values[position, :] = evaluate(term, operands)
        return values


def _as_operand(column: pd.Series) -> np.ndarray:
    """A column as an expression reads it: as floats, unless it holds text."""
    if is_labels(column):
        return plain_values(column).to_numpy()
    return as_numbers(column)


def _terms_of(node: ast.expr) -> Iterator[ast.expr]:
    """The terms of a sum, with signs and constant factors multiplied through.

    For example, 2 * (a - b * c) gives 2 * a and 2 * -(b * c).
    """
    match node:
        case ast.BinOp(left, ast.Add(), right):
            yield from _terms_of(left)
            yield from _terms_of(right)
        case ast.BinOp(left, ast.Sub(), right):
            yield from _terms_of(left)
            yield from _terms_of(ast.UnaryOp(ast.USub(), right))
        case ast.UnaryOp(ast.USub() as minus, operand):
            for term in _terms_of(operand):
                yield ast.UnaryOp(minus, term)
        case ast.BinOp(left, ast.Mult() | ast.Div() as op, factor) if not variables(factor):
            for term in _terms_of(left):
                yield ast.BinOp(term, op, factor)
        case ast.BinOp(factor, ast.Mult() as op, right) if not variables(factor):
            for term in _terms_of(right):
                yield ast.BinOp(factor, op, term)
        case _:
            yield node


def parse_expression(text: str, opening: str = "expr:") -> ast.expr:
    """Parse an expression, and refuse any syntax or function that cannot be interpreted.

    `opening` is what the user wrote before it, for the messages.
    """
    shown = opening + shorten(text, _MOST_CHARACTERS_SHOWN)
    try:
        # The module's name is dropped from a call, so that np.log(x) is read as log(x).
        tree = parse_quoted(re.sub(_MODULE_PREFIX, "", text))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UnitdeltaError(f"{shown} is not a valid expression.", _HOW_TO_WRITE) from error
    tree = _MembershipAsEquality(shown).visit(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            name = node.func.id
            if name not in FUNCTIONS:
                raise UnitdeltaError(
                    f"{opening.strip()} has no function {name}.", suggestion(name, FUNCTIONS)
                )
            _check_argument_count(shown, name, len(node.args))
        elif not isinstance(node, _ALLOWED_NODES):
            raise UnitdeltaError(
                f"{shown} uses {type(node).__name__}, which {opening.strip()} does not have.",
                "Write a power as **, and test for a blank with isna(x). "
                "For a model beyond arithmetic, use file.py:name.",
            )
    return tree


@dataclass
class _MembershipAsEquality(ast.NodeTransformer):
    """Rewrites `x in (a, b)` as `x == a or x == b`, so that nothing else needs to know of `in`."""

    shown: str  # the whole expression, for a message

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ops[0], ast.In | ast.NotIn) or len(node.ops) > 1:
            return node
        members = self._members(node.comparators[0])
        equalities: list[ast.expr] = [
            ast.Compare(node.left, [ast.Eq()], [member]) for member in members
        ]
        is_member = ast.BoolOp(ast.Or(), equalities)
        if isinstance(node.ops[0], ast.NotIn):
            return ast.UnaryOp(ast.Not(), is_member)
        return is_member

    def _members(self, collection: ast.expr) -> list[ast.expr]:
        if isinstance(collection, ast.Tuple | ast.List | ast.Set) and collection.elts:
            return collection.elts
        if isinstance(collection, ast.Constant):  # to Python, ('north') is no list but one text
            return [collection]
        raise UnitdeltaError(
            f"{self.shown} has no list of values after `in`.", "Write region in ('north', 'east')."
        )


def _check_argument_count(shown: str, function: str, given: int) -> None:
    """Raise unless the function takes so many arguments. `shown` is the whole expression."""
    parameters = inspect.signature(FUNCTIONS[function]).parameters.values()
    # The parameters other than *others, which lets min and max take any number of arguments.
    named = [parameter for parameter in parameters if parameter.kind != parameter.VAR_POSITIONAL]
    has_no_limit = len(named) < len(parameters)
    fewest = sum(parameter.default is parameter.empty for parameter in named)
    if fewest <= given and (has_no_limit or given <= len(named)):
        return

    names = [parameter.name for parameter in named]
    allowed = " or ".join(map(str, range(fewest, len(named) + 1)))
    if has_no_limit:
        names.append("...")
        allowed += " or more"
    fix = f"Write {function}({', '.join(names)})."
    if function == "log":
        fix += " For another base, use log2, log10 or log(x) / log(base)."
    raise UnitdeltaError(
        f"{shown} gives {function} {counted(given, 'argument')}, but it takes {allowed}.", fix
    )


def parse_quoted(text: str) -> ast.expr:
    """Parse a Python expression, in which `back-quoted text` is a name."""
    # Python cannot parse back quotes, so a valid name stands in for each until the tree is built.
    name_by_placeholder: dict[str, str] = {}

    def to_placeholder(quoted: re.Match[str]) -> str:
        placeholder = f"_quoted_{len(name_by_placeholder)}_"
        name_by_placeholder[placeholder] = quoted["name"]
        return placeholder

    python = re.sub(_BACK_QUOTED, to_placeholder, text).strip()
    tree = ast.parse(python, mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = name_by_placeholder.get(node.id, node.id)
    return tree


def variables(tree: ast.AST) -> list[str]:
    """The distinct names in the expression that are not called, from left to right."""
    nodes = list(ast.walk(tree))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    names.sort(key=lambda node: node.col_offset)
    return list(dict.fromkeys(node.id for node in names))


def parse_definition(text: str) -> Definition:
    """Parse one --define, such as 'price=revenue/quantity', into a column to compute."""
    left_side, _, right_side = text.partition("=")
    name = left_side.strip()
    formula = right_side.strip()
    if not name or not formula:
        raise UnitdeltaError(
            f"--define {text} is incomplete.", "Write --define 'price=revenue/quantity'."
        )
    column_name = tidy(name.strip("`"))
    return definition_of(column_name, parse_expression(formula), title=f"--define {name}")


def definition_of(name: str, tree: ast.expr, title: str) -> Definition:
    """The column `name`, as this expression computes it. `title` is what messages call it."""
    reads = variables(tree)
    # `compute` gets a frame whose columns are spelled as the formula spells them.
    expression = Expression(title, tree, {column: column for column in reads})

    def compute(frame: pd.DataFrame) -> Floats:
        expression.check([frame])
        return GuardedModel(expression).predict(frame)

    return Definition(
        name, title, reads, compute, compared_with_text(tree), ranked_against_text(tree)
    )
