"""The expression of a filter such as --where. `row_tester` applies it."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.expression import parse_expression, variables
from unitdelta.mechanisms.expression_types import comparisons


@dataclass(frozen=True)
class RowFilter:
    """One filter, as the user gave it and as it was parsed."""

    flag: str
    text: str
    tree: ast.expr

    @classmethod
    def parse(cls, flag: str, texts: Sequence[str]) -> "RowFilter":
        """Parse a flag's values. If it was given several times, all of its tests must hold."""
        text = texts[0] if len(texts) == 1 else " and ".join(f"({text})" for text in texts)
        tree = parse_expression(text, opening=f"{flag} ")
        for left, _, right in comparisons(tree):
            if _is_joined_by_symbol(left) or _is_joined_by_symbol(right):
                raise UnitdeltaError(
                    f"In {flag} {text}, & and | bind more tightly than the comparisons.",
                    "Join the tests with `and` or `or`.",
                )
        return cls(flag, text.strip(), tree)

    @property
    def reads(self) -> list[str]:
        return variables(self.tree)

    @property
    def label(self) -> str:
        """What to call the rows that it keeps: "budget" for scenario == 'budget'."""
        match self.tree:
            case ast.Compare(ast.Name(), [ast.Eq()], [ast.Constant(str(value))]):
                return value
        return self.text

    def columns_beyond(self, other: "RowFilter") -> list[str]:
        """The names in those of its conditions that the other filter does not have as well."""
        shared = {ast.dump(condition) for condition in _conditions(other.tree)}
        own = [
            condition for condition in _conditions(self.tree) if ast.dump(condition) not in shared
        ]
        return [name for condition in own for name in variables(condition)]

    def sought_labels(self) -> Iterator[tuple[str, str]]:
        """Each name that it tests for a quoted label, with that label."""
        for left, operator, right in comparisons(self.tree):
            match left, operator, right:
                case ast.Name(name), ast.Eq() | ast.NotEq(), ast.Constant(str(label)):
                    yield name, label


def _is_joined_by_symbol(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


def _conditions(tree: ast.expr) -> list[ast.expr]:
    """The tests that `and` joins, or else the whole expression."""
    match tree:
        case ast.BoolOp(ast.And(), conditions):
            return conditions
    return [tree]
