"""All that it takes to attribute one step's units, on a thread, a process or a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import BG, FG, Floats, Objects
from unitdelta.errors import UnitdeltaError
from unitdelta.findings.reference_used import Reference
from unitdelta.findings.shared.chunk import Chunk, Retrained
from unitdelta.findings.shared.schema import Schema
from unitdelta.games.base import Game
from unitdelta.games.routes.base import Route
from unitdelta.games.routes.trial import Trial
from unitdelta.mechanisms.guard import unobstructed, unsteady_error
from unitdelta.mechanisms.target import Target
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.solvers.game import MECHANISM, Solution
from unitdelta.solvers.margin_gap import MarginGap

if TYPE_CHECKING:
    from unitdelta.games.detail import Detail

_ARITHMETIC = 1e-9  # how closely the contributions must add up
_REPEATABLE = 1e-4  # how closely a model must repeat itself; float32 output varies with the batch


class Attribution(NamedTuple):
    """What a plan makes of some units' solution."""

    causes: dict[str, Floats]  # every row of the summary
    responses: Sequence[tuple[pd.DataFrame, Floats, Floats]]  # see Chunk.responses
    margin_gap: Callable[[], MarginGap] | None = None  # see Chunk.margin_gap


class NoisePlan(NamedTuple):
    """The plan that leads from one side's model to a noise model, which repeats it."""

    side: int
    plan: "Plan"


