"""The depth conspicuity of `live`: proto-objects that protrude from the floor or wall around them."""

import math

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.frame import FrameContext
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.resample import resize
from stereosal_ros.kernels.separable import SeparableBank, allocate_planes, apply_stage
from stereosal_ros.kernels.simd import LANES, load, maximum, store
from stereosal_ros.saliency.live.axis_filters import create_zero_padded_blur
from stereosal_ros.saliency.live.filter_bank import ChannelFilters, get_channel_filters
from stereosal_ros.saliency.live.planes import copy_plane, measure_plane
from stereosal_ros.saliency.live.proto_objects import RESERVED_PLANE_COUNT, compute_proto_objects
from stereosal_ros.saliency.live.relative_disparity import compute_relative_disparity
from stereosal_ros.stereo.disparity_map import DisparityMap

#: The disparity step that gives half the response, as a fraction of the view's width.
_HALF_RESPONSE_STEP = 0.02
_CHANNEL_SEMISATURATION, _GROUP_SEMISATURATION = 1e-3, 0.5
#: The weight of a recess, relative to a protrusion.
_CONCAVITY_WEIGHT = 0.3
#: In cells of the conspicuity grid.
_BLUR_SIGMA = 3.0
_FEATURE, _MAGNITUDE, _SCRATCH = range(RESERVED_PLANE_COUNT, RESERVED_PLANE_COUNT + 3)


class DepthConspicuity:
    def __init__(self, shape: Shape) -> None:
        self._shape, self._filters = shape, get_channel_filters(shape)
        blur = create_zero_padded_blur(shape, _BLUR_SIGMA)
        self._blur, self._planes = SeparableBank.from_stages([[blur]]), allocate_planes(_SCRATCH + 1, shape)
        self._disparity_map: DisparityMap | None = None

    def update(self, frame: FrameContext) -> float:
        """Update `map`, and return the number of channels that were recomputed."""
        disparity_map = frame.get_disparity_map()
        assert disparity_map is not None
        if disparity_map is self._disparity_map:
            return 0.0
        self._disparity_map, step = disparity_map, _HALF_RESPONSE_STEP * frame.views.shape[1]
        relative, mean_confidence = compute_relative_disparity(
            disparity_map.disparity, disparity_map.confidence, step
        )
        self.map = relative if relative.shape == self._shape else resize(relative, self._shape)
        # Where few cells are measured, the fitted background changes with sensor noise.
        coverage = math.sqrt(mean_confidence)
        _replace_by_conspicuity(self.map[None], coverage, self._filters, self._blur, self._planes)
        return 1.0


@kernel
def _replace_by_conspicuity(
    relative: FloatArray, gain: float, filters: ChannelFilters, blur: SeparableBank, planes: FloatArray
) -> None:
    """Replace the 1×H×W `relative` disparity by its conspicuity map, whose peak is below `gain`."""
    _, height, width = relative.shape
    copy_plane(relative, 0, planes, _FEATURE, height, width, 1.0)
    for y in range(height):
        for x in range(0, width, LANES):
            values = load(planes, (_FEATURE, y, x))
            store(planes, (_MAGNITUDE, y, x), maximum(values, values * -_CONCAVITY_WEIGHT))
    apply_stage(planes, blur, 0, _MAGNITUDE, _MAGNITUDE)
    compute_proto_objects(planes, filters, _FEATURE, 1, _CHANNEL_SEMISATURATION)
    for y in range(height):
        for x in range(0, width, LANES):
            store(planes, (_FEATURE, y, x), load(planes, (_FEATURE, y, x)) * load(planes, (_MAGNITUDE, y, x)))
    _, peak = measure_plane(planes, _FEATURE, height, width)
    copy_plane(planes, _FEATURE, relative, 0, height, width, gain / (peak + _GROUP_SEMISATURATION))
