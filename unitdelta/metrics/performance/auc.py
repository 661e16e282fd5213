"""The area under the ROC curve: how often a positive row scores above a negative one.

A *positive* is a row of the class that is explained, and a *negative* is any other. A row's
*placement* is the share of the other class's weight against which it is ranked rightly, with a tie
counting half. The AUC is the mean placement of either class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.metrics.base import RowRule, Values
from unitdelta.metrics.performance.base import (
    Assessment,
    Contribution,
    PerformanceMetric,
    pulls_on_mean,
)
from unitdelta.metrics.performance.scored import Scored


class Auc(PerformanceMetric):
    """The AUC. Without weights, its interval is that of DeLong and others (1988)."""

    name = "auc"
    label = "AUC"
    meaning = (
        "AUC is the chance that a case with the outcome scores above one without it: "
        "0.5 is a coin toss, and 1 is perfect."
    )
    best = "highest"
    uses_t = False
    stand_in = "mean outcome"
    needs_classes = True
    judges = ("probability", "value", "score")

    def measure(self, scored: Scored) -> Floats:
        has_equal_weights = len(scored.weights) and np.ptp(scored.weights) == 0
        if has_equal_weights and scored.segments is None and scored.weights[0] > 0:
            return np.array([_by_counting(scored.outputs, scored.targets == 1)])
        return _figures(scored, _placements(scored))

    def assess(self, scored: Scored) -> Assessment:
        placements = _placements(scored)
        figures = _figures(scored, placements)
        is_positive = scored.targets == 1
        positive_draws = scored.sums(scored.counts * is_positive)
        negative_draws = scored.sums(scored.counts * ~is_positive)

        deviations = placements - scored.per_row(figures)
        class_weight = _sum_over_own_class(scored, scored.weights)
        class_draws = _sum_over_own_class(scored, scored.counts)
        pulls = pulls_on_mean(scored, deviations, class_weight, class_draws)
        return Assessment(figures, pulls, np.minimum(positive_draws, negative_draws))

    def contribution(self, snapshots: Sequence[Scored]) -> Contribution:
        return _Influence.of(snapshots)

    def rule(self, values: Values) -> RowRule:
        """The contributions, which are divided by the classes' shares. Those are estimates."""
        targets = np.concatenate([scored.targets for scored in values.scored])
        rarer_class = min(targets.sum(), len(targets) - targets.sum())
        return replace(super().rule(values), relative_slope_variance=float(1 / rarer_class))

    def values_to_break_down(self, outputs: Floats, targets: Floats) -> Floats:
        # A group's mean contribution moves with its share of positives, even if its AUC does not.
        return targets


def _by_counting(outputs: Floats, is_positive: Bools) -> float:
    """The AUC of rows that weigh the same. Sorting only their values is several times faster."""
    positives = np.sort(outputs.compress(is_positive))
    negatives = np.sort(outputs.compress(~is_positive))
    pairs = len(positives) * len(negatives)
    if not pairs:
        return np.nan
    below = np.searchsorted(negatives, positives, "left")
    has_ties = negatives.take(below, mode="clip") == positives
    ties = np.searchsorted(negatives, positives[has_ties], "right") - below[has_ties]
    return float((below.sum() + ties.sum() / 2) / pairs)


def _figures(scored: Scored, placements: Floats) -> Floats:
    """(segments,): the positives' mean placement."""
    positive_weights = scored.weights * scored.targets
    means = scored.sums(positive_weights * placements) / scored.sums(positive_weights)
    has_negatives = scored.sums(scored.weights - positive_weights) > 0
    return np.where(has_negatives, means, np.nan)


def _sum_over_own_class(scored: Scored, values: Floats) -> Floats:
    """For each row, the sum of some values over the rows of its class in its segment."""
    is_positive = scored.targets == 1
    over_positives = scored.per_row(scored.sums(values * is_positive))
    over_negatives = scored.per_row(scored.sums(values * ~is_positive))
    return np.where(is_positive, over_positives, over_negatives)


