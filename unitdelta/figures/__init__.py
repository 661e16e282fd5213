"""The figure that a run explains: a mean, a weighted mean or a total.

A figure knows how rows add up to the number in the headline, which steps lead from the
background's number to the foreground's, and what all that is called. This is the only place that
reads --total and --weight.
"""

from unitdelta.figures.base import AnyFigure
from unitdelta.figures.mean import Mean, WeightedMean
from unitdelta.figures.total import Total
from unitdelta.options import Options


def figure_of(options: Options) -> AnyFigure:
    """The figure that a command's options ask for."""
    weight = options.figure.weight
    if options.figure.total:
        return Total(weight, options.pairs_units)
    if weight:
        return WeightedMean(weight, options.pairs_units)
    return Mean(None, options.pairs_units)
