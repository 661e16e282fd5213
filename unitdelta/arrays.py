"""Names for the array types in signatures. They say nothing of shapes, which docstrings give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]  # of any precision
Ints = NDArray[np.integer[Any]]  # of any width, signed or not
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]
