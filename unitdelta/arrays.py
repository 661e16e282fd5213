"""Names for the array types in signatures, and for the two positions on an axis of *sides*.

The types say nothing of shapes, which docstrings give.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]  # of any precision
Ints = NDArray[np.integer[Any]]  # of any width, signed or not
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]

# Whatever comes in pairs has the background's entry first, and then the foreground's.
BG = 0
FG = 1
