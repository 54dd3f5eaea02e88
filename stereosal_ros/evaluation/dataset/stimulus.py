"""One decoded image of a data set, with its ground truth."""

from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.evaluation.dataset.fixations import Gaze
from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.geometry.coordinates import rescale_coordinate

#: Degrees that an image's longer side spans: OSIE's 800 px at 24 px per degree, and Wang's screen.
DEFAULT_VISUAL_ANGLE = 100 / 3


@dataclass(frozen=True)
class Stimulus:
    """Depth, disparity and the ground truth belong to the reference view."""

    left: NDArray[Any]
    right: NDArray[Any] | None = None
    #: uint16 millimeters or float meters.
    depth: NDArray[Any] | None = None
    #: Pixels; NaN if unknown.
    disparity: FloatArray | None = None
    calibration: Calibration | None = None
    reference: Side = "left"
    gaze: Gaze = field(default_factory=Gaze.create_empty)
    #: The fixation density that the data set supplies, at any size.
    density: FloatArray | None = None
    #: Degrees that the longer side spans.
    visual_angle: float = DEFAULT_VISUAL_ANGLE
    #: True on the salient object.
    mask: NDArray[np.bool_] | None = None
    #: One positive integer per object, and 0 elsewhere.
    instances: NDArray[np.int64] | None = None

    @property
    def shape(self) -> Shape:
        return self.left.shape[0], self.left.shape[1]

    @property
    def view(self) -> NDArray[Any]:
        """The reference view."""
        return self.right if self.reference == "right" and self.right is not None else self.left

    @property
    def pixels_per_degree(self) -> float:
        return max(self.shape) / self.visual_angle

    @property
    def has_metric_depth(self) -> bool:
        """Whether a target can have a 3D point."""
        if self.calibration is None:
            return False
        has_disparity = self.right is not None or self.disparity is not None
        return self.depth is not None or (has_disparity and self.calibration.baseline is not None)

    def downsample(self, factor: int) -> "Stimulus":
        """Divide the height and width by `factor`, and rescale the disparity, calibration and gaze.

        The mask and the instances are dropped, because objects are scored only at full size.
        """
        if factor == 1:
            return self
        height, width = self.shape
        shape = -(-height // factor), -(-width // factor)
        scale = shape[1] / width
        return replace(
            self,
            left=resize_image(self.left, shape),
            right=None if self.right is None else resize_image(self.right, shape),
            depth=None if self.depth is None else _resize_nearest(self.depth, shape),
            disparity=None if self.disparity is None else _resize_nearest(self.disparity, shape) * scale,
            calibration=self.calibration and _rescale_calibration(self.calibration, self.shape, shape),
            gaze=self.gaze.rescale_points(self.shape, shape),
            mask=None,
            instances=None,
        )


def resize_image(image: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """Resize by area averaging or bilinear interpolation, neither of which overshoots the value range."""
    if image.shape[:2] == shape:
        return image
    interpolation = cv2.INTER_AREA if image.shape[1] > shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, shape[::-1], interpolation=interpolation)


def normalize_map(values: NDArray[Any]) -> FloatArray:
    """Average the channels, shift a negative minimum to 0, and scale the maximum to 1."""
    values = values.mean(axis=2) if values.ndim == 3 else values.astype(np.float64)
    values -= min(values.min(), 0)
    return (values / (values.max() or 1)).astype(np.float32)


def _resize_nearest(values: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """Averaging would create ranges between an object and its background, or at a hole."""
    return cv2.resize(values, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _rescale_calibration(calibration: Calibration, shape: Shape, new_shape: Shape) -> Calibration:
    (height, width), (new_height, new_width) = shape, new_shape
    return Calibration(
        calibration.fx * new_width / width,
        calibration.fy * new_height / height,
        rescale_coordinate(calibration.cx, width, new_width),
        rescale_coordinate(calibration.cy, height, new_height),
        calibration.baseline,
        rescale_coordinate(calibration.cx - calibration.disparity_at_infinity, width, new_width),
    )
