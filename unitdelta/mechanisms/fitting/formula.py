"""--formula: formulaic parses it and evaluates its functions, and design.py does the rest."""

import ast
import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, counted, describe, listing
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.expression import parse_quoted, variables
from unitdelta.mechanisms.expression_types import check_comparisons
from unitdelta.mechanisms.fitting.design import Column, Design, Levels, Numeric, Term
from unitdelta.mechanisms.levels import plain_values
from unitdelta.snapshots.columns import as_numbers

if TYPE_CHECKING:
    import formulaic
    from formulaic.parser.types import Factor

_EXAMPLE = (
    "Write it as in 'log(y) ~ a + I(a**2) + b', with `back quotes` around names that have spaces."
)
# Names that formulas use without meaning a column.
_NOT_COLUMNS = ("np", "numpy", "contr", "Treatment", "Sum", "Poly", "Helmert", "Diff")
_Q_QUOTED_NAME = re.compile(r"""\bQ\((['"])(?P<name>.*?)\1\)""")  # as in Q("unit price")
# NumPy's functions that make a blank array, as in np.zeros_like(a).
_BLANK_ARRAY = re.compile(r"np\.(empty|zeros|ones|full)(_like)?\(")

# To see whether a factor depends on other rows, about so many are computed together and alone.
_ROWS_TRIED_TOGETHER = 64
_ROWS_TRIED_ALONE = 4
_ROUNDING = 1e-9  # relative to the factor's largest value
# These take the place of formulaic's functions of the same name. Its exp10(x) is x to the tenth.
_OUR_FUNCTIONS = {"exp10": partial(np.power, 10.0)}


@dataclass(frozen=True)
class Formula:
    """A parsed --formula.

    Its methods take `spelling`, which maps each name in the formula to the snapshots' column.
    """

    text: str
    target: "Factor | None"  # the left-hand side
    terms: tuple[tuple["Factor", ...], ...]  # each term's factors
    intercept: bool

    @classmethod
    def parse(cls, text: str) -> "Formula":
        """Read a formula, with or without a left-hand side."""
        import formulaic

        try:
            parsed = formulaic.Formula(text)
        except Exception as error:
            cause = _without_markup(describe(error))
            raise UnitdeltaError(f"--formula '{text}' cannot be read: {cause}", _EXAMPLE) from error
        # Without a ~, formulaic gives the right-hand side itself, with no `lhs` or `rhs`.
        right_side = getattr(parsed, "rhs", parsed)
        all_terms = [_without_literals(factors) for factors in _factors_by_term(text, right_side)]
        target = _only_target(text, parsed.lhs) if hasattr(parsed, "lhs") else None
        # The intercept is the term 1, which has nothing but a literal.
        terms = tuple(factors for factors in all_terms if factors)
        return cls(text, target, terms, intercept=len(terms) < len(all_terms))

    @property
    def inputs(self) -> list[str]:
        """The names on the right-hand side, each once."""
        names = []
        for factor in chain.from_iterable(self.terms):
            names += _column_names(factor)
        return list(dict.fromkeys(names))

    @property
    def target_names(self) -> list[str]:
        """The names on the left-hand side."""
        return [] if self.target is None else _column_names(self.target)

    def design(
        self, spelling: Mapping[str, str], frames: Sequence[pd.DataFrame], *, intercept: bool
    ) -> Design:
        """Build the right-hand side. It has an intercept if both it and `intercept` allow one."""
        factor_of_code = {
            factor.expr: self.factor(factor, spelling, frames)
            for factor in chain.from_iterable(self.terms)
        }
        terms = []
        for parsed_factors in self.terms:
            factors = [factor_of_code[parsed.expr] for parsed in parsed_factors]
            levels = tuple(factor for factor in factors if isinstance(factor, Levels))
            numeric = tuple(factor for factor in factors if not isinstance(factor, Levels))
            terms.append(Term(levels, numeric))
        return Design(tuple(terms), intercept=intercept and self.intercept)

    def factor(
        self, factor: "Factor", spelling: Mapping[str, str], frames: Sequence[pd.DataFrame]
    ) -> Levels | Numeric:
        """Turn one of formulaic's factors into a factor of the design.

        A plain column gives Levels if it holds labels or is wrapped in C(), and otherwise its
        numbers. Anything else, such as log(a), is computed by formulaic.
        """
        columns = {name: spelling[name] for name in _column_names(factor)}
        plain_name = plain_column(factor.expr, list(columns))
        if plain_name is None:
            return _computed_factor(factor, columns, frames)
        column = columns[plain_name]
        if factor.expr.startswith("C(") or is_labels(frames[0][column]):
            return Levels.of(column, frames)
        return Column(column)


def _without_literals(factors: Sequence["Factor"]) -> tuple["Factor", ...]:
    """The factors that are not constants, such as the 1 that stands for the intercept."""
    return tuple(factor for factor in factors if factor.eval_method.value != "literal")


