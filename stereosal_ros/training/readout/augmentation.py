"""Training inputs of the readout: augmented gaze data, and synthetic images without semantic content."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.evaluation.dataset.stimulus import Stimulus
from stereosal_ros.features.views import ViewValidator

_ZOOM_RANGE = (0.7, 1.6)
_GRAY_PROBABILITY = 0.25


@dataclass(frozen=True)
class TrainingImage:
    """A network input with its gaze."""

    #: 1×H×W or 3×H×W, in [0, 1].
    planes: FloatArray
    #: H×W gaze weights; all 0 in a negative example.
    gaze: FloatArray
    #: The crop's left, top, right and bottom, in coordinates in which the stimulus spans −1 to 1.
    crop_bounds: tuple[float, float, float, float] = (0, 0, 0, 0)


def augment_stimulus(stimulus: Stimulus, shape: Shape, rng: Generator) -> TrainingImage:
    """Return a crop of `shape` with a random zoom, shift, horizontal flip and photometric augmentation."""
    views = ViewValidator().create_views(stimulus.view, None, None, "left", None)
    zoom = np.exp(rng.uniform(*np.log(_ZOOM_RANGE)))
    zoomed_shape = round(shape[0] * zoom), round(shape[1] * zoom)
    planes, gaze = views.to_planar_float(zoomed_shape), _create_gaze_map(stimulus, zoomed_shape)

    # The crop may extend beyond the stimulus, so that gaze is not biased toward any position in the crop.
    top, left = (
        round((side - crop_side) / 2 + rng.uniform(-1, 1) * (abs(side - crop_side) / 2 + 0.1 * crop_side))
        for side, crop_side in zip(zoomed_shape, shape, strict=True)
    )
    transform = np.array([[1.0, 0, -left], [0, 1, -top]])
    left_bound, right_bound = (2 * edge / zoomed_shape[1] - 1 for edge in (left, left + shape[1]))
    top_bound, bottom_bound = (2 * edge / zoomed_shape[0] - 1 for edge in (top, top + shape[0]))
    if rng.random() < 0.5:
        transform[0] = (-1, 0, shape[1] - 1 + left)
        left_bound, right_bound = right_bound, left_bound

    def crop_plane(plane: FloatArray, border_value: float) -> FloatArray:
        return cv2.warpAffine(
            plane, transform, shape[::-1], flags=cv2.INTER_NEAREST, borderValue=float(border_value)
        )

    border_color = (planes.mean(axis=(1, 2)) + rng.normal(0, 0.15)).clip(0, 1)
    planes = np.stack([crop_plane(plane, value) for plane, value in zip(planes, border_color, strict=True)])
    return TrainingImage(
        _apply_photometric_augmentation(planes, rng),
        crop_plane(gaze, 0),
        (left_bound, top_bound, right_bound, bottom_bound),
    )


def create_negative_example(shape: Shape, rng: Generator) -> TrainingImage:
    """Return a uniform surface, a noise texture or geometric shapes, with no gaze.

    Pop-out in such images is detected by the `live` model's conspicuity maps, not by the readout.
    """
    renderers = (_render_surface, _render_texture, _render_shapes, _render_shapes, _render_shapes)
    render_image = renderers[rng.integers(len(renderers))]
    planes = render_image(shape, rng).transpose(2, 0, 1).astype(np.float32)
    return TrainingImage(_apply_photometric_augmentation(planes.clip(0, 1), rng), np.zeros(shape, np.float32))


def _create_gaze_map(stimulus: Stimulus, shape: Shape) -> FloatArray:
    if not len(stimulus.gaze):
        assert stimulus.density is not None
        return cv2.resize(stimulus.density, shape[::-1], interpolation=cv2.INTER_AREA)
    fixation_counts = np.zeros(shape, np.float32)
    rows, columns = stimulus.gaze.get_pixel_indices(stimulus.shape)
    np.add.at(
        fixation_counts, (rows * shape[0] // stimulus.shape[0], columns * shape[1] // stimulus.shape[1]), 1
    )
    return fixation_counts


def _apply_photometric_augmentation(planes: FloatArray, rng: Generator) -> FloatArray:
    """Apply conversion to gray, blur, gamma and gain, and noise, each with its own probability."""
    if rng.random() < _GRAY_PROBABILITY:
        planes = planes.mean(axis=0, keepdims=True)
    if rng.random() < 0.2:
        sigma = rng.uniform(0.4, 1.2)
        planes = np.stack([cv2.GaussianBlur(plane, (0, 0), sigma) for plane in planes])
    if rng.random() < 0.5:
        planes = planes ** float(np.exp(rng.normal(0, 0.2))) * float(rng.uniform(0.4, 1.15))
    if rng.random() < 0.5:
        planes = planes + rng.standard_normal(planes.shape, np.float32) * float(rng.uniform(0, 0.02))
    return np.ascontiguousarray(planes.clip(0, 1))


def _sample_color(rng: Generator) -> FloatArray:
    return (rng.random(3) if rng.random() < 0.5 else rng.random(1).repeat(3)).astype(np.float32)


def _render_surface(shape: Shape, rng: Generator) -> FloatArray:
    """Return an H×W×3 image of one color, under uniform or smoothly varying illumination."""
    illumination = 1 + rng.normal(0, rng.choice([0, 0.05, 0.2]), (3, 3))
    return cv2.resize(illumination, shape[::-1], interpolation=cv2.INTER_CUBIC)[:, :, None] * _sample_color(
        rng
    )


def _render_texture(shape: Shape, rng: Generator) -> FloatArray:
    """Return an H×W×3 image of binary or uniform noise, with a random scale and contrast."""
    texel_size = np.exp(rng.uniform(np.log(0.4), np.log(8)))
    noise = rng.random((round(shape[0] / texel_size), round(shape[1] / texel_size), rng.choice([1, 1, 3])))
    if rng.random() < 0.5:
        noise = (noise < rng.uniform(0.05, 0.6)).astype(float)
    noise = cv2.resize(noise, shape[::-1], interpolation=rng.choice([cv2.INTER_AREA, cv2.INTER_CUBIC]))
    contrast = min(1, np.exp(rng.uniform(-3, 1)))
    return contrast * np.atleast_3d(noise) + (1 - contrast) * _render_surface(shape, rng)


def _render_shapes(shape: Shape, rng: Generator) -> FloatArray:
    """Return an H×W×3 image with a grid of mostly identical ellipses, rectangles or crosses."""
    background = (_render_texture if rng.random() < 0.25 else _render_surface)(shape, rng)
    canvas = np.ascontiguousarray(255 * background.clip(0, 1), np.uint8)
    column_count = int(rng.integers(2, 11))
    row_count = max(1, column_count - int(rng.integers(4)))
    cell_size = np.array([shape[1] / column_count, shape[0] / row_count])
    length = rng.uniform(0.2, 0.8) * min(*cell_size, 70)
    width = length * rng.choice([1, rng.uniform(0.1, 0.5)])
    is_ellipse, jitter = rng.random() < 0.4, rng.choice([0, 0.1, 0.3])
    rotations = (0, 90) if rng.random() < 0.15 else (0,)
    thickness = int(rng.integers(1, 4)) if rng.random() < 0.15 else cv2.FILLED
    common_style = _sample_color(rng), rng.choice([0, 90, rng.uniform(0, 180)])
    for cell in np.ndindex(column_count, row_count):
        color, angle = common_style if rng.random() < 0.9 else (_sample_color(rng), rng.uniform(0, 180))
        center = tuple((np.add(cell, 0.5) + rng.uniform(-jitter, jitter, 2)) * cell_size)
        draw_color = (255 * color).tolist()
        for rotation in rotations:
            box = center, (length, width), angle + rotation
            if is_ellipse:
                cv2.ellipse(canvas, box, draw_color, thickness, cv2.LINE_AA)
            else:
                corners = cv2.boxPoints(box).round().astype(np.int32)
                cv2.drawContours(canvas, [corners], 0, draw_color, thickness, cv2.LINE_AA)
    return np.divide(canvas, 255, dtype=np.float32)
