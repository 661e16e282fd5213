"""Which models a run compared, and what the mechanism therefore stands for."""

from collections.abc import Iterator
from dataclasses import dataclass

from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.findings.fits import Fits
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.summary import CauseTotals
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room
from unitdelta.sections.text import clipped


@dataclass(frozen=True)
class ComparedModels(Finding):
    """The name of each snapshot's model. A causal graph has models per node, and none here."""

    models: tuple[str, ...]

    key = TOP_LEVEL

    def show(self, run: FinishedRun, room: Room) -> Iterator[Fact]:
        if run.is_review:
            old, new = (clipped(name, 60) for name in self.models)
            yield Fact("Models", f"Old: {old}. New: {new}.")
        elif not run.has_one_model:
            yield Fact("Mechanism", self._what_the_mechanism_is(run, room))

    def _what_the_mechanism_is(self, run: FinishedRun, room: Room) -> str:
        """What the mechanism stands for in this run, with a pointer to --detail if it leads."""
        totals = CauseTotals.of(run)
        if not totals.sizes["mechanism"]:
            return "Contributes nothing: the same model, or the same outputs."
        models_were_loaded = run.find(Fits) is None
        if models_were_loaded:
            names = " to ".join(clipped(name, 60) for name in self.models)
            text = f"From {names}." if room.brief else f"The change of model: {names}."
        elif room.brief:
            text = "The change of fit, omitted inputs included."
        else:
            text = "The change in the fitted model. "
            text += "It includes misfit, and inputs that the files lack."
        is_largest = totals.by_size(run.causes.players)[0] == "mechanism"
        could_be_split = not run.causes.parts and run.options.method.method != "coarse"
        if is_largest and could_be_split:
            text += " --detail splits it."
        return text
