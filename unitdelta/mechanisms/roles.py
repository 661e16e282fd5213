"""Give each column its role, from the options, the headers and the models.

The columns that the user or a model names are settled first. The ids, the target and the inputs
that nobody named are then chosen, in that order, from the columns that are still free.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from unitdelta.arrays import BG, FG
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.codes import inputs_as_numbers, is_numeric_target
from unitdelta.mechanisms.fitting.formula import Formula
from unitdelta.mechanisms.loading import LoadedModel, Reads, load_models
from unitdelta.mechanisms.model_columns import InputChoice, match_columns
from unitdelta.mechanisms.offset import Offsets
from unitdelta.notes import Notes
from unitdelta.options import ColumnOptions, ModelOptions, ScoreOptions
from unitdelta.snapshots import column_choice
from unitdelta.snapshots.ids import choose_ids, ids_of_single_file
from unitdelta.snapshots.names import find
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source

_USUAL_TARGET_NAMES = ("target", "y")


@dataclass(frozen=True)
class Roles:
    """What each column is for, and the models that read them."""

    request: Request
    declared: frozenset[str]  # the columns that the user said are labels
    target: str | None
    formula: Formula | None = None
    # From the formula's names to the snapshots'.
    spelling: Mapping[str, str] = field(default_factory=dict)
    # One per snapshot, or none if the mechanisms are to be fitted.
    loaded: Sequence[LoadedModel] = ()
    reads: Sequence[Reads] = ()  # the columns of each loaded model; None reads all the inputs
    offsets: Offsets = Offsets()
    only_offsets: frozenset[str] = frozenset()  # the request's inputs that no model itself reads
    noise: Sequence[LoadedModel] = ()  # --noise-model and --fg-noise-model
    noise_reads: Sequence[Reads] = ()
    noise_sides: Sequence[int] = ()  # for each, the side whose model it repeats

    @property
    def extras(self) -> frozenset[str]:
        """The columns that are read, but not for any model."""
        return frozenset(self.request.typed_by) - set(self.request.inputs)


@dataclass(frozen=True)
class _Recipe:
    """Where the mechanisms come from: loaded models, a formula, or with neither a plain fit."""

    loaded: Sequence[LoadedModel]
    reads: Sequence[Reads]  # per loaded model
    formula: Formula | None
    spelling: Mapping[str, str]  # from the formula's names to the snapshots'

    @property
    def is_fitted(self) -> bool:
        return not self.loaded

    @property
    def formula_targets(self) -> list[str]:
        """The columns on the left of the formula."""
        names = self.formula.target_names if self.formula else []
        return [self.spelling[name] for name in names]


@dataclass
class _Claims:
    """The columns that have a role so far."""

    inputs: list[str]  # those that the user, the formula or a model names
    target: str | None
    offsets: Offsets
    logged: str | None  # --logged
    set_aside: Sequence[str]  # ignored, or reserved by the command
    ids: tuple[str, ...] = ()
    default_inputs: Sequence[str] = ()  # inputs only because they have no other role

    @property
    def taken(self) -> list[str]:
        """The columns that are not free to get a role by default."""
        columns = [*self.ids, *self.inputs, *self.set_aside, *self.offsets.columns]
        columns += [name for name in (self.logged, self.target) if name]
        return columns

    @property
    def only_offsets(self) -> frozenset[str]:
        """The offset and exposure columns that are not also named as inputs."""
        return frozenset(self.offsets.columns) - set(self.inputs)


def assign_roles(
    sources: Sequence[Source],
    columns: ColumnOptions,
    models: ModelOptions,
    score: ScoreOptions,
    reserved: Sequence[str],
    notes: Notes,
    *,
    paired: bool,
    one_file: bool,
    with_ids: bool = True,
) -> Roles:
    """Load the user's models, and decide which columns are the ids, the inputs and the target.

    `reserved` are columns with another role, such as the time, and so no inputs by default.
    `paired` says that the snapshots hold the same units, and `one_file` that they are one file.
    A run that names no single row is not `with_ids`.
    """
    choice = InputChoice.of(columns, sources)
    recipe = _recipe(sources, models, score, choice, notes)
    claims = _named_columns(sources, columns, score, recipe, choice, reserved)
    noise = load_models([*models.noise_model, *models.fg_noise_model], score, notes)
    noise_sides = [BG] * len(models.noise_model) + [FG] * len(models.fg_noise_model)
    noise_reads = [match_columns(model, sources[0], choice) for model in noise]

    if not paired:  # every --input is then read, even one that no model or formula names
        claims.inputs = [*choice.given, *claims.inputs]
    if recipe.is_fitted:  # a fit needs each of its inputs in every snapshot
        claims.inputs = [column_choice.require(name, sources, "the fit") for name in claims.inputs]
    if with_ids:
        claims.ids = _ids(sources, columns, recipe, claims, notes, paired=paired, one_file=one_file)
    if recipe.is_fitted:
        claims.target = _target_of_fit(sources, claims, notes)
    claims.default_inputs = _default_inputs(sources, recipe, claims, notes)

    declared = declared_labels(columns.categorical, sources)
    as_numbers = _read_as_numbers(sources[0], recipe, claims, models.fit, score.target_class)
    request = _request(columns, recipe, claims, declared, as_numbers, paired=paired)
    return Roles(
        request=request,
        declared=declared,
        target=claims.target,
        formula=recipe.formula,
        spelling=recipe.spelling,
        loaded=recipe.loaded,
        reads=recipe.reads,
        offsets=claims.offsets,
        only_offsets=claims.only_offsets,
        noise=noise,
        noise_reads=noise_reads,
        noise_sides=noise_sides,
    )


def declared_labels(categorical: Sequence[str], sources: Sequence[Source]) -> frozenset[str]:
    """The columns that are labels by --categorical, or by their type in some source."""
    labels = [column_choice.require_any(name, sources, "--categorical") for name in categorical]
    for source in sources:
        labels += [source.header[position] for position in source.declared_labels]
    return frozenset(labels)


def _recipe(
    sources: Sequence[Source],
    models: ModelOptions,
    score: ScoreOptions,
    choice: InputChoice,
    notes: Notes,
) -> _Recipe:
    """Load the models or parse the formula, and find the columns that they name."""
    loaded = load_models(_model_specs(models, len(sources)), score, notes)
    reads = [
        match_columns(model, source, choice) for model, source in zip(loaded, sources, strict=False)
    ]
    if not models.formula:
        return _Recipe(loaded, reads, formula=None, spelling={})
    formula = Formula.parse(models.formula)
    names = [*formula.target_names, *formula.inputs]
    spelling = {name: column_choice.require(name, sources, "--formula") for name in names}
    return _Recipe(loaded, reads, formula, spelling)


def _model_specs(models: ModelOptions, snapshots: int) -> list[object]:
    """The spec of each snapshot's model, or none if the user gave no models."""
    if models.bg_model is not None:
        return [models.bg_model] + [models.fg_model] * (snapshots - 1)
    specs = list(models.model)
    if len(specs) == 1:
        return specs * snapshots
    if specs and len(specs) != snapshots:
        raise UnitdeltaError(
            f"There are {snapshots} snapshots but {len(specs)} models.",
            "Give --model once for all snapshots, or once for each, in order.",
        )
    return specs


