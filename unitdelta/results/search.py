"""Find short rules on one half of the units, and keep those that the other half confirms.

A beam over binned columns maximises the variance that a rule explains, less a charge for each
choice that it makes. A greedy tree would miss a small group that has no main effect.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.results.rules import Condition, selects
from unitdelta.snapshots.bins import roundest
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.pairing import take

Rule = tuple[Condition, ...]
Signs = tuple[float, ...]  # which ways a group may stand out

_CONDITIONS, _BEAM, _BEAM_ROWS = 3, 14, 30_000
_QUANTILES = np.r_[0.002, 0.005, 0.01, np.arange(1, 40) / 40, 0.99, 0.995, 0.998]
_FEWEST = 10  # units of a rule in each half
_LARGEST = 0.55  # share of the units; past it, the others are the ones that stand out
_CHARGE = 8.0  # per threshold or condition, on the scale of a squared z-score
_ALPHA = 0.01
_CLIPPED = 0.005  # of the values at each end, so that a heavy tail cannot pose as a finding


@dataclass(frozen=True)
class Half:
    """Some units' columns, weights and values. The values are clipped, centred and scaled."""

    frame: pd.DataFrame
    weights: Floats
    values: Floats

    @classmethod
    def of(cls, frame: pd.DataFrame, weights: Floats, values: Floats) -> "Half":
        low, high = np.quantile(values, [_CLIPPED, 1 - _CLIPPED])
        values, weights = (
            values.clip(low, high) if low < high else values,
            weights / np.sqrt(np.mean(weights**2)),
        )
        centred = values - np.average(values, weights=weights)
        spread = np.sqrt(np.mean((weights * centred) ** 2))
        real = spread > 1e-10 * abs(values).max()
        return cls(frame, weights, centred / spread if real else 0 * centred)

    def without(self, rows: Bools) -> "Half":
        """With the difference between these rows and the others taken out."""
        means = [np.average(self.values[own], weights=self.weights[own]) for own in (~rows, rows)]
        left = self.values - np.where(rows, means[1], means[0])
        return Half.of(self.frame, self.weights, left * (abs(left).max() > 1e-9))

    def contrast(self, inside: Bools, outside: Bools) -> float:
        """Welch's statistic, with the small group's variance at least the large one's."""
        if min(inside.sum(), outside.sum()) < 2:
            return 0.0
        means, variances, shares = [], [], []
        for rows in (inside, outside):
            weights = self.weights[rows] / self.weights[rows].sum()
            means.append(weights @ self.values[rows])
            shares.append(weights @ weights)
            variances.append(
                weights**2 @ (self.values[rows] - means[-1]) ** 2 / max(1 - shares[-1], 1e-9)
            )
        variances[0] = max(variances[0], variances[1] * shares[0] / shares[1])
        return float((means[0] - means[1]) / np.sqrt(sum(variances) + 1e-24))


