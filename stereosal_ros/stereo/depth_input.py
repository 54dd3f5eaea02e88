"""A supplied depth or disparity image, in place of stereo matching."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.errors import ImageError
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE, DisparityMap
from stereosal_ros.stereo.postfilter import fill_holes_with_background

#: A typical VGA depth camera. Its values replace those that a calibration lacks.
NOMINAL_CALIBRATION = Calibration(fx=525.0, fy=525.0, cx=319.5, cy=239.5, baseline=0.075)
#: A cell samples at most this many pixels per axis, so that the cost does not grow with the image.
_MAX_SAMPLES_PER_AXIS = 3
_MAX_VALID_DISPARITY = 1e6
#: Depth cameras report this value for a surface beyond their range.
_SATURATED_MILLIMETERS = 65535
#: A scene that lies entirely nearer or entirely farther than these limits indicates another unit.
_MIN_SCENE_MILLIMETERS, _MAX_SCENE_METERS = 30, 100
#: StereoBM and StereoSGBM store 16 × disparity, and 16 × (minDisparity − 1) in holes.
_OPENCV_HOLE_VALUE = -16
#: Units are checked on a grid of this many samples per axis, of which this fraction may be outliers.
_SAMPLE_GRID_SIZE, _MAX_OUTLIER_FRACTION = 32, 0.02


def complete_calibration_for_depth(calibration: Calibration | None) -> Calibration:
    """Fill in missing values, so that a depth converts to a disparity and back without change."""
    if calibration is None:
        return NOMINAL_CALIBRATION
    return (
        calibration
        if calibration.baseline is not None
        else replace(calibration, baseline=NOMINAL_CALIBRATION.baseline)
    )


def convert_depth_to_disparity(
    depth: NDArray[Any], calibration: Calibration, max_range: float | None = None
) -> FloatArray:
    """Convert uint16 millimeters or float meters (REP 118) to pixels; NaN where 0, saturated or not finite.

    Raises:
        ImageError: The type is unsupported, or the values indicate another unit. `max_range`, in meters,
            permits a scene that is otherwise too distant.
    """
    depth = np.asarray(depth)
    if depth.ndim == 3 and depth.shape[2] == 1:
        depth = depth[..., 0]
    is_millimeters = depth.dtype.kind == "u" and depth.dtype.itemsize == 2
    if depth.ndim != 2 or not depth.size or not (is_millimeters or depth.dtype.kind == "f"):
        raise ImageError(
            f"a depth image must be H×W, of uint16 millimeters or float meters, "
            f"not {depth.shape} of {depth.dtype}"
        )
    ranges = np.require(depth, np.uint16 if is_millimeters else np.float32, ["C", "W"])
    _validate_depth_unit(ranges, max_range)
    offset = calibration.disparity_at_infinity
    scale = calibration.compute_disparity(0.001 if is_millimeters else 1.0) - offset
    saturated_value = _SATURATED_MILLIMETERS / (1 if is_millimeters else 1000)
    return _invert_ranges(ranges, np.float32(scale), np.float32(offset), np.float32(saturated_value))


def validate_disparity_unit(disparity: NDArray[Any]) -> None:
    """Raise ImageError if the type or the values of a disparity image indicate fixed point, not pixels."""
    disparity = np.asarray(disparity)
    if disparity.ndim != 2 or disparity.dtype.kind not in "uif":
        return  # ViewValidator reports the shape.
    samples = _sample_values(disparity)
    samples = samples[np.abs(samples) < _MAX_VALID_DISPARITY]
    if disparity.dtype.kind != "f" and disparity.itemsize == 2:
        cause = f"is {disparity.dtype}, which usually stores fixed-point values"
    elif samples.size and samples.min() == _OPENCV_HOLE_VALUE and _has_fixed_point_holes(samples):
        cause = f"has holes of {_OPENCV_HOLE_VALUE}, as OpenCV's fixed-point output does"
    elif np.count_nonzero(samples > disparity.shape[1]) > _MAX_OUTLIER_FRACTION * samples.size:
        cause = f"has values up to {samples.max():g}, which exceed its width"
    else:
        return
    raise ImageError(
        f"the disparity image {cause}: convert it to float pixels, or give --disparity-scale for a file (16 "
        "for OpenCV's StereoSGBM and StereoBM, 256 for KITTI)"
    )


def _has_fixed_point_holes(samples: NDArray[Any]) -> bool:
    """Return whether all values are integers, and the only negative one is OpenCV's hole value."""
    return bool((samples % 1 == 0).all() and (samples[samples < 0] == _OPENCV_HOLE_VALUE).all())


