"""Find the rules whose rows' leftovers changed most surely, with a beam search.

A round takes the best rules so far, and tries each with one more condition. One pass over the rows
serves a whole round: it sums each rule's rows by the levels of every input.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from unitdelta.arrays import BG, FG, Floats, Ints
from unitdelta.comparing.bins.leftovers import LeftoverRows, Leftovers
from unitdelta.comparing.hotspots.choices import Choice, InputChoices
from unitdelta.comparing.populations import Populations

MOST_CONDITIONS = 3

_BEAM_CELLS = 4e7  # rules in the beam × rows × inputs
_BEAM_WIDTHS = (6, 40)
_CHILDREN_PER_INPUT = 3
_FINALISTS = 5  # whose conditions are each chosen again, given their others
_PER_CONDITION = 0.9  # what is left of a score for each condition
_AGAINST_THE_WHOLE = 0.5  # likewise, for a group that moved the other way than the whole
_EMPTY = 1e-9  # a share of the weight that is only rounding

# The first axis of a sum: of the weight w, of w × leftover, and of w × leftover².
_WEIGHT, _LEFTOVER, _SQUARE = range(3)

Choices: TypeAlias = tuple[Choice, ...]  # a rule, in the inputs' order


class Candidate(NamedTuple):
    """A rule that the search has scored."""

    choices: Choices
    score: float
    rivals: float  # among how many rules it was, in effect, chosen


@dataclass(frozen=True)
class _Block:
    """Some rows of one snapshot, as the search sees them."""

    side: int
    codes: Ints  # (inputs, rows)
    terms: Floats  # (3, rows): what each row adds to a sum

    @classmethod
    def of(cls, inputs: Sequence[InputChoices], block: LeftoverRows) -> "_Block":
        frame = block.levels.rows.frame
        codes = np.array([choices.levelling.codes(frame) for choices in inputs])
        weights = block.matched_weights
        weighted = weights * block.leftovers
        return cls(block.side, codes, np.array([weights, weighted, weighted * block.leftovers]))

    def __len__(self) -> int:
        return self.terms.shape[1]

    def sums_by_level(self, rules: Sequence[Choices], level_counts: Sequence[int]) -> list[Floats]:
        """Per input, (rules, 3, levels): the sums over each rule's rows in each level."""
        sums: list[Floats] = [
            np.zeros((len(rules), len(self.terms), count)) for count in level_counts
        ]
        for number, rule in enumerate(rules):
            codes = self.codes
            terms = self.terms
            if rule:
                meets_all = np.logical_and.reduce([choice.holds(codes) for choice in rule])
                codes = codes.compress(meets_all, axis=1)
                terms = terms.compress(meets_all, axis=1)
            for of_input, levels, count in zip(sums, codes, level_counts, strict=True):
                levels = levels.astype(np.intp)
                of_input[number] = [np.bincount(levels, term, count) for term in terms]
        return sums