def _placements(scored: Scored) -> Floats:
    """Each row's placement within its segment."""
    order = np.argsort(scored.outputs)
    segments: Ints = np.zeros(len(order), dtype=np.int64)
    if scored.segments is not None:
        order = order[np.argsort(scored.segments[order], kind="stable")]
        segments = scored.segments[order]
    outputs = scored.outputs[order]
    weights = scored.weights[order]
    is_positive = scored.targets[order] == 1

    # A tie is a stretch of rows with the same segment and output. Most ties have only one row.
    starts_a_tie = np.ones(len(order), dtype=bool)
    starts_a_tie[1:] = (outputs[1:] != outputs[:-1]) | (segments[1:] != segments[:-1])
    ties = np.cumsum(starts_a_tie) - 1
    segment_of_tie = segments[starts_a_tie]
    negatives_below = _shares_below(np.bincount(ties, weights * ~is_positive), segment_of_tie)
    positives_below = _shares_below(np.bincount(ties, weights * is_positive), segment_of_tie)

    placements = np.empty(len(order))
    placements[order] = np.where(is_positive, negatives_below[ties], 1 - positives_below[ties])
    return placements


def _shares_below(weights: np.ndarray, segments: Ints) -> Floats:
    """For each tie, the share of its segment's weight that comes before it, with half of its own.

    Both arrays have an entry per tie, and are sorted by segment. `weights` are those of one class.
    """
    totals = np.bincount(segments, weights)
    # As shares, the weights of one segment cannot drown those of the next in the running sum.
    shares = weights / np.where(totals > 0, totals, 1)[segments]
    sums_of_shares = np.sign(totals)  # 1, or 0 for a segment that lacks the class
    earlier_segments = np.cumsum(sums_of_shares) - sums_of_shares
    return np.cumsum(shares) - shares / 2 - earlier_segments[segments]


@dataclass(frozen=True)
class _Influence:
    """What a row does to the AUC, averaged over two snapshots. It depends on the output and class.

    Between the outputs that occur, it runs in straight lines. So an output that is only a rounding
    error away from many tied ones counts as tied with them.
    """

    outputs: Floats  # all those that occur, in rising order
    of_positive: Floats  # the contribution of a positive with each of those outputs
    of_negative: Floats

    @classmethod
    def of(cls, snapshots: Sequence[Scored]) -> "_Influence":
        """Both snapshots have rows of both classes."""
        outputs = np.unique(np.concatenate([scored.outputs for scored in snapshots]))
        positives = np.array([_weight_at(outputs, scored, target=1) for scored in snapshots])
        negatives = np.array([_weight_at(outputs, scored, target=0) for scored in snapshots])
        positive_totals = positives.sum(axis=1, keepdims=True)
        negative_totals = negatives.sum(axis=1, keepdims=True)
        positive_share = (positive_totals / (positive_totals + negative_totals)).mean()

        # (snapshots, outputs): how each class is spread over the outputs.
        positives /= positive_totals
        negatives /= negative_totals
        negatives_below = np.cumsum(negatives, axis=1) - negatives / 2
        positives_above = 1 - np.cumsum(positives, axis=1) + positives / 2
        mean_auc = (positives * negatives_below).sum(axis=1).mean()

        of_positive = _centred(negatives_below.mean(axis=0), positives) / positive_share
        of_negative = _centred(positives_above.mean(axis=0), negatives) / (1 - positive_share)
        # Any constant leaves the change as it is. This one makes each snapshot's mean its AUC.
        shares = positive_totals / (positive_totals + negative_totals)
        means = shares.T * (positives @ of_positive) + (1 - shares.T) * (negatives @ of_negative)
        constant = mean_auc - means.mean()
        return cls(outputs, of_positive + constant, of_negative + constant)

    def __call__(self, outputs: Floats, targets: Floats) -> Floats:
        is_positive = targets == 1
        contributions = np.empty(len(outputs))
        for is_in_class, curve in (
            (is_positive, self.of_positive),
            (~is_positive, self.of_negative),
        ):
            if is_in_class.any():
                contributions[is_in_class] = np.interp(outputs[is_in_class], self.outputs, curve)
        return contributions


def _weight_at(outputs: Floats, scored: Scored, target: int) -> Floats:
    """The weight of one class's rows at each of some sorted outputs, which include theirs."""
    is_in_class = scored.targets == target
    positions = np.searchsorted(outputs, scored.outputs[is_in_class])
    return np.bincount(positions, scored.weights[is_in_class], len(outputs)).astype(float)


def _centred(placements: Floats, spreads: Floats) -> Floats:
    """Placements at each output, less their mean over a class that has these two `spreads`."""
    return placements - (spreads @ placements).mean()