def _factors_by_term(text: str, side: "formulaic.Formula") -> list[Sequence["Factor"]]:
    """The factors of each term on one side of the formula `text`."""
    terms = list(side)
    if not all(hasattr(term, "factors") for term in terms):  # they are formulas, and not terms
        raise UnitdeltaError(
            f"--formula '{text}' is cut into several formulas by |, and only one can be fitted.",
            "Join terms with +. For a fixed effect write C(name), and for an 'or' write I(a | b).",
        )
    return [term.factors for term in terms]


def _only_target(text: str, left_side: "formulaic.Formula") -> "Factor":
    """The one factor before the ~ of the formula `text`. Raise if it has none, or several."""
    targets = list(chain.from_iterable(_factors_by_term(text, left_side)))
    if not targets:
        raise UnitdeltaError(f"--formula '{text}' has no target before the ~.", _EXAMPLE)
    if len(targets) > 1:
        names = listing(target.expr for target in targets)
        raise UnitdeltaError(
            f"--formula '{text}' has {len(targets)} targets before the ~: {names}.",
            "Explain one at a time, or combine them as in I(y + z).",
        )
    return targets[0]


def _without_markup(message: str) -> str:
    """Cut formulaic's message where it begins to mark the fault, with colours or brackets."""
    before_colours = message.partition("\x1b")[0]
    return before_colours.partition("⧛")[0]


def factor_columns(code: str, columns: Sequence[str]) -> list[str]:
    """Those of `columns` that a factor's code, such as log(a / b), reads."""
    if code in columns:
        return [code]
    return [name for name in _names_in(code) if name in columns]


def plain_column(code: str, columns: Sequence[str]) -> str | None:
    """The one of `columns` that a factor's code is, either bare or as C(column, ...)."""
    if code in columns:
        return code
    match _syntax_tree(code):
        case ast.Name(name) | ast.Call(ast.Name("C"), [ast.Name(name), *_]) if name in columns:
            return name
    return None


def _column_names(factor: "Factor") -> list[str]:
    """The names in a factor that stand for columns."""
    if factor.eval_method.value == "lookup":  # the factor is a bare name, and not Python code
        return [factor.expr]
    return [name for name in _names_in(factor.expr) if name not in _NOT_COLUMNS]


def _names_in(code: str) -> list[str]:
    """The variables in a factor's code. formulaic's own answer misses those in bs() and its kin."""
    return variables(_syntax_tree(code))


def _syntax_tree(code: str) -> ast.expr:
    """Parse a factor's code, in which a name may be quoted as `a b` or as Q("a b")."""
    back_quoted = _Q_QUOTED_NAME.sub(r"`\g<name>`", code)
    return parse_quoted(back_quoted)


@dataclass(frozen=True)
class Computed:
    """A factor such as log(a) or bs(a, df=4), with whatever it learnt from the data."""

    spec: "formulaic.ModelSpec"
    columns: Mapping[str, str]  # from the formula's names to the snapshots' spelling

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self.columns.values())

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.spec.column_names)

    @property
    def learnt(self) -> bool:
        """Whether it took anything from the data, such as knots, a mean or levels."""
        transform_states = self.spec.transform_state.values()
        encoder_states = [state for _encoding, state in self.spec.encoder_state.values()]
        return any(transform_states) or any(encoder_states)

    def values(self, frame: pd.DataFrame) -> Floats:
        """Its numbers as (labels, rows), with NaN for a row that lacks any of its columns."""
        data = _formula_data(frame, self.columns)
        is_complete = data.notna().all(axis=1).to_numpy()
        values = np.full((len(self.labels), len(frame)), np.nan)
        if is_complete.any():
            with np.errstate(all="ignore"):
                matrix = self.spec.get_model_matrix(data[is_complete], context=_OUR_FUNCTIONS)
                values[:, is_complete] = np.asarray(matrix).T
        return values


def _computed_factor(
    factor: "Factor", columns: Mapping[str, str], frames: Sequence[pd.DataFrame]
) -> Computed:
    """Check a factor that calls a function or an operator, and let it learn from the data."""
    title = f"{factor.expr} in --formula"
    tree = _syntax_tree(factor.expr)
    _check_argument_counts(tree, title)
    for frame in frames:
        operands = {name: frame[column] for name, column in columns.items()}
        check_comparisons(tree, operands, title, reads_quoted=False)

    # Splines and scalings are learnt from all snapshots together, for all fits to share.
    per_snapshot = [_formula_data(frame, columns) for frame in frames]
    data = pd.concat(per_snapshot, ignore_index=True)
    try:
        spec = _learn(factor, data)
    except Exception as error:
        labelled = [column for column in columns.values() if is_labels(frames[0][column])]
        fix = _EXAMPLE
        if labelled:
            fix = f"It reads labels, and not numbers, in {listing(labelled)}."
        raise UnitdeltaError(f"{title} cannot be computed: {describe(error)}", fix) from error

    computed = Computed(spec, columns)
    _require_row_by_row(factor.expr, computed, frames[0])
    return computed