def _named_columns(
    sources: Sequence[Source],
    columns: ColumnOptions,
    score: ScoreOptions,
    recipe: _Recipe,
    choice: InputChoice,
    reserved: Sequence[str],
) -> _Claims:
    """The roles that the options, the formula and the models give by name."""
    target = _named_target(columns.target, sources, recipe)
    inputs = _named_inputs(recipe, choice)
    offsets = Offsets(
        offset=_column_if_named(score.offset, sources, "--offset"),
        exposure=_column_if_named(score.exposure, sources, "--exposure"),
    )
    logged = None
    if score.logged:
        logged = column_choice.require_any(score.logged, sources, "--logged")
        if logged in inputs:
            raise UnitdeltaError(f"{logged} holds the logged scores, and so is no input.")
    return _Claims(inputs, target, offsets, logged, set_aside=[*choice.ignored, *reserved])


def _column_if_named(name: str | None, sources: Sequence[Source], flag: str) -> str | None:
    """The column that an option names, which every snapshot must have. None if it names none."""
    return column_choice.require(name, sources, flag) if name else None


def _named_target(given: str | None, sources: Sequence[Source], recipe: _Recipe) -> str | None:
    """The target that --target or the formula names. They have to agree."""
    target = _column_if_named(given, sources, "--target")
    formula_targets = recipe.formula_targets
    if not formula_targets:
        return target
    if target is not None and target not in formula_targets:
        raise UnitdeltaError("--target and --formula name different outputs.", "Drop --target.")
    return formula_targets[0]