def _validate_depth_unit(ranges: NDArray[Any], max_range: float | None) -> None:
    samples = _sample_values(ranges)
    samples = samples[(samples > 0) & (samples < np.inf)]
    if not samples.size:
        return
    if ranges.dtype == np.uint16:
        if samples.max() <= _MIN_SCENE_MILLIMETERS:
            raise ImageError(
                f"a uint16 depth image must be in millimeters, but its values are at most {samples.max()}: "
                "convert it, or give --depth-scale for a file"
            )
        return
    limit = max(_MAX_SCENE_METERS, max_range or 0)
    # In millimeters, the nearest surfaces can be under the limit, but not under the minimum range.
    near_count = np.count_nonzero(samples < _MIN_SCENE_MILLIMETERS)
    is_mostly_distant = 2 * np.count_nonzero(samples >= limit) > samples.size
    if is_mostly_distant and near_count < _MAX_OUTLIER_FRACTION * samples.size:
        raise ImageError(
            f"a float depth image must be in meters, but its values exceed {limit:g}: convert millimeters to "
            "meters, or give --depth-scale 1000 for a file; for a scene that is this distant, set max_range"
        )


def _sample_values(image: NDArray[Any]) -> NDArray[Any]:
    return image[
        :: max(1, len(image) // _SAMPLE_GRID_SIZE), :: max(1, image.shape[1] // _SAMPLE_GRID_SIZE)
    ].ravel()


def downsample_disparity(disparity: FloatArray, shape: Shape) -> DisparityMap:
    """Reduce a disparity image to `shape`. Holes (NaN or infinite) get the background and confidence 0."""
    cells, confidence = _compute_cell_medians(np.require(disparity, np.float32, ["C", "W"]), *shape)
    return DisparityMap(fill_holes_with_background(cells), confidence)


@kernel
def _invert_ranges(
    ranges: NDArray[Any], scale: np.float32, offset: np.float32, saturated_value: np.float32
) -> FloatArray:
    disparity = np.empty(ranges.shape, np.float32)
    for y in range(ranges.shape[0]):
        for x in range(ranges.shape[1]):
            distance = np.float32(ranges[y, x])
            is_valid = (distance > 0) & (distance < np.inf)
            is_valid &= abs(distance - saturated_value) > np.float32(1e-6) * saturated_value
            disparity[y, x] = scale / distance + offset if is_valid else np.float32(np.nan)
    return disparity


@kernel
def _compute_cell_medians(disparity: FloatArray, height: int, width: int) -> tuple[FloatArray, FloatArray]:
    """Return each cell's median and confidence. A median never lies between two surfaces."""
    cells, confidence = np.full((height, width), np.nan, np.float32), np.zeros((height, width), np.float32)
    rows, columns = (
        _get_sample_indices(disparity.shape[0], height),
        _get_sample_indices(disparity.shape[1], width),
    )
    samples = np.empty(_MAX_SAMPLES_PER_AXIS**2, np.float32)
    for y in range(height):
        for x in range(width):
            count = 0
            for i in range(rows.shape[1]):
                for j in range(columns.shape[1]):
                    value = disparity[rows[y, i], columns[x, j]]
                    if abs(value) < _MAX_VALID_DISPARITY:
                        index = count
                        while index and samples[index - 1] > value:
                            samples[index] = samples[index - 1]
                            index -= 1
                        samples[index] = value
                        count += 1
            if count:
                cells[y, x] = samples[count // 2]
                confidence[y, x] = MIN_CONFIDENCE + (1 - MIN_CONFIDENCE) * count / (
                    rows.shape[1] * columns.shape[1]
                )
    return cells, confidence


@kernel
def _get_sample_indices(length: int, cells: int) -> NDArray[np.int64]:
    """Return the indices of evenly spaced pixels, one row for each cell of an axis."""
    count = min(-(-length // cells), _MAX_SAMPLES_PER_AXIS)
    return ((2 * np.arange(cells * count) + 1) * length // (2 * cells * count)).reshape(cells, count)