@dataclass
class Search:
    """One search. `draw_weight` is the weight of one independent draw."""

    inputs: Sequence[InputChoices]
    blocks: Populations[_Block]
    draw_weight: float
    direction: float  # in which the rate moved as a whole: -1, 0 or 1
    least_variance: float  # below which leftovers are only rounding
    _whole: Floats = field(init=False)  # (snapshots, 3)
    # By the sums of its rows, so that of several rules for the same rows only the best is kept.
    _found: dict[tuple[str, ...], Candidate] = field(default_factory=dict, init=False)
    _extended: set[Choices] = field(default_factory=set, init=False)

    @classmethod
    def over(
        cls,
        leftovers: Leftovers,
        inputs: Sequence[InputChoices],
        draw_weight: float,
        least_variance: float,
    ) -> "Search":
        blocks = leftovers.blocks.changed(partial(_Block.of, inputs))
        return cls(inputs, blocks, draw_weight, leftovers.direction, least_variance)

    def run(self, row_count: float) -> list[Candidate]:
        """All the rules that were scored, best first."""
        self._whole = np.array(self.blocks.gather(lambda block: block.terms.sum(axis=1)))
        width = int(np.clip(_BEAM_CELLS / row_count / len(self.inputs), *_BEAM_WIDTHS))
        self._extend([()])
        for conditions in range(1, MOST_CONDITIONS):
            beam = [rule.choices for rule in self._ranked() if len(rule.choices) == conditions]
            self._extend(beam[:width])

        # A condition that was chosen early may no longer be the best one beside the later ones.
        finalists = [rule.choices for rule in self._ranked()[:_FINALISTS]]
        self._extend([_without(choice, rule) for rule in finalists for choice in rule])
        return self._ranked()

    def _ranked(self) -> list[Candidate]:
        # Rounding keeps the last bits of a sum from deciding between rules that are as good.
        return sorted(self._found.values(), key=lambda rule: (-_rounded(rule.score), rule.choices))

    def _extend(self, rules: Sequence[Choices]) -> None:
        """Score each rule with every further condition, and keep the best few on each input."""
        rules = [rule for rule in dict.fromkeys(rules) if rule not in self._extended]
        if not rules:
            return
        self._extended.update(rules)
        level_counts = [len(choices.levelling) for choices in self.inputs]
        bg, fg = self.blocks.gather(lambda block: block.sums_by_level(rules, level_counts))
        for position in range(len(self.inputs)):
            for rule, *sums in zip(rules, bg[position], fg[position], strict=True):
                if all(choice.input != position for choice in rule):
                    self._keep_best(rule, position, np.array(sums))

    def _keep_best(self, rule: Choices, position: int, by_level: Floats) -> None:
        """Keep a rule's best conditions on one input. `by_level` is (snapshots, 3, levels)."""
        choices = self.inputs[position]
        running = np.cumsum(np.insert(by_level, 0, 0.0, axis=-1), axis=-1)
        sums = running[..., choices.lasts + 1] - running[..., choices.firsts]
        rivals = choices.rivals * len(self.inputs)
        lengths = choices.lengths
        for choice in rule:
            earlier = self.inputs[choice.input]
            rivals = rivals * earlier.rivals[earlier.position_of(choice)] * len(self.inputs)
            lengths = lengths + earlier.lengths[earlier.position_of(choice)]
        rivals /= math.factorial(len(rule) + 1)  # the conditions' order makes no other rule
        # The best of so many rules gains about this much from chance alone.
        scores = self._squared_z_scores(sums) * _PER_CONDITION**lengths - 2 * np.log(rivals)
        is_narrower = sums[:, _WEIGHT].sum(axis=0) < (1 - _EMPTY) * by_level[:, _WEIGHT].sum()
        scores = np.where(is_narrower & np.isfinite(scores), _rounded(scores), -np.inf)

        for _ in range(_CHILDREN_PER_INPUT):
            best = int(scores.argmax())
            if scores[best] == -np.inf:
                return
            choice = Choice(position, int(choices.firsts[best]), int(choices.lasts[best]))
            child = Candidate(tuple(sorted([*rule, choice])), scores[best], rivals[best])
            telling_sums = sums[:, [_WEIGHT, _SQUARE], best]
            fingerprint = tuple(f"{number:.8g}" for number in telling_sums.ravel())
            if fingerprint not in self._found or child.score > self._found[fingerprint].score:
                self._found[fingerprint] = child
            overlaps = (choices.firsts <= choice.last) & (choices.lasts >= choice.first)
            scores[overlaps] = -np.inf

    def _squared_z_scores(self, group: Floats) -> Floats:
        """Per group, the square of: its change less the rest's, over the standard error of that.

        `group` is (snapshots, 3, groups). A group that lacks rows in either snapshot gets NaN.
        """
        whole = self._whole[..., np.newaxis]
        rest = whole - group
        overall_variance = whole[:, _SQUARE].sum() / whole[:, _WEIGHT].sum()
        least_variance = max(overall_variance, self.least_variance)
        changes = []
        error_square = np.zeros(group.shape[-1])
        for sums in (group, rest):
            weights = sums[:, _WEIGHT]
            weights = np.where(weights > _EMPTY * whole[:, _WEIGHT], weights, np.nan)
            means = sums[:, _LEFTOVER] / weights
            changes.append(means[FG] - means[BG])
            in_both = sums.sum(axis=0) / weights.sum(axis=0)
            variance = in_both[_SQUARE] - in_both[_LEFTOVER] ** 2
            error_square += np.maximum(variance, least_variance) * (1 / weights).sum(axis=0)
        difference = changes[0] - changes[1]
        squares = difference**2 / (error_square * self.draw_weight)
        return np.where(difference * self.direction < 0, _AGAINST_THE_WHOLE * squares, squares)


def _without(choice: Choice, rule: Choices) -> Choices:
    return tuple(other for other in rule if other != choice)


def _rounded(scores: Floats | float) -> Floats:
    """Scores to about seven digits."""
    return np.asarray(scores, dtype=np.float32).astype(np.float64)
