"""Find the rows for which a filter holds.

A test of a blank cell has no answer. As in SQL, `or` still holds if its other side does, and `and`
still fails if its other side does.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.expression import definition_of, variables
from unitdelta.mechanisms.expression_types import comparisons, refuse_doubtful_dates
from unitdelta.mechanisms.row_filter import RowFilter
from unitdelta.notes import Notes
from unitdelta.snapshots.calendar_days import without_zone
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.derived import check_operands, read_operands
from unitdelta.snapshots.labels import Encoded, as_labels, encoded
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source

Answers: TypeAlias = pa.BooleanArray  # one per row; null where a blank leaves it open


@dataclass(frozen=True)
class RowTester:
    """One filter, and the source that it is applied to."""

    row_filter: RowFilter
    source: Source
    categorical: Sequence[str]  # the user's --categorical
    notes: Notes
    _encodings: dict[str, Encoded] = field(default_factory=dict)

    def answers(self) -> Answers:
        """Whether the filter holds for each row."""
        self._require_columns()
        return self._test_rows(self.row_filter.tree)

    def has_label(self, name: str, label: str) -> bool:
        """Whether any row has this label, as the filter would compare the two."""
        test = ast.Compare(ast.Name(name, col_offset=0), [ast.Eq()], [ast.Constant(label)])
        return self._test_distinct_values(name, test).true_count > 0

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

    def _test_rows(self, test: ast.expr) -> Answers:
        """Answer a part of the filter for each row of the source."""
        names = variables(test)
        # Labels and dates repeat, so it is enough to test each distinct one.
        if len(names) == 1 and _has_quoted_text(test):
            by_value = self._test_distinct_values(names[0], test)
            return by_value.take(self._encoded(names[0]).codes)
        joined = _joined(test, self._test_rows)
        return self._computed(test, self.source) if joined is None else joined

    def _test_distinct_values(self, name: str, test: ast.expr) -> Answers:
        """Answer a part that reads only the column `name`, for each of its distinct values."""
        joined = _joined(test, partial(self._test_distinct_values, name))
        if joined is not None:
            return joined
        values, source = without_zone(self._encoded(name).distinct, self.source)
        only_values = replace(source, rows=len(values), read=lambda _: values, value_labels={})
        return self._computed(test, only_values)

    def _computed(self, test: ast.expr, source: Source) -> Answers:
        """Compute a single test as --define would."""
        flag = self.row_filter.flag
        definition = definition_of(flag, test, flag)
        operands = read_operands(source, definition, self.categorical, self.notes)
        refuse_doubtful_dates(test, dict(operands.items()), flag)
        values = definition.compute(operands)
        return pa.array(values != 0, mask=np.isnan(values))

    def _encoded(self, name: str) -> Encoded:
        if name not in self._encodings:
            column = require(name, [self.source], self.row_filter.flag)
            self._encodings[name] = encoded(self.source.column(column))
        return self._encodings[name]


def _joined(test: ast.expr, answer_part: Callable[[ast.expr], Answers]) -> Answers | None:
    """The answers to an `and`, `or` or `not`, from those to its parts. None for any other test."""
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
    return None


def _has_quoted_text(test: ast.expr) -> bool:
    constants = (node.value for node in ast.walk(test) if isinstance(node, ast.Constant))
    return any(isinstance(value, str) for value in constants)
