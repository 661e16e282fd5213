"""--formula: formulaic parses it and evaluates its functions, and design.py does the rest."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, describe, listing
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.expression import parse_quoted, variables
from unitdelta.mechanisms.expression_types import check_comparisons
from unitdelta.mechanisms.fitting.design import Column, Design, Levels, Numeric, Term
from unitdelta.mechanisms.levels import plain_values
from unitdelta.snapshots.columns import as_numbers

_EXAMPLE = (
    "Write it as in 'log(y) ~ a + I(a**2) + b', with `back quotes` around names that have spaces."
)
# Names that formulas use without meaning a column.
_NOT_COLUMNS = ("np", "numpy", "contr", "Treatment", "Sum", "Poly", "Helmert", "Diff")


def _syntax(code: str) -> ast.expr:
    return parse_quoted(re.sub(r"""\bQ\((['"])(.*?)\1\)""", r"`\2`", code))


def _named_by(code: str) -> list[str]:
    """formulaic's own answer misses the arguments of bs() and its kin."""
    return variables(_syntax(code))


def factor_columns(code: str, columns: Sequence[str]) -> list[str]:
    return [code] if code in columns else [name for name in _named_by(code) if name in columns]


def plain_column(code: str, columns: Sequence[str]) -> str | None:
    """The column, if the factor is that column as it is or C(column, ...)."""
    if code in columns:
        return code
    match _syntax(code):
        case ast.Name(name) | ast.Call(ast.Name("C"), [ast.Name(name), *_]) if name in columns:
            return name
    return None


@dataclass(frozen=True)
class Computed:
    """A factor such as log(a) or bs(a, df=4), with whatever it learnt from the data."""

    spec: Any
    columns: Mapping[str, str]  # from the formula's names to the snapshots' spelling

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self.columns.values())

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.spec.column_names)

    @property
    def learnt(self) -> bool:
        states = [state for _, state in self.spec.encoder_state.values()]
        return any(self.spec.transform_state.values()) or any(states)

    def values(self, frame: pd.DataFrame) -> Floats:
        data = _formula_data(frame, self.columns)
        complete = data.notna().all(axis=1).to_numpy()
        values = np.full((len(self.labels), len(frame)), np.nan)
        if complete.any():
            with np.errstate(all="ignore"):
                values[:, complete] = np.asarray(self.spec.get_model_matrix(data[complete])).T
        return values


def _formula_data(frame: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """Numbers as floats, since a whole number's power can overflow."""
    return pd.DataFrame(
        {
            n: plain_values(frame[c]) if is_labels(frame[c]) else as_numbers(frame[c])
            for n, c in columns.items()
        },
        index=frame.index,
    )


@dataclass(frozen=True)
class Formula:
    """A parsed --formula."""

    text: str
    target: Any  # a formulaic Factor, or None without a left-hand side
    terms: tuple[tuple[Any, ...], ...]
    intercept: bool

    @classmethod
    def parse(cls, text: str) -> "Formula":
        import formulaic

        try:
            parsed = formulaic.Formula(text)
            terms = [tuple(term.factors) for term in getattr(parsed, "rhs", parsed)]
            (target,) = (
                [f for t in parsed.lhs for f in t.factors] if hasattr(parsed, "lhs") else [None]
            )
            real = [term for term in terms if any(f.eval_method.value != "literal" for f in term)]
            terms_only = tuple(
                tuple(f for f in t if f.eval_method.value != "literal") for t in real
            )
        except Exception as error:
            cause = describe(error).partition("\x1b")[0].partition("⧛")[0]
            raise UnitdeltaError(f"--formula '{text}' cannot be read: {cause}", _EXAMPLE) from error
        return cls(text, target, terms_only, len(real) < len(terms))

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(n for term in self.terms for f in term for n in _names(f)))

    @property
    def target_names(self) -> list[str]:
        return [] if self.target is None else _names(self.target)

    def design(
        self, spelling: Mapping[str, str], frames: Sequence[pd.DataFrame], intercept: bool
    ) -> Design:
        built = {f.expr: self.factor(f, spelling, frames) for term in self.terms for f in term}
        terms = []
        for term in self.terms:
            factors = [built[factor.expr] for factor in term]
            levels = tuple(factor for factor in factors if isinstance(factor, Levels))
            terms.append(Term(levels, tuple(f for f in factors if not isinstance(f, Levels))))
        return Design(tuple(terms), intercept and self.intercept)

    def factor(
        self, factor: Any, spelling: Mapping[str, str], frames: Sequence[pd.DataFrame]
    ) -> Levels | Numeric:
        """Splines and scalings are learnt from all snapshots together, for all fits to share."""
        import formulaic
        from formulaic.parser.types import Term as FormulaTerm

        columns = {name: spelling[name] for name in _names(factor)}
        if (plain := plain_column(factor.expr, list(columns))) is not None:
            name = columns[plain]
            by_level = factor.expr.startswith("C(") or is_labels(frames[0][name])
            return Levels.of(name, frames) if by_level else Column(name)
        for frame in frames:
            read = {name: frame[column] for name, column in columns.items()}
            title = f"{factor.expr} in --formula"
            check_comparisons(_syntax(factor.expr), read, title, reads_digits=False)
        data = pd.concat([_formula_data(frame, columns) for frame in frames], ignore_index=True)
        try:
            with np.errstate(all="ignore"):
                matrix = formulaic.Formula([FormulaTerm([factor])]).get_model_matrix(
                    data.dropna(),
                    ensure_full_rank=False,
                    na_action="ignore",
                    output="numpy",
                    context={},
                )
        except Exception as error:
            cause = f"{factor.expr} in --formula cannot be computed: {describe(error)}"
            labels = [name for name in columns.values() if is_labels(frames[0][name])]
            fix = f"It reads labels, and not numbers, in {listing(labels)}." if labels else _EXAMPLE
            raise UnitdeltaError(cause, fix) from error
        computed = Computed(matrix.model_spec, columns)
        _require_row_by_row(factor.expr, computed, frames[0])
        return computed


def _require_row_by_row(code: str, factor: Computed, frame: pd.DataFrame) -> None:
    """Rows are scored in arbitrary batches, so x - x.mean() would differ from one to the next."""
    some = frame.iloc[:: max(1, len(frame) // 64)]
    together = factor.values(some)
    usable = np.flatnonzero(np.isfinite(together).all(axis=0))
    tolerance = 1e-9 * abs(together[:, usable]).max(initial=0)
    for row in usable[:: max(1, len(usable) // 4)]:
        if not np.allclose(factor.values(some.iloc[[row]])[:, 0], together[:, row], 0, tolerance):
            raise UnitdeltaError(
                f"{code} in --formula depends on other rows than its own.",
                "Use center() or scale(), or compute that column beforehand.",
            )


def _names(factor: Any) -> list[str]:
    if factor.eval_method.value == "lookup":
        return [factor.expr]
    return [name for name in _named_by(factor.expr) if name not in _NOT_COLUMNS]
