"""Array types, and the size limits of an input image."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]
#: Height and width.
Shape = tuple[int, int]

#: The limits of an input image in pixels: its shorter side, and its area (8K video fits).
MIN_SIDE = 32
MAX_PIXELS = 36_000_000
