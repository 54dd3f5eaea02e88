"""The paper's framework (Figure 4): a 2D saliency map combined with a depth saliency map."""

from functools import partial
from typing import Any

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.errors import ImageError
from stereosal_ros.frame import FrameContext
from stereosal_ros.kernels.resample import resize
from stereosal_ros.saliency.base import SaliencyOutput, SaliencyPlan
from stereosal_ros.saliency.wang.curve import load_curve
from stereosal_ros.saliency.wang.depth import DepthFeatures
from stereosal_ros.saliency.wang.model_2d import Model2D, Saliency2D, get_grid_shape
from stereosal_ros.saliency.wang.settings import WangSettings

#: Above the rounding errors of a map in [0, 1].
_MIN_SALIENCY = 1e-3


class WangModel:
    """It keeps no state between frames."""

    def __init__(self, preset_name: str, settings: WangSettings) -> None:
        self._settings = settings
        self._model_2d = Model2D(preset_name, settings)
        self._curve = load_curve(settings.wang_curve)

    def create_plan(self, frame: FrameContext) -> SaliencyPlan:
        return SaliencyPlan(
            [
                partial(self._model_2d.compute_saliency, frame.views),
                partial(self._compute_depth_saliency, frame),
            ],
            lambda maps: combine_maps(maps[0], maps[1], frame.views.shape, self._settings),
        )

    def _compute_depth_saliency(self, frame: FrameContext) -> FloatArray | None:
        if (disparity_map := frame.get_disparity_map()) is None:
            return None
        features = DepthFeatures.from_disparity_map(
            disparity_map, frame.views, frame.calibration, self._settings
        )
        return features.compute_map(self._settings.wang_depth_map, self._curve)


def combine_maps(
    saliency_2d: Saliency2D, depth_saliency: FloatArray | None, shape: Shape, settings: WangSettings
) -> SaliencyOutput:
    """Combine the two maps of a view of `shape` as `settings.wang_combine` says."""
    noise_level = float(saliency_2d.saliency.max()) if saliency_2d.is_noise else 0.0
    if depth_saliency is None:
        if settings.wang_combine == "depth-only":
            raise ImageError("wang_combine=depth-only needs a right view, or a depth or disparity image")
        return SaliencyOutput(shape, saliency_2d.groups, saliency_2d.saliency, noise_level + _MIN_SALIENCY)
    saliency = _pool_values(saliency_2d.saliency, resize(depth_saliency, get_grid_shape(shape)), settings)
    noise_threshold = _pool_values(noise_level, 0.0, settings) + _MIN_SALIENCY
    return SaliencyOutput(shape, {**saliency_2d.groups, "depth": depth_saliency}, saliency, noise_threshold)


def _pool_values(value_2d: Any, depth_value: Any, settings: WangSettings) -> Any:
    """A `depth_weight` of 1 gives the paper's ω₁ = ω₂ = 0.5 (Eq. 5), or its plain product."""
    weight = settings.depth_weight
    match settings.wang_combine:
        case "add":
            return (value_2d + weight * depth_value) / (1 + weight)
        case "multiply":
            return value_2d * depth_value**weight
        case "depth-only":
            return depth_value
        case "2d-only":
            return value_2d
