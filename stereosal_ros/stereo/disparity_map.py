"""A coarse disparity map and its confidence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray

#: The confidence from which a disparity counts as measured.
MIN_CONFIDENCE = 0.5


@dataclass(frozen=True)
class DisparityMap:
    """The disparity of each cell of a grid that covers the view. Its arrays are never written again."""

    #: In input pixels. Finite everywhere: holes are filled with the background next to them.
    disparity: FloatArray
    #: From 0, in a hole, to 1.
    confidence: FloatArray

    @property
    def valid_mask(self) -> NDArray[np.bool_]:
        return self.confidence >= MIN_CONFIDENCE
