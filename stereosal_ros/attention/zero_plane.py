"""Positions the zero plane, which separates near from far."""

import math
from typing import NamedTuple

import numpy as np

from stereosal_ros.attention.filters import require_baseline
from stereosal_ros.attention.settings import AttentionSettings
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.frame import FrameContext
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.geometry.pinhole import Vector
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE, DisparityMap

#: In pixels. A narrower band would split a flat scene by its noise.
_MIN_HALFWIDTH = 2.0
#: The approximate number of cells from which the scene's percentiles are computed.
_SAMPLE_COUNT = 1500
#: The bins of their histogram, which spans the sampled disparities.
_BIN_COUNT = 2048


class ZeroBand(NamedTuple):
    """The disparities that are neither near nor far, in input pixels."""

    disparity: float
    halfwidth: float


def get_fixed_band(
    settings: AttentionSettings, calibration: Calibration | None
) -> tuple[float | None, float | None]:
    """Return the band's disparity and half-width, each None unless the settings fix it."""
    if settings.fixation_distance is None:
        return settings.zero_disparity, settings.zero_halfwidth
    calibration = require_baseline(calibration, "fixation_distance")
    return float(calibration.compute_disparity(settings.fixation_distance)), settings.zero_halfwidth


class ZeroPlane:
    """Applies fixed settings immediately. Otherwise it follows the scene or the target, low-pass filtered."""

    def __init__(self) -> None:
        self._band: ZeroBand | None = None
        self._stamp = 0.0
        self._disparity_map: DisparityMap | None = None
        self._scene_band: ZeroBand | None = None

    def update(
        self, frame: FrameContext, target_disparity: float | None, settings: AttentionSettings
    ) -> ZeroBand | None:
        """Return None without depth. `target_disparity` is None without a target, and NaN if unmeasured."""
        disparity_map, stamp = frame.get_disparity_map(), frame.stamp
        if disparity_map is None:
            return None
        previous = None if stamp is None else self._band
        if disparity_map is not self._disparity_map:
            self._disparity_map, self._scene_band = disparity_map, _compute_scene_band(disparity_map)
        band = self._scene_band or previous
        if band is None:
            return _apply_fixed_settings(ZeroBand(0.0, _MIN_HALFWIDTH), frame)
        if settings.zero_plane == "target" and target_disparity is not None:
            if math.isfinite(target_disparity):
                band = ZeroBand(target_disparity, band.halfwidth)
            elif previous:
                band = ZeroBand(previous.disparity, band.halfwidth)
        if stamp is None:
            return _apply_fixed_settings(band, frame)
        if previous and settings.vergence_time:
            decay = math.exp((self._stamp - stamp) / settings.vergence_time)
            band = ZeroBand(
                band.disparity + decay * (previous.disparity - band.disparity),
                band.halfwidth + decay * (previous.halfwidth - band.halfwidth),
            )
        self._band, self._stamp = _apply_fixed_settings(band, frame), stamp
        return self._band


def _apply_fixed_settings(band: ZeroBand, frame: FrameContext) -> ZeroBand:
    disparity, halfwidth = frame.fixed_band
    return ZeroBand(
        band.disparity if disparity is None else disparity, band.halfwidth if halfwidth is None else halfwidth
    )


def _compute_scene_band(disparity_map: DisparityMap) -> ZeroBand | None:
    """Center the band on the median, a third as wide as the 15th to 85th percentile; None without data."""
    low, median, high = _estimate_quantiles(
        disparity_map.disparity, disparity_map.confidence, (0.15, 0.5, 0.85)
    )
    return None if math.isnan(median) else ZeroBand(median, max(_MIN_HALFWIDTH, (high - low) / 6))


@kernel
def _estimate_quantiles(disparity: FloatArray, confidence: FloatArray, fractions: Vector) -> Vector:
    """Return a measured disparity from the histogram bin of each of the ascending `fractions`, or NaN."""
    step = max(1, int(math.sqrt(disparity.size / _SAMPLE_COUNT) + 0.5))
    values, count = np.empty(disparity.size + 1, np.float32), 0
    for y in range(0, disparity.shape[0], step):
        for x in range(0, disparity.shape[1], step):
            values[count] = disparity[y, x]
            count += confidence[y, x] >= np.float32(MIN_CONFIDENCE)
    if not count:
        return math.nan, math.nan, math.nan
    low = high = values[0]
    for index in range(count):
        low, high = min(low, values[index]), max(high, values[index])
    counts, samples = np.zeros(_BIN_COUNT, np.int16), np.empty(_BIN_COUNT, np.float32)
    scale = (_BIN_COUNT - 1) / (np.float64(high) - low + 1e-9)
    for index in range(count):
        bin_index = np.uint32((np.float64(values[index]) - low) * scale)
        counts[bin_index], samples[bin_index] = counts[bin_index] + 1, values[index]
    quantiles, total, bin_count = np.empty(3), 0, 0
    for index in range(3):
        while total <= int(fractions[index] * count):
            total, bin_count = total + counts[bin_count], bin_count + 1
        quantiles[index] = samples[bin_count - 1]
    return quantiles[0], quantiles[1], quantiles[2]
