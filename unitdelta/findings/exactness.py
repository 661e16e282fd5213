"""Which route solved a run, and whether its numbers are exact or sampled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from unitdelta.errors import counted
from unitdelta.findings.base import TOP_LEVEL, Finding, Meter
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.records import unrecorded
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room
from unitdelta.sections.text import safe

# How each of our solvers works, from the plainest to the most general.
_SOLVERS = {
    "additive": "in closed form",
    "tree": "by walking the trees",
    "exact": "over every combination of causes",
}
_IN_PLAINER_WORDS = {
    "a link or calibrator follows the margins": (
        "a model turns its raw score into a probability or another scale"
    )
}


@dataclass(frozen=True)
class Sampling:
    """How many units were sampled, and how precise that left the contributions."""

    units: int
    relative_error: float  # all standard errors, over the size of all contributions


@dataclass(frozen=True)
class SamplingTally:
    """The sums behind `Sampling`, over sampled and exact units alike."""

    sampled_units: int = 0
    errors: float = 0.0  # the sum of all standard errors
    size: float = 0.0  # the sum of all contributions, without their signs

    def sampling(self) -> Sampling | None:
        if not self.sampled_units:
            return None
        return Sampling(self.sampled_units, self.errors / (self.size or 1))


@dataclass(frozen=True)
class DetailRoute:
    """How --detail split the mechanism."""

    exact: bool
    origin: str
    scale: str  # of mechanism.csv
    why: str | None  # it is not exact
    rows: int | None = None  # of the reference, if that was sampled
    by_outputs: bool | None = None  # the models were compared as black boxes


@dataclass(frozen=True)
class Exactness(Finding):
    """The route that was taken, with the reason for it."""

    method: str
    solver: str  # the route's name, or `sampled` if any unit was
    why: str
    exact: bool  # neither units nor reference rows were sampled
    sampling: Sampling | None
    detail: DetailRoute | None = None
    tally: SamplingTally = unrecorded(SamplingTally())

    key = TOP_LEVEL

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "SamplingMeter":
        return SamplingMeter(schema.causes.players if schema.can_sample else ())

    @classmethod
    def over_steps(cls, steps: Sequence["Exactness"]) -> "Exactness":
        """The least exact route that any step took, with the sampling of all steps together."""
        tally = SamplingTally(
            sampled_units=sum(step.tally.sampled_units for step in steps),
            errors=sum(step.tally.errors for step in steps),
            size=sum(step.tally.size for step in steps),
        )
        hardest = max(steps, key=Exactness.generality)
        return replace(hardest, sampling=tally.sampling(), detail=None)

    def generality(self) -> int:
        """Rank the route by how general it is: 0 for the closed form, and highest for sampling.

        A solver that is none of the built-in ones ranks just below sampling.
        """
        if self.sampling:
            return len(_SOLVERS) + 1
        if self.solver in _SOLVERS:
            return list(_SOLVERS).index(self.solver)
        return len(_SOLVERS)

    def show(self, run: FinishedRun, room: Room) -> Iterator[Fact]:
        """One line that says how the numbers were computed, and how far they can be trusted."""
        if run.is_review:  # only the model changes, so only its parts take any solving
            yield Fact(
                "Result", " ".join(_caveats_of_the_parts(run)) or "The scores' parts are exact."
            )
            return
        sentences = [self._how_sampled(run) if self.sampling else self._how_exact(room)]
        sentences += _caveats_of_the_parts(run)
        if run.options.method.order:
            sentences.append(f"Switched first: {', '.join(run.options.method.order)}.")
        intervals = run.options.intervals
        if intervals.bootstrap:
            level = f"{intervals.confidence * 100:g}%"
            sentences.append(f"The {level} intervals come from {intervals.bootstrap:,} refits.")
        yield Fact("Result", safe(" ".join(sentences)))

    @property
    def _is_linear_graph(self) -> bool:
        """Whether a causal graph was solved in closed form.

        Released records call that solver `exact` too, and only its reason tells the two apart.
        """
        return self.why.endswith("sum over paths")

    @property
    def _reason(self) -> str:
        return _IN_PLAINER_WORDS.get(self.why, self.why)

    def _how_sampled(self, run: FinishedRun) -> str:
        """How many units were sampled, in which steps, why, and with what error."""
        assert self.sampling is not None
        sampled_steps = sum(step.get(Exactness).sampling is not None for step in run.steps)
        where = ""
        if not sampled_steps:  # so it was a series' extra step from first to last
            where = " from first to last only"
        elif len(run.steps) > 1:
            where = f" in {sampled_steps} of {len(run.steps)} steps"
        return (
            f"Sampled for {counted(self.sampling.units, 'unit')}{where}, because {self._reason}. "
            f"Over all units, standard errors are {self.sampling.relative_error:.2%} of the "
            "contributions' size; a larger --budget lowers them."
        )

    def _how_exact(self, room: Room) -> str:
        """Which route gave the exact numbers and, if it is the slow one, why it was taken."""
        solver = "additive" if self._is_linear_graph else self.solver
        how = _SOLVERS.get(solver, f"by the {solver} solver")
        # No unit was sampled, so all that can be inexact is a sampled reference in `explain`.
        text = f"Exact, {how}." if self.exact else f"Exact for that reference, {how}."
        tried_every_combination = solver == "exact"
        if tried_every_combination and not room.brief:
            text += f" That route was taken because {self._reason}."
        return text


def _caveats_of_the_parts(run: FinishedRun) -> list[str]:
    """What a reader should know about how --detail split the mechanism."""
    routes = [step.get(Exactness).detail for step in run.steps]
    details = [route for route in routes if route is not None]
    caveats = []
    sampled = next((detail for detail in details if not detail.exact), None)
    if sampled is not None:
        caveats.append(
            f"The mechanism's parts are sampled, against {sampled.rows:,} reference rows, "
            f"because {sampled.why}."
        )
    if any(detail.by_outputs for detail in details):
        caveats.append(
            "The mechanism is split on the output's scale, where an input that both models "
            "treat alike can still get a part."
        )
    return caveats


@dataclass(frozen=True)
class SamplingMeter(Meter[SamplingTally]):
    """Adds what the sampling cost to the route that the plan chose."""

    players: Sequence[str]  # none if no route can sample

    def measure(self, chunk: Chunk) -> SamplingTally:
        """The chunk's sampled units, their standard errors, and the size of all contributions."""
        errors = 0.0 if chunk.errors is None else chunk.errors.sum()
        size = sum(abs(chunk.causes[name]).sum() for name in self.players)
        return SamplingTally(chunk.sampled, errors, size)

    def finish(self, tally: SamplingTally, results: StepResults) -> Exactness:
        """The planned route, marked as sampled if any unit was."""
        planned = replace(results.get(Exactness), tally=tally)
        if not tally.sampled_units:
            return planned
        return replace(planned, solver="sampled", exact=False, sampling=tally.sampling())
