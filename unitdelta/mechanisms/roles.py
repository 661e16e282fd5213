"""Give each column its role, from the options, the headers and the models."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.mechanisms.codes import inputs_as_numbers, is_numeric_target
from unitdelta.mechanisms.expression import parse_definition
from unitdelta.mechanisms.fitting.formula import Formula
from unitdelta.mechanisms.loading import Loaded, Reads, load_models
from unitdelta.mechanisms.offset import Offsets
from unitdelta.notes import Notes
from unitdelta.options import Options, flag
from unitdelta.snapshots import roles
from unitdelta.snapshots.ids import choose_ids, own_ids
from unitdelta.snapshots.names import find, fold
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source


@dataclass(frozen=True)
class Roles:
    """What each column is for, and the models that read them."""

    request: Request
    declared: frozenset[str]  # the columns that the user said are labels
    target: str | None
    formula: Formula | None = None
    spelling: Mapping[str, str] = field(
        default_factory=dict
    )  # from the formula's names to the snapshots'
    loaded: Sequence[Loaded] = ()  # one per snapshot, or none
    reads: Sequence[Reads] = ()  # None reads all the inputs
    offsets: Offsets = Offsets()
    idle: frozenset[str] = frozenset()  # inputs that are read only as offsets
    noise: Sequence[Loaded] = ()
    noise_reads: Sequence[Reads] = ()

    @property
    def extras(self) -> frozenset[str]:
        """Columns that are read, but not for any model."""
        return frozenset(self.request.described) - set(self.request.inputs)


def assign_roles(
    options: Options, sources: Sequence[Source], paired: bool, one_file: bool, notes: Notes
) -> Roles:
    data = options.data
    given = [roles.require_any(name, sources, "--input") for name in data.input]
    ignored = [roles.require_any(name, sources, "--ignore") for name in data.ignore]
    if len(set(given)) < len(given):
        raise UnitdeltaError("--input names a column twice.", "List each once.")
    given = [name for name in given if name not in ignored]
    loaded = load_models(_specs(options, len(sources)), options.mechanism, notes)
    reads = [_columns_of(*entry, given, ignored) for entry in zip(loaded, sources, strict=False)]

    formula = Formula.parse(options.mechanism.formula) if options.mechanism.formula else None
    names = [*formula.target_names, *formula.inputs] if formula else []
    spelling = {name: roles.require(name, sources, "--formula") for name in names}
    target = roles.require(data.target, sources, "--target") if data.target else None
    if formula and formula.target_names:
        if target not in (None, *map(spelling.get, formula.target_names)):
            raise UnitdeltaError("--target and --formula name different outputs.", "Drop --target.")
        target = spelling[formula.target_names[0]]

    named = [spelling[name] for name in formula.inputs] if formula else [] if loaded else given
    named += [name for columns in reads for name in columns or () if name]
    plain, logged = (
        name and roles.require(name, sources, flag(option))
        for option in ("offset", "exposure")
        for name in [getattr(options.mechanism, option)]
    )
    offsets = Offsets(plain, logged)
    stored = data.logged and roles.require_any(data.logged, sources, "--logged")
    if stored in named:
        raise UnitdeltaError(f"{stored} holds the logged scores, and so is no input.")
    noise = load_models(options.mechanism.noise_model, options.mechanism, notes)
    noise_reads = [_columns_of(model, sources[0], given, ignored) for model in noise]
    weight = data.weight and roles.require(data.weight, sources, "--weight")
    ignored += [*offsets.columns, *filter(None, [stored, weight])]
    if not paired:
        named = given + named
    if not loaded:
        named = [roles.require(name, sources, "the fit") for name in named]
    taken = [*named, *ignored, *time_column(options, sources), *filter(None, [target])]
    taken += filter(None, [find(name, sources[0].header) for name in ("target", "y") if not loaded])
    if paired and one_file and not data.id:
        ids = own_ids(sources[0], taken, notes)
    else:
        ids = choose_ids(data.id, sources[int(not paired) :], taken, notes)

    if target is None and not loaded:
        target = roles.default_target(
            sources, [*ids, *named, *ignored, *time_column(options, sources)]
        )
        notes.assume(f"target: {target}", f"--target {target}")
    if target in named and not loaded:
        raise UnitdeltaError(f"{target} is both the target and an input.", "Choose with --target.")
    open_ended = None in reads if loaded else not named and formula is None
    others = [*ids, *named, *ignored, *time_column(options, sources), target or ""]
    candidates = roles.candidate_inputs(sources, others, notes) if open_ended else []

    declared = declared_labels(options, sources)
    hinted = {
        name
        for model, columns in zip(loaded, reads, strict=True)
        if columns
        for name in model.among(columns, model.estimator.text)
        if name
    }
    targets = [spelling[name] for name in formula.target_names] if formula else []
    as_numbers = inputs_as_numbers(loaded, reads) | {*offsets.columns}
    if stored:
        as_numbers.add(stored)
    if target and is_numeric_target(target, sources[0], loaded, options.mechanism):
        as_numbers.add(target)
    request = Request(
        ids=ids,
        inputs=tuple(dict.fromkeys([*named, *candidates, *offsets.columns])),
        optional=frozenset(candidates),
        targets=tuple(dict.fromkeys(filter(None, [target, *targets]))),
        by=by_columns(options, sources),
        as_text=declared | hinted,
        paired=paired,
        logged=stored,
        verbatim=any(not model.is_expression for model in loaded),
        as_numbers=as_numbers,
    )
    request = with_extras(request, options, sources)
    idle = frozenset(offsets.columns) - set(named)
    return Roles(
        request,
        declared,
        target,
        formula,
        spelling,
        loaded,
        reads,
        offsets,
        idle,
        noise,
        noise_reads,
    )


def with_extras(request: Request, options: Options, sources: Sequence[Source]) -> Request:
    """What --weight, --total, --bins and --hotspots need besides the inputs and the target."""
    data, output = options.data, options.output
    weight = data.weight and roles.require(data.weight, sources, "--weight")
    numerators = [n for text in data.define for n in parse_definition(text).reads]
    amounts = (find(name, sources[0].header) for name in (*data.sum, *numerators))
    return replace(
        request,
        weight=weight,
        as_numbers={*request.as_numbers, weight} if weight else request.as_numbers,
        signed_weights=output.total and options.mechanism.loads,
        amounts=tuple(dict.fromkeys(name for name in amounts if name and name != weight)),
        described=request.by if output.bins or output.hotspots else (),
        all_segments=output.total and request.paired,
    )


def time_column(options: Options, sources: Sequence[Source]) -> list[str]:
    return [roles.require(options.data.time, sources, "--time")] if options.data.time else []


def declared_labels(options: Options, sources: Sequence[Source]) -> frozenset[str]:
    named = [roles.require_any(name, sources, "--categorical") for name in options.data.categorical]
    typed = [source.header[position] for source in sources for position in source.declared]
    return frozenset(named + typed)


def by_columns(options: Options, sources: Sequence[Source]) -> tuple[str, ...]:
    """Segments go by the foreground's value, so the first snapshot need not have them."""
    foregrounds = sources[1:] or sources
    return tuple(
        dict.fromkeys(roles.require(name, foregrounds, "--by") for name in options.output.by)
    )


