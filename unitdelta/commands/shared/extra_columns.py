"""What the options ask to be read, besides the ids, the inputs and the target."""

from collections.abc import Sequence
from dataclasses import replace

from unitdelta.commands.shared.amount_columns import amounts_in
from unitdelta.commands.shared.filters import splitting_columns
from unitdelta.figures import figure_of
from unitdelta.figures.base import AnyFigure
from unitdelta.mechanisms.expression import parse_definition
from unitdelta.mechanisms.roles import Roles
from unitdelta.options import DerivedOptions, FindingOptions, Options
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.names import find
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source


def reserved_columns(options: Options, sources: Sequence[Source]) -> list[str]:
    """The columns that are no inputs or ids unless named as such.

    They are those of --weight, --amount and --time, and those by which the filters split one file.
    """
    figure = figure_of(options)
    named = {"--weight": figure.weight, "--amount": figure.amount, "--time": options.periods.time}
    reserved = [require(name, sources, flag) for flag, name in named.items() if name]
    return reserved + splitting_columns(options.filters, sources[0].header)


def with_extras(roles: Roles, options: Options, sources: Sequence[Source]) -> Roles:
    """The roles, with the weight and the segments' columns added to what is read."""
    figure = figure_of(options)
    request = replace(
        roles.request,
        derived_from=_columns_behind(options.derived, sources[0].header),
        # A fit cannot learn from a negative weight.
        signed_weights=figure.adds_up_amounts and options.models.loads,
        # A segment's total or ratio includes the units that left. Only the background has their
        # rows, so the --by columns must be read there too.
        all_segments=figure.adds_up_amounts and figure.paired,
    )
    request = _with_weight(request, figure, options.derived, sources)
    request = _with_segments(request, options.findings, sources)
    return replace(roles, request=request)


def _columns_behind(derived: DerivedOptions, header: Sequence[str]) -> tuple[str, ...]:
    """The columns that --sum adds up or that a --define reads, as the header spells them."""
    names = list(derived.sum)
    for text in derived.define:
        names += parse_definition(text).reads
    columns = [find(name, header) for name in names]
    return tuple(column for column in columns if column)


def _with_weight(
    request: Request, figure: AnyFigure, derived: DerivedOptions, sources: Sequence[Source]
) -> Request:
    """The request with the weight, and with the amounts that a weight of 0 would lose."""
    if figure.weight is None:
        return request
    weight = require(figure.weight, sources, "--weight")
    if figure.amount:
        amount = require(figure.amount, sources, "--amount")
        return replace(request, weight=weight, amount=amount, keeps_weightless=True)
    amounts = amounts_in(derived.sum, derived.define, weight, sources[0].header)
    return replace(
        request, weight=weight, as_numbers={*request.as_numbers, weight}, amounts=amounts
    )


def _with_segments(
    request: Request, findings: FindingOptions, sources: Sequence[Source]
) -> Request:
    """The request with the --by columns.

    A unit's segment is read from the foreground, so the first snapshot need not have them.
    """
    foregrounds = sources[1:]
    columns = [require(name, foregrounds, "--by") for name in findings.by]
    by = tuple(dict.fromkeys(columns))
    # A segment's label is text, but ranges and rules need the numbers or dates behind it.
    needs_typed_values = findings.bins or findings.hotspots
    return replace(request, by=by, bins=findings.bins, typed_by=by if needs_typed_values else ())