class Search:
    """The first half's columns as bins, in one array, so that one pass counts them all."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.names, self.cuts, codes = list(map(str, frame.columns)), [], []
        self.dates = [column.dtype.kind == "M" for _, column in frame.items()]
        self.levels: dict[int, list[object]] = {}
        for place, (_, column) in enumerate(frame.items()):
            if column.dtype == "category" or column.dtype.kind == "b":
                own, levels = pd.factorize(column, sort=True)
                self.levels[place], cuts = levels.tolist(), np.empty(0)
            else:
                values = as_numbers(column)
                known = np.sort(
                    np.floor(values[values == values])
                    if self.dates[place]
                    else values[values == values]
                )
                cuts = np.unique(
                    known[(_QUANTILES * len(known)).astype(int)] if len(known) else known
                )
                own = np.where(np.isnan(values), -1, np.searchsorted(cuts, values, "right"))
            self.cuts.append(cuts)
            codes.append(own + 1)  # bin 0 is for missing values
        widths = [len(self.levels.get(place, list(_QUANTILES))) + 2 for place in range(len(codes))]
        self.starts = np.cumsum([0, *widths])
        self.codes = (np.array(codes).T + self.starts[:-1]).astype(np.int32)
        self.numeric = [place for place in range(len(codes)) if place not in self.levels]

    def best(self, half: Half, signs: Signs = (1, -1)) -> Rule:
        rows = np.arange(min(len(half.values), _BEAM_ROWS))
        some = Half(half.frame[: len(rows)], half.weights[rows], half.values[rows])
        beam: list[tuple[float, Rule]] = [(0.0, ())]
        finalists = []
        for _ in range(_CONDITIONS):
            grown = {
                frozenset((own.column, own.low > -np.inf) for own in (*rule, condition)): (
                    score - _charge(rule),
                    (*rule, condition),
                )
                for _, rule in beam[::-1]
                for score, condition in self._extensions(some, rule, signs)
            }
            beam = sorted(grown.values(), key=lambda entry: -entry[0])[:_BEAM]
            finalists += beam[:2]
        refined = [
            self._refined(half, rule, signs)
            for _, rule in sorted(finalists, key=lambda entry: -entry[0])[:2]
        ]
        return max(refined, key=lambda entry: entry[0], default=(0, ()))[1]

    def _refined(self, half: Half, rule: Rule, signs: Signs) -> tuple[float, Rule]:
        """Choose each condition again, given the others."""
        score = -np.inf
        for _ in range(len(rule) + 1):
            others = rule[1:]
            score, condition = max(
                self._extensions(half, others, signs),
                key=lambda own: own[0],
                default=(score, rule[0]),
            )
            score, rule = score - _charge(others), (*others, condition)
        return score, rule

    def _extensions(
        self, half: Half, rule: Rule, signs: Signs
    ) -> Iterator[tuple[float, Condition]]:
        """Per column that the rule does not use yet, its best condition for each sign."""
        rows, total = np.flatnonzero(selects(rule, half.frame)), len(half.values)
        codes, width = self.codes[rows].ravel(), len(self.names)
        counts = np.bincount(codes, minlength=self.starts[-1])
        sums = np.bincount(codes, (half.weights * half.values)[rows].repeat(width), len(counts))
        even = half.weights.min() == half.weights.max()
        squares = (
            counts
            if even
            else np.bincount(codes, (half.weights[rows] ** 2).repeat(width), len(counts))
        )
        bins, used = np.array([counts, sums, squares], float), {own.column for own in rule}

        def z_scores(groups: Floats) -> Floats:
            fits = (
                (groups[0] >= _FEWEST) & (groups[0] <= _LARGEST * total) & (groups[0] < len(rows))
            )
            return np.where(
                fits, groups[1] / np.sqrt(groups[2] * (1 - groups[2] / total).clip(0.2)), 0
            )

        spans = self.starts[self.numeric][:, None] + np.arange(1, len(_QUANTILES) + 2)
        running = np.pad(bins[:, spans].cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        first, last = np.triu_indices(running.shape[2], 1)
        ranges = z_scores(running[..., last] - running[..., first])
        ends = np.array([len(self.cuts[place]) for place in self.numeric])[:, None]
        charges = _CHARGE * ((first > 0) * 1 + (last <= ends))
        charges = np.where(charges == 0, np.inf, charges)
        missing = z_scores(bins[:, self.starts[:-1]])
        for sign in signs:
            scores = (sign * ranges).clip(0) ** 2 - charges
            found = {}
            for place, own, pick in zip(self.numeric, scores, scores.argmax(axis=1), strict=True):
                edges = np.r_[-np.inf, self.cuts[place], [np.inf] * (len(_QUANTILES) + 1)]
                low, high = float(edges[first[pick]]), float(edges[last[pick]])
                found[place] = (
                    own[pick],
                    Condition(self.names[place], low, high, (), self.dates[place]),
                )
            for place, levels in self.levels.items():
                own = bins[:, self.starts[place] + 1 :][:, : len(levels)]
                order = np.argsort(-sign * own[1] / (own[2] + _FEWEST), kind="stable")
                sizes = np.arange(1, len(levels) + 1)
                charge = _CHARGE / 2 + 2 * sizes * np.log(1 + len(levels) / sizes)
                scores = (sign * z_scores(own[:, order].cumsum(axis=1))).clip(0) ** 2 - charge
                if len(levels):
                    chosen = tuple(levels[n] for n in sorted(order[: scores.argmax() + 1]))
                    found[place] = scores.max(), Condition(self.names[place], levels=chosen)
            for place, (score, condition) in found.items():
                if (gap := max(sign * missing[place], 0) ** 2 - _CHARGE / 2) > max(score, 0):
                    score, condition = gap, Condition(self.names[place])
                if score > -_CHARGE and self.names[place] not in used:
                    yield float(score), condition


def _charge(rule: Rule) -> float:
    ends = sum(np.isfinite([own.low, own.high]).sum() for own in rule)
    return _CHARGE * ends + sum(
        _CHARGE / 2 + 2 * len(own.levels) * log(3) for own in rule if not own.ranged
    )


def confirmed_rules(
    frame: pd.DataFrame, weights: Floats, values: Floats, first: Bools, most: int, searches: int
) -> list[tuple[Rule, float]]:
    """With their p-values. Each is sought in what those before it leave, until one fails."""
    from scipy.special import stdtr

    if min(first.sum(), (~first).sum()) < 4 * _FEWEST or not frame.shape[1]:
        return []
    sought, held = (Half.of(take(frame, own), weights[own], values[own]) for own in (first, ~first))
    search, plain = Search(sought.frame), held
    found: list[tuple[Rule, float]] = []
    for tested in range(1, most + 1):
        if not sought.values.any() or not (rule := search.best(sought)):
            break
        rows = selects(rule, sought.frame)
        sign = np.sign(sought.contrast(rows, ~rows))
        if selects(_rounded(rule, sought, sign), sought.frame).mean() > _LARGEST:
            rule = search.best(sought, (-sign,)) or rule
            rows = selects(rule, sought.frame)
            sign = np.sign(sought.contrast(rows, ~rows))
        # The p-value is that of the rule as it was found, before the second half had a say in it.
        inside = selects(rule, held.frame)
        statistic = min(sign * own.contrast(inside, ~inside) for own in (held, plain))
        p_value = min(1.0, searches * tested * float(stdtr(max(inside.sum() - 1, 1), -statistic)))
        if p_value > _ALPHA or inside.sum() < _FEWEST / 2:
            break
        rule = _rounded(_pruned(rule, held, sign), sought, sign)
        rows, inside, everywhere = (selects(rule, own) for own in (sought.frame, held.frame, frame))
        if rows.all() or inside.all() or not (rows.any() and inside.any()):
            break
        if not any(_repeats(everywhere, selects(other, frame)) for other, _ in found):
            found.append(
                (tuple(sorted(rule, key=lambda own: search.names.index(own.column))), p_value)
            )
        sought, held = sought.without(rows), held.without(inside)
    return found


def _pruned(rule: Rule, held: Half, sign: float) -> Rule:
    """Without the conditions that make no difference in the second half."""
    for condition in rule:
        others = tuple(own for own in rule if own is not condition)
        rows, own = selects(others, held.frame), condition.holds(held.frame)
        if others and sign * held.contrast(rows & own, rows & ~own) < 2:
            rule = others
    return rule


def _rounded(rule: Rule, half: Half, sign: float) -> Rule:
    """Each threshold where it does best, in the fewest digits that select about the same units."""
    for place, end in (
        (n, end)
        for n, own in enumerate(rule)
        for end in ("low", "high")
        if np.isfinite(getattr(own, end))
    ):
        way = -1 if end == "low" else 1
        opened = rule[place].ending(end, way * np.finfo(float).max)
        rows = np.flatnonzero(selects((*rule[:place], opened, *rule[place + 1 :]), half.frame))
        values = as_numbers(half.frame[opened.column])[rows]
        values = np.floor(values) if opened.dates else values
        order = np.argsort(way * values, kind="stable")
        rows, values = rows[order], values[order]
        squares = np.cumsum(half.weights[rows] ** 2)[:-1]
        spreads = np.sqrt(squares * (1 - squares / len(half.values)).clip(0.2))
        scores = sign * np.cumsum((half.weights * half.values)[rows])[:-1] / spreads
        allowed = (values[:-1] != values[1:]) & (np.arange(1, len(rows)) >= _FEWEST)
        if allowed.any():
            cut = int(np.where(allowed, scores, -np.inf).argmax())
            slack = cut // 100
            low, high = sorted(values[[cut - slack, min(cut + 1 + slack, len(rows) - 1)]])
            whole = opened.dates or bool((values % 1 == 0).all())
            threshold = roundest(low, high, whole and high - low <= 1 or opened.dates)
            closed = replace(opened.ending(end, threshold), whole=whole)
            rule = (*rule[:place], closed, *rule[place + 1 :])
    return rule


def _repeats(rows: Bools, better: Bools) -> bool:
    """Mostly the same units as a better rule, or as its complement."""
    overlaps = [(rows & own).sum() / (rows | own).sum() for own in (better, ~better)]
    return bool(max(overlaps) > 0.5)
