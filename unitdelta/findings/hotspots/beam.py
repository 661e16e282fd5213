"""Find the rule with the highest score, by a beam search that adds a condition at a time.

A greedy tree would miss a small group that has no main effect.
"""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from unitdelta.findings.hotspots.binned_columns import BinnedColumns
from unitdelta.findings.hotspots.candidates import Candidate, Signs, best_candidates, charge_for
from unitdelta.findings.hotspots.halves import Half
from unitdelta.snapshots.conditions import Rule

_MOST_CONDITIONS = 3
_BEAM_WIDTH = 14  # rules that are kept for the next condition
_BEAM_UNITS = 30_000  # the beam sees only so many; the finalists are refined on all units
_FINALISTS = 2

_by_score = attrgetter("score")


class _ScoredRule(NamedTuple):
    """A rule, with how well it does after the charges for its choices."""

    score: float
    rule: Rule


def best_rule(columns: BinnedColumns, half: Half, signs: Signs = (1, -1)) -> Rule:
    """The rule whose units stand out most. It is empty if no condition is worth its charge.

    A beam search adds one condition at a time, and keeps the best few rules of each length. For
    speed it sees only the first units, and the finalists are then refined on all. A condition's
    charge is what it takes off the score, so that a rule does not grow by chance. `signs` has 1 to
    seek high values, and -1 for low ones.
    """
    sample = half.head(_BEAM_UNITS)
    beam = [_ScoredRule(0.0, ())]
    best_of_each_length = []
    for _ in range(_MOST_CONDITIONS):
        beam = _highest(_grown(columns, sample, beam, signs), _BEAM_WIDTH)
        best_of_each_length += beam[:_FINALISTS]
    finalists = _highest(best_of_each_length, _FINALISTS)
    if not finalists:
        return ()
    refined = [_refined(columns, half, finalist.rule, signs) for finalist in finalists]
    return max(refined, key=_by_score).rule


def _highest(rules: Iterable[_ScoredRule], count: int) -> list[_ScoredRule]:
    """The `count` rules with the highest scores, best first."""
    return sorted(rules, key=lambda scored: -scored.score)[:count]


def _grown(
    columns: BinnedColumns, half: Half, beam: list[_ScoredRule], signs: Signs
) -> list[_ScoredRule]:
    """The beam's rules with one more condition each. Of near copies, only one is kept."""
    by_outline = {}
    for parent in reversed(beam):  # the best comes last, so that its rules replace the others'
        for candidate in best_candidates(columns, half, parent.rule, signs):
            longer = _extended(parent.rule, candidate)
            by_outline[_outline(longer.rule)] = longer
    return list(by_outline.values())


def _outline(rule: Rule) -> frozenset[tuple[str, bool]]:
    """What near copies of a rule share: its columns, and which of them have a lower threshold."""
    return frozenset((condition.column, condition.low > -np.inf) for condition in rule)


def _extended(rule: Rule, candidate: Candidate) -> _ScoredRule:
    """The rule with the candidate's condition added, and with the score of the whole.

    The candidate's score has only its own condition's charge taken off, so those of the rule's
    other conditions are taken off here.
    """
    return _ScoredRule(candidate.score - charge_for(rule), (*rule, candidate.condition))


def _refined(columns: BinnedColumns, half: Half, rule: Rule, signs: Signs) -> _ScoredRule:
    """Choose each condition again, given the others.

    Each round drops the first condition and adds the best one at the end. If there is no candidate,
    the dropped one goes back.
    """
    current = _ScoredRule(-np.inf, rule)
    for _ in range(len(rule) + 1):
        dropped = Candidate(current.score, current.rule[0])
        others = current.rule[1:]
        candidates = best_candidates(columns, half, others, signs)
        replacement = max(candidates, key=_by_score, default=dropped)
        current = _extended(others, replacement)
    return current
