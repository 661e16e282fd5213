"""Split the gap between two models at a row into a level, a part via each input and a calibration.

Each model is a head h on margins m, and φ is a margin's SHAP value against the reference. With s
the heads' mean slope between the two models' margins, or 1 without a head:

    level       = s × the reference's mean of (m_fg − m_bg)
    via input j = s × (φ_fg − φ_bg) of input j
    calibration = h_fg − h_bg, averaged over m_bg and m_fg
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.games.base import Models
from unitdelta.games.responses import Response
from unitdelta.solvers.heads import Head
from unitdelta.solvers.margin_gap import MarginGap

# The rows of an array of parts, which are in the order of their causes.
_LEVEL = 0
_VIAS = slice(1, -1)
_CALIBRATION = -1

_NARROWEST_SECANT = 1e-6  # on either side of its middle
# Both are relative to the size of the numbers that were added up.
_ALLOWED_MISS = 1e-6
_ROUNDING = 1e-11


class GapParts(NamedTuple):
    """The gap between the two models at some rows, in parts that add up to it.

    The gap is the foreground model's output less the background model's, at the same row. The level
    is the shift common to all rows, the part via an input is the change in its SHAP value, and the
    calibration comes from a change of head (the link or calibrator).
    """

    parts: Floats  # (1 + inputs + 1, rows): the level, the part via each input, the calibration
    bg_shap_values: Floats  # (inputs, rows): those of the background's model, for the curves
    fg_shap_values: Floats
    rounding: Floats  # (rows,): a remainder of this size is only rounding


def split_gap(models: Models, bg: Response, fg: Response) -> GapParts:
    """Split the gap between the two models, given their responses at the same rows."""
    if models.heads:
        return _split_behind_heads(models, bg, fg)
    return _split_outputs(bg, fg)


def margin_gap(models: Models, bg: Response, fg: Response) -> MarginGap:
    """The same gap as it is before any head, where a part does not depend on the others."""
    heads: Sequence[Head] = ()
    if models.heads:
        bg, fg, heads = _on_as_many_margins(models, bg, fg)
    margin_count, input_count, row_count = bg.shap_values.shape
    steps = np.empty((1 + input_count, margin_count, row_count))
    steps[_LEVEL] = fg.base - bg.base
    np.subtract(fg.shap_values, bg.shap_values, out=steps[_LEVEL + 1 :].transpose(1, 0, 2))
    return MarginGap(bg.margins, steps, heads)


def _on_as_many_margins(
    models: Models, bg: Response, fg: Response
) -> tuple[Response, Response, list[Head]]:
    """The responses, and heads for them, with the model that has fewer margins repeated.

    Each of the other's margins then has a partner.
    """
    margin_count = max(owned.margin_count for owned in models.structures)
    heads: list[Head] = [
        partial(_mean_over_copies, head, owned.margin_count)
        for head, owned in zip(models.heads, models.structures, strict=True)
    ]
    return bg.widened(margin_count), fg.widened(margin_count), heads


def _split_outputs(bg: Response, fg: Response) -> GapParts:
    """Split the gap between models without a head, whose one margin is the output."""
    bg_values = bg.shap_values[0]
    fg_values = fg.shap_values[0]
    parts = _empty_parts(bg)
    parts[_LEVEL] = fg.base[0] - bg.base[0]
    np.subtract(fg_values, bg_values, out=parts[_VIAS])
    parts[_CALIBRATION] = 0
    rounding = _checked_rounding(parts, bg.margins[0], fg.margins[0])
    return GapParts(parts, bg_values, fg_values, rounding)


def _split_behind_heads(models: Models, bg: Response, fg: Response) -> GapParts:
    """Split the gap between the margins, and carry it to the output by the heads' slopes.

    A head is the link or calibrator that turns a model's raw scores, its margins, into the output.
    Its slope says how much output a unit of margin is worth at each row.
    """
    bg, fg, (bg_head, fg_head) = _on_as_many_margins(models, bg, fg)
    slopes = _mean_slopes(bg_head, fg_head, bg.margins, fg.margins)
    # Sum slope × SHAP value over the margins (m), for each input (i) and row (r).
    bg_values = np.einsum("mr,mir->ir", slopes, bg.shap_values)
    fg_values = np.einsum("mr,mir->ir", slopes, fg.shap_values)
    bg_output = bg_head(bg.margins)
    fg_output = fg_head(fg.margins)
    # What the change of head does alone, at either model's margins.
    head_gap_at_bg = fg_head(bg.margins) - bg_output
    head_gap_at_fg = fg_output - bg_head(fg.margins)

    parts = _empty_parts(bg)
    parts[_LEVEL] = (slopes * (fg.base - bg.base)).sum(axis=0)
    parts[_VIAS] = fg_values - bg_values
    parts[_CALIBRATION] = (head_gap_at_bg + head_gap_at_fg) / 2
    rounding = _checked_rounding(parts, bg_output, fg_output)
    if len(bg.margins) == 1:  # the curves are then on the margin's own scale
        return GapParts(parts, bg.shap_values[0], fg.shap_values[0], rounding)
    return GapParts(parts, bg_values, fg_values, rounding)


def _empty_parts(response: Response) -> Floats:
    """An unfilled (parts, rows) array, for the level, each input and the calibration."""
    _, input_count, row_count = response.shap_values.shape
    return np.empty((1 + input_count + 1, row_count))


def _checked_rounding(parts: Floats, bg_output: Floats, fg_output: Floats) -> Floats:
    """Check that the parts add up to the gap between the outputs, and give each row's rounding.

    `parts` is (parts, rows). The result (rows,) is the largest remainder that rounding explains.
    """
    size = abs(bg_output) + abs(fg_output) + abs(parts).sum(axis=0)
    # Rounding grows with the numbers that were added up. The mean keeps the allowance from
    # vanishing in a row whose own numbers are near 0.
    scale = size + size.mean()
    miss = abs(parts.sum(axis=0) - (fg_output - bg_output))
    if (miss > _ALLOWED_MISS * scale).any():
        raise AssertionError("the parts miss the gap between the two models")
    return _ROUNDING * scale


def _mean_over_copies(head: Head, margin_count: int, margins: Floats) -> Floats:
    """Apply a head that takes `margin_count` margins to `margins`, which may hold more.

    `margins` is (copies × margin_count, rows). The head is applied to each consecutive group of
    `margin_count`, and the result (rows,) is the mean of its outputs.
    """
    if len(margins) == margin_count:
        return head(margins)
    starts = range(0, len(margins), margin_count)
    outputs = [head(margins[start : start + margin_count]) for start in starts]
    return np.mean(outputs, axis=0)


def _mean_slopes(bg_head: Head, fg_head: Head, start: Floats, end: Floats) -> Floats:
    """How much the two heads' mean output rises per unit of each margin, from `start` to `end`.

    Both arrays and the result are (margins, rows). Each slope is a secant: the change in output
    over the change in margin. Several margins are moved in turn, once from first to last and once
    from last to first, and the slopes of the two orders are averaged.
    """
    forward = tuple(range(len(start)))
    orders = {forward, forward[::-1]}  # a set, since a single margin has only one order
    slopes = np.zeros(start.shape)
    for order in orders:
        point = start.copy()
        for margin in order:
            middle = (start[margin] + end[margin]) / 2
            half_step = (end[margin] - start[margin]) / 2
            # A margin that hardly moves would give 0 / 0, so it gets a small step around its
            # middle.
            half_step = np.where(abs(half_step) < _NARROWEST_SECANT, _NARROWEST_SECANT, half_step)
            divisor = 4 * half_step * len(orders)  # two half steps, and the mean of two heads
            for direction in (-1, 1):
                point[margin] = middle + direction * half_step
                both_outputs = bg_head(point) + fg_head(point)
                slopes[margin] += direction * both_outputs / divisor
            point[margin] = end[margin]
    return slopes
