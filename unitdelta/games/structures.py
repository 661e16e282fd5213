"""Read the models' structures, and check them against the models' own predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unitdelta.errors import describe
from unitdelta.games.base import Models, OwnedStructure
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import take
from unitdelta.solvers.heads import IDENTITY


def read_models(
    models: Models, players: Players, samples: Sequence[pd.DataFrame], notes: Notes
) -> tuple[Models, str]:
    """With their checked structures, or else as they were; and what was found."""
    try:
        read = models.read(players)
        for model, owned in zip(models.distinct, read.structures, strict=True):
            _verify(owned, model, samples, len(players))
    except Opaque as reason:
        return models, f"the model {reason}"
    except Exception as error:  # an unforeseen kind of model still has its own predict
        why = f"a model could not be read exactly ({describe(error)})"
        notes.warn(f"A{why[1:]}, so it is treated as a black box.")
        return models, why
    if read.heads:
        return read, "a link or calibrator follows the margins"
    return read, "no model has trees" if read.additive else "a tree ensemble is not additive"


def _verify(
    owned: OwnedStructure, model: GuardedModel, samples: Sequence[pd.DataFrame], players: int
) -> None:
    """The margins and the head together, against the model's own predictions."""
    summands, head = owned.structure.summands, owned.structure.head or IDENTITY
    precision = max(summand.precision or 0 for summand in summands)
    for sample in samples if precision else ():
        expected = model.score(sample)
        rows = ~np.isnan(expected)
        if not rows.any():
            continue
        margins = np.zeros((1 + max(summand.margin for summand in summands), rows.sum()))
        for summand, divider in zip(summands, owned.dividers, strict=True):
            features = model.attempt(summand.encode, take(sample, rows))
            margins[summand.margin] += divider.divide(features, features, 0, players).end
        _check_sources(owned, model, take(sample, rows))
        outputs, allowed = head(margins), precision * max(abs(expected[rows]).max(), 1e-2)
        if owned.structure.head:  # a steep head magnifies the margins' rounding
            nudges = np.eye(len(margins))[..., None] * precision * abs(margins).max()
            allowed += sum(abs(head(margins + own) - head(margins - own)) for own in nudges)
        gaps = abs(outputs - expected[rows])
        if not (gaps <= allowed).all():
            name = model.mechanism.name
            raise ValueError(f"the structure and predictions of {name} differ by {gaps.max():.3g}")


def _check_sources(owned: OwnedStructure, model: GuardedModel, rows: pd.DataFrame) -> None:
    """With every other input taken from another row, each feature has to follow its own."""
    rows, moved = rows[:200], set(model.mechanism.inputs[::2])
    others = take(rows, np.roll(np.arange(len(rows)), 1))
    mixed = pd.DataFrame(
        {name: (others if name in moved else rows)[name] for name in model.mechanism.inputs}
    )
    for summand in owned.structure.summands[:1]:
        plain, found = (model.attempt(summand.encode, own) for own in (rows, mixed))
        for columns, before, after in zip(summand.sources, plain, found, strict=True):
            expected = (
                before
                if columns.isdisjoint(moved)
                else np.roll(before, 1)
                if columns <= moved
                else after
            )
            if not np.allclose(
                after, expected, 1e-5, 1e-6 * np.nanmax(abs(before), initial=0), True
            ):
                raise ValueError(
                    f"a feature of {model.mechanism.name} depends on other inputs than it seems to"
                )
