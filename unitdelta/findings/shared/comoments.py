"""Means and covariances that merge across chunks without losing digits."""

from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats


@dataclass(frozen=True)
class Comoments:
    """The means and centred cross-products of a few variables, in the order given to `of`."""

    count: int
    means: Floats  # (variables,)
    products: Floats  # (variables, variables)

    @classmethod
    def of(cls, *variables: Floats) -> "Comoments | None":
        """Over the units for which all the variables are known. None if there are no such units."""
        values = np.array(variables)
        known = ~np.isnan(values.sum(axis=0))
        if not known.all():
            values = values[:, known]
        if not values.size:
            return None
        means = values.mean(axis=1)
        values -= means[:, np.newaxis]
        return cls(values.shape[1], means, values @ values.T)

    def merge(self, other: "Comoments") -> "Comoments":
        """Both sets of units together, by Chan's pairwise update."""
        count = self.count + other.count
        gap = other.means - self.means
        between = np.outer(gap, gap) * (self.count * other.count / count)
        means = self.means + gap * (other.count / count)
        return Comoments(count, means, self.products + other.products + between)
