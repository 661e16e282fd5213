"""Whether the new model differs from the old by more than retraining either recipe would."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.findings.decisions.finding import Decisions
from unitdelta.findings.noise_crossings import NoiseCrossings
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.summary import Summary
from unitdelta.sections.blocks import Block, Fact, Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import percent

_CLEARLY_MORE = 2  # times the noise
_LESS_STABLE = 1.5  # times the old recipe's noise
_OPTIONS = {"old": "--noise-model", "new": "--fg-noise-model"}


class _Recipe(NamedTuple):
    """What training one of the two models again does."""

    name: str  # old or new
    size: float  # how far it moves a unit's score
    flips: float  # the share of the decisions that it flips; NaN without a cut-off


@dataclass(frozen=True)
class Retraining(Finding):
    """A view of the summary's noise, and of `NoiseCrossings`."""

    key = TOP_LEVEL
    commands = ("review",)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Block]:
        """The change of model beside each recipe's noise. A report says what is not known."""
        recipes = _recipes(run)
        size = run.get(Summary)["mechanism"].mean_abs
        if not size:
            return
        if recipes and room.brief:
            yield Section(text=_verdict(size, recipes), topic=Topic.RETRAINING)
        elif recipes:
            yield Section(
                text=_verdict(size, recipes),
                table=_table(run, size, recipes),
                notes=_unmeasured(recipes),
                topic=Topic.RETRAINING,
            )
        elif not room.brief:
            yield Fact("Not checked", "How much of this retraining alone would do: --noise-model.")


def _recipes(run: FinishedRun) -> list[_Recipe]:
    """The recipes that have noise models."""
    mechanism = run.get(Summary)["mechanism"]
    crossings = run.find(NoiseCrossings) or NoiseCrossings(math.nan, math.nan)
    recipes = []
    if mechanism.noise is not None:
        recipes.append(_Recipe("old", mechanism.noise, crossings.bg))
    if mechanism.noise_fg is not None:
        recipes.append(_Recipe("new", mechanism.noise_fg, crossings.fg))
    return recipes


def _verdict(size: float, recipes: Sequence[_Recipe]) -> str:
    """Whether the change, of this mean `size`, stands clear of the noisier recipe."""
    idle = [recipe for recipe in recipes if not recipe.size]
    noisy = [recipe for recipe in recipes if recipe.size]
    sentences = []
    if noisy:
        stands_clear = all(size > _CLEARLY_MORE * recipe.size for recipe in noisy)
        opening = "More than retraining" if stands_clear else "Not clearly more than retraining"
        first, *others = noisy
        text = f"{size / first.size:.1f} times as far as retraining the {first.name} recipe does"
        for other in others:
            text += f", and {size / other.size:.1f} times as far as for the {other.name} one"
        sentences.append(f"{opening}: the scores move {text}.")
    if len(noisy) > 1:
        old, new = noisy
        ratio = new.size / old.size
        if ratio > _LESS_STABLE:
            sentences.append(f"The new recipe is less stable, with {ratio:.1f} times the noise.")
    for recipe in idle:
        sentences.append(
            f"{_OPTIONS[recipe.name]} gives the {recipe.name} model's own outputs, "
            "so it measures nothing."
        )
    return " ".join(sentences)


def _table(run: FinishedRun, size: float, recipes: Sequence[_Recipe]) -> Table:
    """A row for the change of model, and one for retraining each recipe."""
    decisions = run.find(Decisions)
    flips = "" if decisions is None else percent(decisions.flipped_share)
    rows = [Row(["old model to new model", run.unit_numbers.size(size), flips])]
    for recipe in recipes:
        flips = "" if math.isnan(recipe.flips) else percent(recipe.flips)
        rows.append(
            Row([f"{recipe.name} recipe, trained again", run.unit_numbers.size(recipe.size), flips])
        )
    columns = [Column("Change", is_text=True), Column("moves a score by"), Column("flips")]
    return Table(columns, rows).without_empty_columns()


def _unmeasured(recipes: Sequence[_Recipe]) -> list[str]:
    """A note on the recipe that has no noise models, if one has none."""
    measured = [recipe.name for recipe in recipes]
    return [
        f"The {name} recipe may be less stable. {option} measures that."
        for name, option in _OPTIONS.items()
        if name not in measured
    ]
