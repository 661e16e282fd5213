"""All that it takes to attribute one step's units, on a thread, a process or a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from unitdelta import limits
from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import BG, FG, Game
from unitdelta.games.routes.base import Route
from unitdelta.games.routes.trial import Trial
from unitdelta.mechanisms.guard import unobstructed, unsteady
from unitdelta.mechanisms.target import Target
from unitdelta.notes import Notes
from unitdelta.results.chunk import Chunk
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.snapshots.weights import weights_of
from unitdelta.solvers.game import Solution

if TYPE_CHECKING:
    from unitdelta.games.detail import Detail

_ARITHMETIC = 1e-9  # how closely the contributions must add up
_REPEATABLE = 1e-4  # how closely a model must repeat itself; float32 output varies with the batch


@dataclass(frozen=True)
class Plan:
    """A game, its solver and the observed output."""

    step: Step
    game: Game
    route: Route
    target: Target | None = None
    population_target: float = np.nan  # observed_bg, for units that have no past
    record: Mapping[str, Any] = field(default_factory=dict)  # what run.json says about it
    detail: "Detail | None" = None
    noise: Sequence["Plan"] = ()  # with each --noise-model in the foreground's place
    weight: str | None = None

    def chunks(self, pair: Pair) -> Iterator[Chunk]:
        """Those of the units that can be attributed, and then the others."""
        obstacles = self.game.obstacles(pair)
        playable = unobstructed(obstacles, len(pair))
        while playable.any():
            playing = pair if playable.all() else pair.take(playable)
            solution = self.route.solve(self.game, playing)
            defined = np.isfinite(
                solution.contributions.sum(axis=0) + solution.start + solution.end
            )
            if defined.all():
                self._check(playing, solution)
                yield self._attributed(playing, solution)
                break
            playable[playable] = defined
        if not playable.all():
            reasons = np.full(len(pair), "the output is not a finite number", dtype=object)
            for reason, rows in reversed(obstacles):
                reasons[rows] = reason
            yield self.unattributed("skipped", pair.take(~playable), reasons[~playable])

    def unattributed(self, status: str, pair: Pair, reasons: Any = None) -> Chunk:
        present = status != "entered" and self.game.has_past, status != "left"
        bg, fg = (
            self.game.output(side, frame) if present[side] else np.full(len(pair), np.nan)
            for side, frame in enumerate((pair.bg, pair.fg))
        )
        return Chunk(
            status,
            pair,
            (bg, fg),
            self._observed(pair, present),
            self._weights(pair),
            reasons=reasons,
        )

    def calibrated(self, data: Partitions, sample: Pair, seed: int, notes: Notes) -> "Plan":
        route = self.route.calibrated(Trial(self.game, data, self.step, sample, seed, notes))
        noise = [own.calibrated(data, sample, seed, notes) for own in self.noise]
        return replace(self, route=route, noise=noise)

    def causes(
        self, pair: Pair, solution: Solution, observed: tuple[Floats, Floats] | None
    ) -> tuple[dict[str, Floats], list[Any]]:
        """Every row of the summary, and the models' responses."""
        # Adding 0 turns a negative zero into the plain 0 that Dummy promises.
        contributions = np.add(solution.contributions, 0.0, out=solution.contributions)
        causes = {"inputs": contributions[1:].sum(axis=0), "delta": solution.end - solution.start}
        causes |= zip(
            (cause.name for cause in self.game.players.causes), contributions, strict=True
        )
        if observed is not None:
            causes["unexplained"] = observed[FG] - observed[BG] - causes["delta"]
        parts, responses = self.detail.split(pair, causes["mechanism"]) if self.detail else ({}, [])
        return causes | parts, responses

    def _attributed(self, pair: Pair, solution: Solution) -> Chunk:
        observed = self._observed(pair)
        causes, responses = self.causes(pair, solution, observed)
        noise = [own.causes(pair, own.route.solve(own.game, pair), None)[0] for own in self.noise]
        if not all(np.isfinite(own["mechanism"]).all() for own in noise):
            raise UnitdeltaError("A --noise-model is undefined on units that the others score.")
        return Chunk(
            "attributed",
            pair,
            (solution.start, solution.end),
            observed,
            self._weights(pair),
            causes,
            solution.errors,
            solution.sampled,
            noise=noise,
            responses=responses,
            bins=self.detail.bins if self.detail else {},
            corners=getattr(self.game, "corners", None),
        )

    def _weights(self, pair: Pair) -> Floats | None:
        if self.weight is None:
            return None
        frames = (pair.bg, pair.fg)[int(not self.game.has_past) :]
        return np.array([weights_of(frame, self.weight) for frame in frames])

    def _observed(
        self, pair: Pair, present: Sequence[bool] = (True, True)
    ) -> tuple[Floats, Floats] | None:
        if self.target is None:
            return None
        nothing = np.full(len(pair), np.nan)
        if not self.game.has_past:
            return np.full(len(pair), self.population_target), self.target.values(pair.fg)
        bg = self.target.values(pair.bg) if present[BG] else nothing
        return bg, self.target.values(pair.fg) if present[FG] else nothing

    def _check(self, pair: Pair, solution: Solution) -> None:
        """Completeness, against the solver's own ends and then against the models' outputs."""
        start, end, contributions = solution.start, solution.end, solution.contributions
        size = abs(start) + abs(end)
        if size.max() > limits.LARGEST:
            raise UnitdeltaError(
                f"An output is {size.max():.0e}, and sums of such numbers would overflow.",
                "Rescale it, or use --scale margin or its logarithm.",
            )
        gap = abs(end - start - contributions.sum(axis=0))
        suspects = np.flatnonzero(gap > _ARITHMETIC * size)
        size = size[suspects] + abs(contributions[:, suspects]).sum(axis=0) + size.mean()
        if (gap[suspects] > _ARITHMETIC * size).any():
            raise AssertionError(f"the contributions miss delta by up to {gap.max()}")
        if self.route.calls_models:
            allowed = _REPEATABLE * max(abs(start).max(), abs(end).max(), abs(contributions).max())
            sides = [(FG, pair.fg, end), (BG, pair.bg, start)]
            for side, frame, claimed in sides[: 1 + self.game.has_past]:
                if (abs(self.game.output(side, frame) - claimed) > allowed).any():
                    raise unsteady(f"for the {('background', 'foreground')[side]}")