@dataclass(frozen=True)
class Plan:
    """A game, the route that solves it, and the observed output."""

    step: Step
    game: Game
    route: Route
    target: Target | None = None  # what `unexplained` is measured against
    outcome: Target | None = None  # what the models and their decisions are judged by
    detail: "Detail | None" = None
    noise: Sequence[NoisePlan] = ()
    lists_inputs: bool = True  # among the causes; `review` leaves them out, since none can change
    # Units that have no past are compared with a reference, and with the background's mean target.
    reference: Reference | None = None
    population_target: float = np.nan

    def calibrated(self, data: Partitions, sample: Pair, seed: int, notes: Notes) -> "Plan":
        """The plan, once its routes have had the chance to try themselves on some units."""
        route = self.route.calibrated(Trial(self.game, data, self.step, sample, seed, notes))
        noise = [
            NoisePlan(side, plan.calibrated(data, sample, seed, notes)) for side, plan in self.noise
        ]
        return replace(self, route=route, noise=noise)

    def chunks(self, pair: Pair, schema: Schema) -> Iterator[Chunk]:
        """The chunks of units that have a row in both snapshots, a chunk for each status."""
        if schema.figure.amount is None:
            yield from self._solved(pair, schema)
            return
        in_bg, in_fg = schema.figure.has_weight(pair)
        in_both = in_bg & in_fg
        yield from self._solved(pair.take(in_both), schema)
        yield from self._unattributed_by_weight(pair.take(~in_both), schema)

    def unpaired_chunks(self, status: str, pair: Pair, schema: Schema) -> Iterator[Chunk]:
        """The chunks of units that have a row in one snapshot only: that "left" or "entered"."""
        if schema.figure.amount is None or not len(pair):
            yield self.unattributed(status, pair, schema)
        else:
            yield from self._unattributed_by_weight(pair, schema)

    def _unattributed_by_weight(self, pair: Pair, schema: Schema) -> Iterator[Chunk]:
        """Under --amount, sort units by the one snapshot, if any, in which they have a weight.

        A unit counts as absent where it has none, although its amount there is kept.
        """
        in_bg, in_fg = schema.figure.has_weight(pair)
        units_by_status = {"left": in_bg, "entered": in_fg, "unpriced": ~(in_bg | in_fg)}
        for status, units in units_by_status.items():
            if units.any():
                yield self.unattributed(status, pair.take(units), schema)

    def _solved(self, pair: Pair, schema: Schema) -> Iterator[Chunk]:
        """Solve these units. Yield a chunk of the attributed ones, and then one of the skipped.

        A chunk that would be empty is left out.
        """
        obstacles = self.game.obstacles(pair)
        playable = unobstructed(obstacles, len(pair))
        # Only solving shows that a model is undefined on a mix of a unit's two rows. Such units
        # are then dropped, and the rest solved again.
        while playable.any():
            playing = pair if playable.all() else pair.take(playable)
            solution = self.solve(playing)
            defined = np.isfinite(
                solution.contributions.sum(axis=0) + solution.start + solution.end
            )
            if defined.all():
                self._check(playing, solution)
                yield self._attributed(playing, solution, schema)
                break
            playable[playable] = defined  # of those that played, only the defined ones stay

        if not playable.all():
            reasons = np.full(len(pair), "the output is not a finite number", dtype=object)
            for reason, units in reversed(obstacles):  # so that a unit's first obstacle stands
                reasons[units] = reason
            yield self.unattributed("skipped", pair.take(~playable), schema, reasons[~playable])

    def solve(self, pair: Pair) -> Solution:
        return self.route.solve(self.game, pair)

    def unattributed(
        self, status: str, pair: Pair, schema: Schema, skip_reasons: Objects | None = None
    ) -> Chunk:
        """A chunk of units that have no contributions, with what outputs they have."""
        # In `explain` a row has no past: there is no background row of its own to score.
        in_bg = status in ("left", "skipped") and self.game.has_past
        in_fg = status in ("entered", "skipped")
        output_bg = self.game.output(BG, pair.bg) if in_bg else _unknown(pair)
        output_fg = self.game.output(FG, pair.fg) if in_fg else _unknown(pair)
        return Chunk(
            schema=schema,
            status=status,
            rows=pair,
            weights=schema.figure.weights(pair),
            outputs=(output_bg, output_fg),
            observed=self._observed(pair, in_bg=in_bg, in_fg=in_fg),
            skip_reasons=skip_reasons,
            outcomes_in=self.outcome.outcomes if self.outcome else None,
        )

    def attribution(
        self, pair: Pair, solution: Solution, observed: tuple[Floats, Floats] | None
    ) -> Attribution:
        """The players' contributions by name, with their sums and the mechanism's parts."""
        # Adding 0 turns a negative zero into the plain 0 that an idle cause is promised.
        contributions = np.add(solution.contributions, 0.0, out=solution.contributions)
        causes: dict[str, Floats] = {"delta": solution.end - solution.start}
        if self.game.models is not None:  # so the players are the mechanism and then the inputs
            causes["inputs"] = contributions[MECHANISM + 1 :].sum(axis=0)
        for player, values in zip(self.game.players.causes, contributions, strict=True):
            causes[player.name] = values
        if observed is not None:
            causes["unexplained"] = observed[FG] - observed[BG] - causes["delta"]
        if self.detail is None:
            return Attribution(causes, responses=())
        split = self.detail.split(pair, causes["mechanism"])
        return Attribution(causes | split.parts, split.curve_points, split.margin_gap)

    def _attributed(self, pair: Pair, solution: Solution, schema: Schema) -> Chunk:
        """A chunk of solved units, with their causes under the noise models too."""
        observed = self._observed(pair, in_bg=True, in_fg=True)
        attribution = self.attribution(pair, solution, observed)
        noise = [plan._retrained(side, pair) for side, plan in self.noise]
        outputs = (solution.start, solution.end)
        chunk = Chunk(schema, "attributed", pair, schema.figure.weights(pair), outputs, observed)
        return replace(
            chunk,
            causes=attribution.causes,
            errors=solution.errors,
            sampled=solution.sampled_units,
            noise=noise,
            responses=attribution.responses,
            margin_gap=attribution.margin_gap,
            bins=self.detail.bins if self.detail else {},
            outcomes_in=self.outcome.outcomes if self.outcome else None,
            predict=getattr(self.game, "predict", None),
        )

    def _retrained(self, side: int, pair: Pair) -> Retrained:
        """What this plan, which is one of a noise model, makes of some units."""
        causes = self.attribution(pair, self.solve(pair), None).causes
        if not np.isfinite(causes["mechanism"]).all():
            option = "--noise-model" if side == BG else "--fg-noise-model"
            raise UnitdeltaError(f"A {option} is undefined on units that the others score.")
        return Retrained(side, causes, getattr(self.game, "predict", None))

    def _observed(self, pair: Pair, in_bg: bool, in_fg: bool) -> tuple[Floats, Floats] | None:
        """The units' targets in the background and the foreground. None if the run has no target.

        They are NaN for a snapshot that the units are not in.
        """
        if self.target is None:
            return None
        fg = self.target.values(pair.fg) if in_fg else _unknown(pair)
        if not self.game.has_past:
            # In `explain` a row has no past, so the background's mean target stands in for it.
            return np.full(len(pair), self.population_target), fg
        bg = self.target.values(pair.bg) if in_bg else _unknown(pair)
        return bg, fg

    def _check(self, pair: Pair, solution: Solution) -> None:
        """Check that the contributions add up to delta, and that delta is the models' own."""
        _check_completeness(solution)
        if not self.route.calls_models:
            return  # it read the models' structures, which were checked against them beforehand
        largest = max(abs(solution.start).max(), abs(solution.end).max())
        tolerance = _REPEATABLE * max(largest, abs(solution.contributions).max())
        if (abs(self.game.output(FG, pair.fg) - solution.end) > tolerance).any():
            raise unsteady_error("for the foreground")
        if not self.game.has_past:
            return  # in `explain` the start is a mean over the reference, not one row's output
        if (abs(self.game.output(BG, pair.bg) - solution.start) > tolerance).any():
            raise unsteady_error("for the background")


def _unknown(pair: Pair) -> Floats:
    return np.full(len(pair), np.nan)


def _check_completeness(solution: Solution) -> None:
    """Raise unless each unit's contributions add up to the difference of its two ends."""
    output_sizes = abs(solution.start) + abs(solution.end)
    if output_sizes.max() > limits.LARGEST:
        raise UnitdeltaError(
            f"An output is {output_sizes.max():.0e}, and sums of such numbers would overflow.",
            "Rescale it, or use --scale margin or its logarithm.",
        )
    gaps = abs(solution.end - solution.start - solution.contributions.sum(axis=0))
    suspects = np.flatnonzero(gaps > _ARITHMETIC * output_sizes)
    # Contributions that cancel may be far larger than the outputs, and so may their rounding.
    contribution_sizes = abs(solution.contributions[:, suspects]).sum(axis=0)
    sizes = output_sizes[suspects] + contribution_sizes + output_sizes.mean()
    if (gaps[suspects] > _ARITHMETIC * sizes).any():
        raise AssertionError(f"the contributions miss delta by up to {gaps.max()}")
