"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Complexes = NDArray[np.complexfloating]
Integers = NDArray[np.integer]
Booleans = NDArray[np.bool_]
