"""The figure that a run explains: a mean, a weighted mean or a total.

A figure knows how rows add up to the number in the headline, which steps lead from the
background's number to the foreground's, and what all that is called. This is the only place that
reads --total, --weight and --convention.
"""

from unitdelta.figures.base import AnyFigure
from unitdelta.figures.conventions import CONVENTIONS
from unitdelta.figures.mean import Mean, WeightedMean
from unitdelta.figures.total import Total
from unitdelta.options import Options


def figure_of(options: Options) -> AnyFigure:
    """The figure that a command's options ask for."""
    asked = options.figure
    kind: type[AnyFigure] = WeightedMean if asked.weight else Mean
    if asked.total:
        kind = Total
    # `compare` has no units whose amounts could be summed.
    amount = asked.amount if options.pairs_units else None
    return kind(asked.weight, options.pairs_units, amount, CONVENTIONS[asked.convention])