def _check_argument_counts(tree: ast.expr, title: str) -> None:
    """Refuse a NumPy function that is given an argument too many, as in log(a, b).

    NumPy would take `b` for the array to write its result into, and so silently compute log(a).
    `title` names the factor in the message.
    """
    for call in ast.walk(tree):
        if not isinstance(call, ast.Call):
            continue
        name = ast.unparse(call.func)
        allowed = _arguments_before_output(name)
        if allowed is None or len(call.args) <= allowed:
            continue
        if _is_meant_as_output(call.args[allowed], call):
            continue
        fix = "Drop what is extra, or combine the values first, as in np.sqrt(a + b)."
        if name in ("log", "np.log"):
            fix = "For another base, use log2, log10 or I(log(x) / log(base))."
        elif allowed > 1:
            fix = "Drop what is extra, or nest the calls, as in np.maximum(np.maximum(a, b), c)."
        raise UnitdeltaError(
            f"{title} gives {name} {counted(len(call.args), 'argument')}, but it takes {allowed}. "
            "NumPy would take the next one for the place to write its result.",
            fix,
        )


def _arguments_before_output(name: str) -> int | None:
    """How many arguments a formula's function takes before NumPy's `out`: 1 for log or np.sqrt.

    None if `name` is no function of NumPy's, or one that takes no `out` by position.
    """
    from formulaic.transforms import TRANSFORMS

    if name.startswith("np."):
        function = getattr(np, name.removeprefix("np."), None)
    else:
        function = TRANSFORMS.get(name)  # formulaic offers some, such as log, without the np.
    if isinstance(function, np.ufunc):
        return function.nin
    if not callable(function):
        return None
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # some functions that are written in C declare no signature
        return None
    output = parameters.get("out")
    if output is None or output.kind == output.KEYWORD_ONLY:
        return None
    return list(parameters).index("out")


def _is_meant_as_output(argument: ast.expr, call: ast.Call) -> bool:
    """Whether the argument that NumPy takes for `out` in this call was put there on purpose.

    It was if it is None or a blank array, or if it fills the rows that `where=` leaves out, as in
    np.sqrt(a.values, 0 * a.values, where=a.values > 0).
    """
    code = ast.unparse(argument)
    has_where = any(keyword.arg == "where" for keyword in call.keywords)
    return has_where or code == "None" or bool(_BLANK_ARRAY.match(code))


def _learn(factor: "Factor", data: pd.DataFrame) -> "formulaic.ModelSpec":
    """Compute the factor on the complete rows, and keep what formulaic needs to do so again."""
    import formulaic
    from formulaic.parser.types import Term as FormulaicTerm

    factor_alone = formulaic.Formula([FormulaicTerm([factor])])
    with np.errstate(all="ignore"):
        matrix = factor_alone.get_model_matrix(
            data.dropna(),
            ensure_full_rank=False,
            na_action="ignore",
            output="numpy",
            context=_OUR_FUNCTIONS,
        )
    return matrix.model_spec


def _formula_data(frame: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """The columns that a factor reads, under the formula's names for them."""
    data = {}
    for name, column in columns.items():
        if is_labels(frame[column]):
            data[name] = plain_values(frame[column])
        else:
            data[name] = as_numbers(frame[column])  # as floats, since integer powers overflow
    return pd.DataFrame(data, index=frame.index)


def _require_row_by_row(code: str, factor: Computed, frame: pd.DataFrame) -> None:
    """Refuse a factor whose value for a row depends on the rows that come with it.

    Rows are scored in arbitrary batches, so x - x.mean() would differ from one to the next.

    To find out, a few rows are computed alone, and compared with their values in a larger sample.
    `code` is the factor's text.
    """
    sample_step = max(1, len(frame) // _ROWS_TRIED_TOGETHER)
    sample = frame.iloc[::sample_step]
    together = factor.values(sample)  # (the factor's columns, rows)
    usable = np.flatnonzero(np.isfinite(together).all(axis=0))
    tolerance = _ROUNDING * abs(together[:, usable]).max(initial=0)
    row_step = max(1, len(usable) // _ROWS_TRIED_ALONE)
    for row in usable[::row_step]:
        alone = factor.values(sample.iloc[[row]])
        if not np.allclose(alone[:, 0], together[:, row], rtol=0, atol=tolerance):
            raise UnitdeltaError(
                f"{code} in --formula depends on other rows than its own.",
                "Use center() or scale(), or compute that column beforehand.",
            )