def _named_inputs(recipe: _Recipe, choice: InputChoice) -> list[str]:
    """The inputs of the formula or the models, or for a plain fit those of --input."""
    inputs: list[str] = []
    if recipe.formula:
        inputs += [recipe.spelling[name] for name in recipe.formula.inputs]
    elif recipe.is_fitted:
        inputs += choice.given
    for model_columns in recipe.reads:
        if model_columns is not None:
            inputs += [name for name in model_columns if name]
    return inputs


def _ids(
    sources: Sequence[Source],
    columns: ColumnOptions,
    recipe: _Recipe,
    claims: _Claims,
    notes: Notes,
    *,
    paired: bool,
    one_file: bool,
) -> tuple[str, ...]:
    """The columns that identify a unit: those of --id, or a guess among the free ones.

    `paired` says that the snapshots hold the same units, and `one_file` that they are one file.
    """
    taken = claims.taken
    if recipe.is_fitted:  # a column that the fit would take as its target by default is no id
        usual_targets = [find(name, sources[0].header) for name in _USUAL_TARGET_NAMES]
        taken += [name for name in usual_targets if name]
    if not paired:  # the background's rows need no ids
        return choose_ids(columns.id, sources[1:], taken, notes)
    if one_file and not columns.id:
        return ids_of_single_file(sources[0], taken, notes)
    return choose_ids(columns.id, sources, taken, notes)


def _target_of_fit(sources: Sequence[Source], claims: _Claims, notes: Notes) -> str:
    """The target that was named, or else the default one. A fit cannot do without."""
    target = claims.target
    if target is None:
        target = column_choice.default_target(sources, claims.taken)
        notes.assume(f"target: {target}", f"--target {target}")
    if target in claims.inputs:
        raise UnitdeltaError(f"{target} is both the target and an input.", "Choose with --target.")
    return target


def _default_inputs(
    sources: Sequence[Source], recipe: _Recipe, claims: _Claims, notes: Notes
) -> list[str]:
    """All the free columns, if the fit or some model has not been told what to read."""
    if recipe.is_fitted:
        inputs_are_named = bool(claims.inputs) or recipe.formula is not None
    else:
        inputs_are_named = None not in recipe.reads
    if inputs_are_named:
        return []
    return column_choice.candidate_inputs(sources, claims.taken, notes)


def _read_as_numbers(
    background: Source, recipe: _Recipe, claims: _Claims, fit: str | None, target_class: str | None
) -> set[str]:
    """The columns that the run computes with.

    Where Stata gives such a column value labels, it is read by the numeric codes behind them. `fit`
    and `target_class` are the options of those names.
    """
    numbers = inputs_as_numbers(recipe.loaded, recipe.reads)
    numbers.update(claims.offsets.columns)
    if claims.logged:
        numbers.add(claims.logged)
    target = claims.target
    if target and is_numeric_target(target, background, recipe.loaded, fit, target_class):
        numbers.add(target)
    return numbers


def _trained_as_text(recipe: _Recipe) -> set[str]:
    """The columns that some model was given as text in training."""
    text_columns = set()
    for model, model_columns in zip(recipe.loaded, recipe.reads, strict=True):
        if model_columns:
            text_columns.update(model.columns_at(model_columns, model.estimator.text_inputs))
    return text_columns


def _request(
    columns: ColumnOptions,
    recipe: _Recipe,
    claims: _Claims,
    declared: frozenset[str],
    as_numbers: set[str],
    *,
    paired: bool,
) -> Request:
    """What to read from the snapshots, and with which types.

    `declared` are the columns that the user said are labels, and `as_numbers` those that are read
    by their codes if they have value labels. `paired` says that the snapshots hold the same units.
    """
    inputs = _distinct([*claims.inputs, *claims.default_inputs, *claims.offsets.columns])
    targets = _distinct([claims.target, *recipe.formula_targets])
    as_text = declared | _trained_as_text(recipe)
    # A model or function expects text as it was stored. An expression was trained on nothing.
    verbatim = any(not model.is_expression for model in recipe.loaded)
    return Request(
        ids=claims.ids,
        inputs=inputs,
        optional=frozenset(claims.default_inputs),
        targets=targets,
        by=(),
        categorical=columns.categorical,
        as_text=as_text,
        paired=paired,
        logged=claims.logged,
        verbatim=verbatim,
        as_numbers=as_numbers,
    )


def _distinct(names: Sequence[str | None]) -> tuple[str, ...]:
    """Each name once, in order, and without None."""
    return tuple(dict.fromkeys(name for name in names if name))
