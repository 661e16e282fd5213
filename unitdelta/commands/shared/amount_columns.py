"""Tell the amounts among a run's columns, such as revenue, from mere factors, such as a rate.

An amount adds up over units, so some of it is lost when a unit of weight 0 counts as absent.
"""

import ast
from collections.abc import Sequence
from itertools import product

from unitdelta.mechanisms.expression import parse_definition, parse_expression
from unitdelta.snapshots.derived import needed_for
from unitdelta.snapshots.names import find
from unitdelta.snapshots.snapshot import Amount

# The names that one term of a formula multiplies together. A constant has none.
_Term = tuple[str, ...]


def amounts_in(
    sums: Sequence[str], definitions: Sequence[str], weight: str, header: Sequence[str]
) -> tuple[Amount, ...]:
    """List the --sum columns, and whatever a --define divides by the weight.

    `definitions` are as the user typed them. The amounts are spelled as in `header`.

    An amount is a product of columns that adds up over units, and that a unit of weight 0 may still
    have. With the weight qty, `price = revenue / qty` gives the amount (revenue,).
    """
    summed = [find(name, header) or name for name in sums]
    amounts: list[Amount] = [(name,) for name in summed]
    for formula in _formulas_per_unit(definitions, sums):
        for term in _terms_divided_by(weight, formula, header):
            columns = tuple(find(name, header) or name for name in term)
            # A product with a summed column, such as revenue * fx, would only repeat that one.
            if columns and not set(columns) & set(summed):
                amounts.append(columns)
    return tuple(amount for amount in dict.fromkeys(amounts) if weight not in amount)


def _formulas_per_unit(definitions: Sequence[str], sums: Sequence[str]) -> list[ast.expr]:
    """Parse the --define formulas that are computed for whole units, after --sum has added up.

    A formula that a --sum needs is left out. It is computed for single rows before they are added
    up, and a unit's rows may each have another value.
    """
    parsed = [parse_definition(text) for text in definitions]
    per_row = needed_for(sums, parsed)
    formulas = []
    for text, definition in zip(definitions, parsed, strict=True):
        if definition not in per_row:
            _, _, formula = text.partition("=")
            formulas.append(parse_expression(formula))
    return formulas


def _terms_divided_by(weight: str, formula: ast.expr, header: Sequence[str]) -> list[_Term]:
    """List the terms of each numerator in a formula whose denominator is 0 when the weight is.

    A term is the names that are multiplied together. With the weight qty, (revenue - cost) / qty
    gives the terms (revenue,) and (cost,).
    """

    def has_weight(term: _Term) -> bool:
        return any(find(name, header) == weight for name in term)

    terms = []
    for node in ast.walk(formula):
        match node:
            case ast.BinOp(numerator, ast.Div() | ast.FloorDiv(), denominator):
                if all(map(has_weight, _terms(denominator))):
                    terms += _terms(numerator)
    return terms


def _terms(node: ast.expr) -> list[_Term]:
    """Multiply an expression out, ignoring signs, constants, divisors and conditions.

    So 100 * (revenue - cost) * fx / days has the terms (revenue, fx) and (cost, fx).
    """
    match node:
        case ast.Name(name):
            return [(name,)]
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            return _terms(operand)
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _terms(left) + _terms(right)
        case ast.BinOp(left, ast.Mult(), right):
            return [first + second for first, second in product(_terms(left), _terms(right))]
        case ast.BinOp(left, ast.Div() | ast.FloorDiv(), _):
            return _terms(left)
        case ast.IfExp(_, yes, no) | ast.Call(ast.Name("where"), [_, yes, no]):
            return _terms_of_choices([yes, no])
        case ast.Call(ast.Name("min" | "minimum" | "max" | "maximum"), choices):
            return _terms_of_choices(choices)
        case ast.Call(ast.Name("abs" | "ceil" | "clip" | "floor" | "round"), [operand, *_]):
            return _terms(operand)
    return [()]  # anything else counts as a constant: one term, with no names


def _terms_of_choices(choices: Sequence[ast.expr]) -> list[_Term]:
    """List the terms of several alternatives, less constant ones such as the 1 in max(qty, 1)."""
    terms = []
    for choice in choices:
        terms += [term for term in _terms(choice) if term]
    return terms or [()]
