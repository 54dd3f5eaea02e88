"""Segments a calibrated depth map into the objects that stand out from its floors, tables and walls."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask
from stereosal_ros.kernels.simd import LANES, load, store, where
from stereosal_ros.objects.segmentation.boundaries import compute_boundaries
from stereosal_ros.objects.segmentation.enclosure import measure_outlines
from stereosal_ros.objects.segmentation.grid import FLAT_OBJECTNESS, Segmentation, compute_color_steps
from stereosal_ros.objects.segmentation.outlines import trim_outlines
from stereosal_ros.objects.segmentation.parts import join_parts
from stereosal_ros.objects.segmentation.planes import find_background
from stereosal_ros.objects.segmentation.plausibility import compute_plausibility
from stereosal_ros.objects.segmentation.region_merging import label_regions
from stereosal_ros.objects.segmentation.runs import encode_runs, measure_regions
from stereosal_ros.objects.segmentation.seams import split_at_seams
from stereosal_ros.objects.segmentation.surface import (
    compute_parallax,
    estimate_noise_sigma,
    fill_holes_by_color,
)

#: In pixels. A rendered depth image has no noise.
_MIN_NOISE_SIGMA = 0.02
#: A cell whose parallax is under this many standard deviations of noise is at infinity.
_MIN_PARALLAX_SIGMAS = 4.0
#: In cells.
_MIN_AREA = 9
#: How much color edges weigh on boundaries. Stereo matching makes false steps on plain surfaces.
_DEPTH_COLOR_GAIN, _STEREO_COLOR_GAIN = 0.25, 0.8
#: The errors of stereo matching have heavy tails, so a boundary must exceed this multiple of their sigma.
_STEREO_NOISE_FACTOR = 2.5
#: In cells. With stereo, a region that is both thinner and shorter is a false match along an outline.
_MIN_THICKNESS, _MIN_POLE_LENGTH = 2.5, 40
#: With stereo, a pole matches in pieces: a region that is thinner, in cells, and this many times as long.
_MAX_POLE_THICKNESS, _MIN_POLE_ELONGATION = 5.0, 5.0


@kernel
def segment_solids(
    colors: FloatArray,
    disparity: FloatArray,
    confidence: FloatArray,
    camera: Pinhole,
    cells_per_pixel: float,
    is_stereo: bool,
) -> Segmentation:
    """`colors` is 3×h×w, and the other maps are h×w. `camera` is in cells, and parallax in pixels."""
    measured = compute_parallax(disparity, confidence, camera.disparity_at_infinity)
    noise_sigma = estimate_noise_sigma(measured, _MIN_NOISE_SIGMA)
    background, color_steps = find_background(measured, noise_sigma, camera), compute_color_steps(colors)
    parallax = fill_holes_by_color(
        measured, background.mask, color_steps, disparity, camera.disparity_at_infinity
    )

    noise_factor = _STEREO_NOISE_FACTOR if is_stereo else 1.0
    color_gain = _STEREO_COLOR_GAIN if is_stereo else _DEPTH_COLOR_GAIN
    strengths = compute_boundaries(parallax, color_steps, noise_factor * noise_sigma, camera, color_gain)
    is_foreground = _find_foreground(parallax, _MIN_PARALLAX_SIGMAS * noise_sigma, background.mask)
    labels, count = label_regions(is_foreground, strengths, _MIN_AREA)
    count = split_at_seams(labels, join_parts(labels, count, parallax, camera), parallax, colors, camera)
    if is_stereo:
        trim_outlines(labels, parallax, measured, colors)

    runs = encode_runs(labels)
    areas, _ = measure_regions(runs, count)
    outlines = measure_outlines(
        labels, areas, parallax, colors, background.mask, noise_sigma, cells_per_pixel * is_stereo
    )
    objectness = compute_plausibility(runs, areas, measured, colors[0], background, camera)
    for label in range(1, count):
        objectness[label] *= max(outlines.ownership[label], 0) ** 2
        if is_stereo:
            objectness[label] = min(
                objectness[label], _limit_objectness(areas[label], outlines.thickness[label])
            )
    return Segmentation(labels, objectness)


@kernel
def _find_foreground(parallax: FloatArray, min_parallax: float, is_background: ByteMask) -> ByteMask:
    rows, columns = parallax.shape
    is_foreground = np.empty((rows, columns), np.uint8)
    for y in range(rows):
        for start in range(0, columns, LANES):
            index = y, min(start, columns - LANES)
            is_near = load(parallax, index) > min_parallax
            store(is_foreground, index, where(is_near & (load(is_background, index) == 0), 1, 0))
    return is_foreground


@kernel
def _limit_objectness(area: int, thickness: float) -> float:
    """The limit removes a sliver, and lets the color figure of a whole pole replace its pieces."""
    length = area / thickness
    if thickness < _MIN_THICKNESS and length < _MIN_POLE_LENGTH:
        return 0.0
    if thickness < _MAX_POLE_THICKNESS and length > _MIN_POLE_ELONGATION * thickness:
        return FLAT_OBJECTNESS / 2
    return 1.0
