"""The motion conspicuity of `live`: proto-objects among the edges that ego-motion doesn't explain."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.frame import FrameContext
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.resample import resize
from stereosal_ros.kernels.separable import allocate_planes
from stereosal_ros.saliency.live.filter_bank import ChannelFilters, get_channel_filters
from stereosal_ros.saliency.live.planes import compute_conspicuity_gain, copy_plane
from stereosal_ros.saliency.live.proto_objects import RESERVED_PLANE_COUNT, compute_proto_objects

_CHANNEL_SEMISATURATION, _GROUP_SEMISATURATION = 3e-3, 1.0
#: A clearly moving object scores above the best static object of a typical scene.
_GAIN = 2.0
_FEATURE = RESERVED_PLANE_COUNT


class MotionConspicuity:
    def __init__(self, shape: Shape) -> None:
        self._shape, self._filters = shape, get_channel_filters(shape)
        self._planes = allocate_planes(_FEATURE + 2, shape)
        self.map = self._zeros = np.zeros(shape, np.float32)

    def update(self, frame: FrameContext) -> float:
        """Update `map`. Returns 0 recomputed channels, since `reused` doesn't count motion."""
        edges = frame.get_egomotion().moving_edges
        if edges is None:
            self.map = self._zeros
        else:
            self.map = resize(edges, self._shape)
            _replace_by_conspicuity(self.map[None], self._filters, self._planes)
        return 0.0


@kernel
def _replace_by_conspicuity(edges: FloatArray, filters: ChannelFilters, planes: FloatArray) -> None:
    """Replace the 1×H×W `edges` by their conspicuity map."""
    _, height, width = edges.shape
    copy_plane(edges, 0, planes, _FEATURE, height, width, 1.0)
    compute_proto_objects(planes, filters, _FEATURE, 1, _CHANNEL_SEMISATURATION)
    gain = _GAIN * compute_conspicuity_gain(planes, _FEATURE, height, width, _GROUP_SEMISATURATION)
    copy_plane(planes, _FEATURE, edges, 0, height, width, gain)
