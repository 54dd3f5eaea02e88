"""What attention asks of the object detector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.geometry.coordinates import sample_nearest
from stereosal_ros.objects.detection import Records


class DetectionRequest(NamedTuple):
    #: The saliency map, multiplied by the top-down bias.
    priority: FloatArray
    #: No target may lie where one of these is true. Each covers the whole view, at any size.
    masks: list[NDArray[np.bool_]]
    #: The maximum number of objects.
    max_count: int
    switch_margin: float
    #: The weight of the motion conspicuity in the saliency map.
    motion_weight: float
    #: IMAGE_STATE records of where the tracker expects moving objects.
    movers: Records

    def equals(self, other: "DetectionRequest") -> bool:
        """Masks are compared by identity."""
        return (
            (self.max_count, self.switch_margin, self.motion_weight)
            == (other.max_count, other.switch_margin, other.motion_weight)
            and self.movers.tolist() == other.movers.tolist()
            and list(map(id, self.masks)) == list(map(id, other.masks))
            and (self.priority is other.priority or np.array_equal(self.priority, other.priority))
        )

    def is_masked(self, u: float, v: float, view_shape: Shape) -> bool:
        return any(sample_nearest(mask, u, v, view_shape) for mask in self.masks)
