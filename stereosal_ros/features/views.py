"""Validates the input arrays, and resamples them to a model's working size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import MAX_PIXELS, MIN_SIDE, FloatArray, Shape
from stereosal_ros.errors import ImageError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.geometry.coordinates import scale_shape_to_area
from stereosal_ros.io.bit_depth import SENSOR_BIT_DEPTHS, remove_hot_pixels
from stereosal_ros.kernels.resample import LINEAR, resize_planes

#: In pixels, at any camera resolution: the area of the working views, and of the conspicuity maps.
WORKING_AREA, CONSPICUITY_AREA = 304 * 228, 76 * 57
MAX_ASPECT_RATIO = 16
#: A stream's bit depth rises after this many consecutive frames, so that one corrupt frame is harmless.
_MIN_DEEPER_FRAME_COUNT = 3


@dataclass(frozen=True)
class View:
    """An H×W×C image of uint8, uint16 or float32, and the pixel value of white."""

    pixels: NDArray[Any]
    white_level: float

    def to_planar_float(self, shape: Shape) -> FloatArray:
        """Return the view resampled to `shape`, as C×h×w float32 in [0, 1]."""
        order = self._get_channel_order()
        return np.ascontiguousarray(
            resize_planes(self.pixels[..., order], shape, LINEAR, 1 / self.white_level)[order]
        )

    def to_gray_and_cells(self, shape: Shape, has_cells: bool) -> tuple[FloatArray, FloatArray]:
        """Return the intensity at `shape`, and the planes at half that size; none without `has_cells`."""
        order = self._get_channel_order()
        cells = np.empty((has_cells * self.pixels.shape[2], shape[0] // 2, shape[1] // 2), np.float32)
        gray = resize_planes(self.pixels[..., order], shape, LINEAR, 1 / self.white_level, True, cells)[0]
        return gray, np.ascontiguousarray(cells[order])

    def _get_channel_order(self) -> slice:
        """Return the order in memory, so that bgr[..., ::-1] needs no copy."""
        return slice(None, None, -1 if self.pixels.strides[2] < 0 else 1)


@dataclass(frozen=True)
class Views:
    """A validated pair."""

    reference: View
    other: View | None
    #: The camera of the reference view.
    side: Side
    #: A disparity image that replaces matching, with NaN in its holes.
    disparity: FloatArray | None = None

    @cached_property
    def shape(self) -> Shape:
        return self.reference.pixels.shape[0], self.reference.pixels.shape[1]

    @cached_property
    def disparity_shape(self) -> Shape:
        """Cells of 2×2 working pixels. A small view is not enlarged, or its noise would match as texture."""
        height, width = self.shape
        rows, columns = scale_shape_to_area(self.shape, WORKING_AREA // 4)
        return min(rows, height // 2), min(columns, width // 2)

    @property
    def working_shape(self) -> Shape:
        rows, columns = self.disparity_shape
        return 2 * rows, 2 * columns

    @cached_property
    def conspicuity_shape(self) -> Shape:
        return scale_shape_to_area(self.shape, CONSPICUITY_AREA)

    @property
    def has_depth(self) -> bool:
        return self.other is not None or self.disparity is not None

    def to_planar_float(self, shape: Shape) -> FloatArray:
        return self.reference.to_planar_float(shape)


class ViewValidator:
    """Creates `Views`. A uint16 stream keeps the highest bit depth so far, so that dark frames stay dark."""

    def __init__(self) -> None:
        self._min_bit_depth = 0
        self._deeper_frame_count = 0

    def create_views(
        self,
        left: NDArray[Any],
        right: NDArray[Any] | None,
        disparity: NDArray[Any] | None,
        side: Side,
        stamp: float | None,
    ) -> Views:
        images = [_validate_view(left, "left")] + ([] if right is None else [_validate_view(right, "right")])
        if images[-1].shape[:2] != images[0].shape[:2]:
            raise ImageError(
                f"the views differ in size: left is {_format_size(images[0])}, "
                f"right is {_format_size(images[1])}"
            )
        images, bit_depth = self._estimate_bit_depth(images, stamp)
        white_levels = {np.uint8: 255, np.uint16: 2**bit_depth - 1, np.float32: 1}
        views = [View(image, white_levels[image.dtype.type]) for image in images]
        if disparity is not None:
            disparity = _validate_disparity(disparity, images[0])
        if right is None:
            return Views(views[0], None, "left", disparity)
        return Views(views[side == "right"], views[side == "left"], side, disparity)

    def _estimate_bit_depth(
        self, images: list[NDArray[Any]], stamp: float | None
    ) -> tuple[list[NDArray[Any]], int]:
        """Return the images without hot pixels, and the bit depth of those that are uint16."""
        min_bit_depth = 0 if stamp is None else self._min_bit_depth
        candidates = [bit_depth for bit_depth in SENSOR_BIT_DEPTHS if bit_depth >= min_bit_depth]
        results = [
            remove_hot_pixels(image, candidates) if image.dtype == np.uint16 else (image, 0)
            for image in images
        ]
        bit_depth = max(bit_depth for _, bit_depth in results)
        self._deeper_frame_count = self._deeper_frame_count + 1 if bit_depth > min_bit_depth else 0
        if not min_bit_depth or self._deeper_frame_count >= _MIN_DEEPER_FRAME_COUNT:
            self._min_bit_depth, self._deeper_frame_count = bit_depth, 0
        return [image for image, _ in results], bit_depth


def _format_size(image: NDArray[Any]) -> str:
    return f"{image.shape[1]}×{image.shape[0]}"


def _validate_view(image: NDArray[Any], name: str) -> NDArray[Any]:
    if not isinstance(image, np.ndarray):
        raise ImageError(f"the {name} view must be a NumPy array, not {type(image).__name__}")
    if image.ndim == 2:
        image = image[:, :, None]
    if image.ndim != 3 or image.shape[2] not in (1, 3):
        raise ImageError(f"the {name} view must be H×W or H×W×3, not of shape {image.shape}")
    shorter, longer = sorted(image.shape[:2])
    if shorter < MIN_SIDE:
        reason = "empty" if shorter == 0 else "too small"
        raise ImageError(
            f"the {name} view is {reason}: it is {_format_size(image)}, and each side needs {MIN_SIDE} pixels"
        )
    if shorter * longer > MAX_PIXELS:
        raise ImageError(f"the {name} view is too large: {_format_size(image)} is over {MAX_PIXELS:,} pixels")
    if longer > MAX_ASPECT_RATIO * shorter:
        raise ImageError(
            f"the {name} view is too narrow: {_format_size(image)} is over {MAX_ASPECT_RATIO} to 1"
        )
    if image.dtype.kind == "u" and image.itemsize <= 2:
        return image.astype(image.dtype.newbyteorder("="), copy=False)
    if image.dtype.kind != "f":
        raise ImageError(f"the {name} view must be uint8, uint16 or float, not {image.dtype}")
    low, high = image.min(), image.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise ImageError(f"the {name} view contains NaN or infinity")
    if low < -1 or high > 2:  # Accepts overshoot from noise or interpolation, but not a scale of 255.
        raise ImageError(f"a float view spans 0 to 1, but the {name} one spans {low:g} to {high:g}")
    return image.astype(np.float32, copy=False)


def _validate_disparity(disparity: NDArray[Any], view: NDArray[Any]) -> FloatArray:
    disparity = np.asarray(disparity)
    if disparity.shape != view.shape[:2] or disparity.dtype.kind not in "uif":
        raise ImageError(
            f"the depth or disparity image must have the view's size, {_format_size(view)}, and one channel, "
            f"but it is {disparity.dtype} of shape {disparity.shape}"
        )
    return np.ascontiguousarray(disparity, np.float32)