def _specs(options: Options, snapshots: int) -> list[Any]:
    mechanism = options.mechanism
    if mechanism.bg_model is not None:
        return [mechanism.bg_model, mechanism.fg_model]
    if len(mechanism.model) > 1 and len(mechanism.model) != snapshots:
        raise UnitdeltaError(
            f"There are {snapshots} snapshots but {len(mechanism.model)} models.",
            "Give --model once for all snapshots, or once for each, in order.",
        )
    return list(mechanism.model) * (snapshots if len(mechanism.model) == 1 else 1)


def _columns_of(
    model: Loaded, source: Source, given: Sequence[str], ignored: Sequence[str]
) -> Reads:
    width = model.estimator.width
    if model.names is None:
        own = tuple(name for name in given if name in source.positions)
        if width is not None and width != len(own):
            raise UnitdeltaError(
                f"The model {model.name} was fitted on an array of "
                f"{counted(width, 'column')} "
                f"without names, and --input names {len(own)} in {source.name}.",
                "Repeat --input for each of its columns, in the order used for training.",
            )
        return own or None
    optional = model.among(model.names, model.estimator.defaults)
    columns = tuple(
        find(name, source.header)
        or _renamed_to(name, source)
        or (None if name in optional else roles.require(name, [source], f"the model {model.name}"))
        for name in model.names
    )
    if left_out := [n for n in columns if n and (n in ignored or (given and n not in given))]:
        raise UnitdeltaError(
            f"The model {model.name} reads {listing(left_out)}, "
            "which --input or --ignore leaves out.",
            "Drop those options: this model names its own inputs.",
        )
    return columns


def _renamed_to(name: str, source: Source) -> str | None:
    """The one column that a library would have given this name.

    LightGBM puts an underscore for each space. ONNX exporters do so for any punctuation, and
    before a leading digit.
    """

    def renamings(column: str) -> tuple[str, str]:
        return fold(column).replace(" ", "_"), re.sub(r"[^\w+]|^(?=\d)", "_", fold(column))

    matches = [column for column in source.header if fold(name) in renamings(column)]
    return matches[0] if len(matches) == 1 else None
