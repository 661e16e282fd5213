"""What to say if a fit runs out of memory."""

from contextlib import AbstractContextManager

from unitdelta.errors import counted
from unitdelta.mechanisms.fitting.base import Fitter
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.memory import memory_for


def memory_for_fit(fitter: Fitter) -> AbstractContextManager[None]:
    """Within this block, a MemoryError names the size of the model that is being fitted."""
    if isinstance(fitter, LinearFitter):
        return memory_for(
            f"fitting a model of {counted(fitter.design.width, 'column')}",
            "Each level of a category is a column. "
            "Leave out inputs with many levels, or use fewer --jobs.",
        )
    return memory_for(
        f"fitting boosted trees to {counted(len(fitter.inputs), 'input')}",
        "Use fewer inputs, or --fit ols.",
    )
