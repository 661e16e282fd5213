"""The expression of a filter such as --where, and the rows for which it holds.

A test of a blank cell has no answer. As in SQL, `or` still holds if its other side does, and `and`
still fails if its other side does.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.expression import definition_of, parse_expression, variables
from unitdelta.mechanisms.expression_types import comparisons, refuse_dates_against_numbers
from unitdelta.notes import Notes
from unitdelta.snapshots.calendar_days import without_zone
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.derived import check_operands, read_operands
from unitdelta.snapshots.labels import Encoded, as_labels, encoded
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source


@dataclass(frozen=True)
class RowFilter:
    """One filter, as the user gave it and as it was parsed."""

    flag: str
    text: str
    tree: ast.expr

    @classmethod
    def parse(cls, flag: str, text: str) -> "RowFilter":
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


@dataclass(frozen=True)
class RowTester:
    """Applies one filter to one source."""

    row_filter: RowFilter
    source: Source
    categorical: Sequence[str]  # the user's --categorical
    notes: Notes
    _encodings: dict[str, Encoded] = field(default_factory=dict)

    def answers(self) -> pa.BooleanArray:
        """Whether the filter holds for each row. It is null where a blank leaves that open."""
        self._require_columns()
        return self._answers_to(self.row_filter.tree)

    def has_label(self, name: str, label: str) -> bool:
        """Whether any row has this label, as the filter would compare the two."""
        test = ast.Compare(ast.Name(name, col_offset=0), [ast.Eq()], [ast.Constant(label)])
        return self._row_by_row(test, self._distinct_values(name)).true_count > 0

    def labels_in(self, name: str) -> list[str]:
        return sorted(as_labels(self._encoded(name).distinct).drop_null().to_pylist())

    def _require_columns(self) -> None:
        """Raise if the filter names a column that is not there, as an unquoted label does."""
        flag = self.row_filter.flag
        for left, _, right in comparisons(self.row_filter.tree):
            if not (isinstance(left, ast.Name) and isinstance(right, ast.Name)):
                continue
            if find(left.id, self.source.header) and not find(right.id, self.source.header):
                raise UnitdeltaError(
                    f"{self.source.name} has no column {right.id}, which {flag} needs.",
                    f"If that is a label, quote it: {flag} \"{left.id} == '{right.id}'\"",
                )
        check_operands(self.source, definition_of(flag, self.row_filter.tree, flag))

    def _answers_to(self, test: ast.expr) -> pa.BooleanArray:
        """Answer a part of the filter for each row, in the quickest way."""
        names = variables(test)
        # Labels and dates repeat, so it is enough to test each distinct one.
        if len(names) == 1 and _has_quoted_text(test):
            by_value = self._row_by_row(test, self._distinct_values(names[0]))
            return by_value.take(self._encoded(names[0]).codes)
        return self._answer(test, self.source, answer_part=self._answers_to)

    def _row_by_row(self, test: ast.expr, source: Source) -> pa.BooleanArray:
        """Answer a part of the filter for each row of `source`."""
        return self._answer(test, source, answer_part=partial(self._row_by_row, source=source))

    def _answer(
        self, test: ast.expr, source: Source, answer_part: Callable[[ast.expr], pa.BooleanArray]
    ) -> pa.BooleanArray:
        """Join the answers to the parts of an `and`, `or` or `not`. Compute any other test."""
        match test:
            case ast.BoolOp(ast.And(), parts):
                return reduce(pc.and_kleene, map(answer_part, parts))
            case ast.BoolOp(ast.Or(), parts):
                return reduce(pc.or_kleene, map(answer_part, parts))
            case ast.BinOp(left, ast.BitAnd(), right):
                return pc.and_kleene(answer_part(left), answer_part(right))
            case ast.BinOp(left, ast.BitOr(), right):
                return pc.or_kleene(answer_part(left), answer_part(right))
            case ast.UnaryOp(ast.Not() | ast.Invert(), part):
                return pc.invert(answer_part(part))
        return self._computed(test, source)

    def _computed(self, test: ast.expr, source: Source) -> pa.BooleanArray:
        """Compute a single test as --define would."""
        flag = self.row_filter.flag
        definition = definition_of(flag, test, flag)
        operands = read_operands(source, definition, self.categorical, self.notes)
        refuse_dates_against_numbers(test, dict(operands.items()), flag)
        values = definition.compute(operands)
        return pa.array(values != 0, mask=np.isnan(values))

    def _encoded(self, name: str) -> Encoded:
        if name not in self._encodings:
            column = require(name, [self.source], self.row_filter.flag)
            self._encodings[name] = encoded(self.source.column(column))
        return self._encodings[name]

    def _distinct_values(self, name: str) -> Source:
        """A source of which only this column is read, and that has each of its values once."""
        values, source = without_zone(self._encoded(name).distinct, self.source)
        return replace(source, rows=len(values), read=lambda _: values, value_labels={})


def _has_quoted_text(test: ast.expr) -> bool:
    constants = (node.value for node in ast.walk(test) if isinstance(node, ast.Constant))
    return any(isinstance(value, str) for value in constants)
