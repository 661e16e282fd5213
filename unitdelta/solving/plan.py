"""All that it takes to attribute one step's units, on a thread, a process or a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unitdelta import limits
from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import BG, FG, Game
from unitdelta.games.route import SolverChoice
from unitdelta.mechanisms.guard import unobstructed, unsteady
from unitdelta.mechanisms.target import Target
from unitdelta.results.chunk import Chunk
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Step
from unitdelta.solvers.game import Solution

_ARITHMETIC = 1e-9  # how closely the contributions must add up
_REPEATABLE = 1e-4  # how closely a model must repeat itself; float32 output varies with the batch


@dataclass(frozen=True)
class Plan:
    """A game, its solver and the observed output."""

    step: Step
    game: Game
    route: SolverChoice
    target: Target | None = None
    population_target: float = np.nan  # observed_bg, for units that have no past
    record: Mapping[str, Any] = field(default_factory=dict)  # what run.json says about it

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
                observed = self._observed(playing)
                causes = self.causes(playing, solution, observed)
                ends, errors = (solution.start, solution.end), solution.errors
                yield Chunk("attributed", playing, ends, observed, causes, errors, solution.sampled)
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
        return Chunk(status, pair, (bg, fg), self._observed(pair, present), reasons=reasons)

    def causes(
        self, pair: Pair, solution: Solution, observed: tuple[Floats, Floats] | None
    ) -> dict[str, Floats]:
        # Adding 0 turns a negative zero into the plain 0 that Dummy promises.
        contributions = np.add(solution.contributions, 0.0, out=solution.contributions)
        causes = {"inputs": contributions[1:].sum(axis=0), "delta": solution.end - solution.start}
        causes |= zip(
            (cause.name for cause in self.game.players.causes), contributions, strict=True
        )
        if observed is not None:
            causes["unexplained"] = observed[FG] - observed[BG] - causes["delta"]
        return causes

    def _observed(
        self, pair: Pair, present: Sequence[bool] = (True, True)
    ) -> tuple[Floats, Floats] | None:
        if self.target is None:
            return None
        nothing = np.full(len(pair), np.nan)
        if not self.game.has_past:
            return np.full(len(pair), self.population_target), self.target.values(pair.fg)
        values: Callable[[Any], Floats] = self.target.values
        return values(pair.bg) if present[BG] else nothing, values(pair.fg) if present[
            FG
        ] else nothing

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
        if self.route.black_box is not None:
            allowed = _REPEATABLE * max(abs(start).max(), abs(end).max(), abs(contributions).max())
            sides = [(FG, pair.fg, end), (BG, pair.bg, start)]
            for side, frame, claimed in sides[: 1 + self.game.has_past]:
                if (abs(self.game.output(side, frame) - claimed) > allowed).any():
                    raise unsteady(f"for the {('background', 'foreground')[side]}")
