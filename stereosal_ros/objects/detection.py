"""What the object stage finds in one frame. Positions are input pixels of the reference view."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.jit import kernel

#: u_min, v_min, u_max and v_max, inclusive.
Box = tuple[int, int, int, int]

#: A `Detection` as kernels take it: the numbers of its mask, followed by its own.
DETECTION = np.dtype(
    [
        *((name, "i8") for name in ("label", "left", "top", "right", "bottom")),
        *((name, "f8") for name in ("u", "v", "score")),
        ("has_motion", "?"),
        *((name, "f8") for name in ("disparity", "disparity_sigma", "objectness")),
        *((name, "?") for name in ("has_moving_outline", "is_pixel_reused")),
        *((name, "i8") for name in ("second_cell", "third_cell")),
    ],
    align=True,
)

#: The same layout. It converts a few records in a fraction of NumPy's time.
_DETECTION_STRUCT = struct.Struct("".join(DETECTION[name].char for name in DETECTION.names or ()) + "0d")

#: An array of a structured type, and one element.
Records = NDArray[Any]
Record = Any


class ObjectMask(NamedTuple):
    """The cells of `labels` that equal `label`."""

    #: A grid that covers the view. All detections of a frame share it, and it is never written again.
    labels: NDArray[np.int32]
    #: From 1; 0 is the background.
    label: int
    #: The bounding box in cells. `right` and `bottom` are exclusive.
    left: int
    top: int
    right: int
    bottom: int

    def get_box(self, view_shape: Shape) -> Box:
        return convert_box_to_pixels(self[2:], self.labels.shape, view_shape)


class Detection(NamedTuple):
    """One object in one frame. It holds arrays, so compare it by identity."""

    #: The pixel to look at, which lies on `mask`.
    u: float
    v: float
    score: float
    mask: ObjectMask
    #: Whether motion is a substantial part of its saliency.
    has_motion: bool = False
    #: The disparity at (u, v) and its standard deviation, in pixels; NaN if it can't be measured.
    disparity: float = math.nan
    disparity_sigma: float = math.nan
    #: The factor of `score` that the segmentation gives, averaged over recent frames.
    objectness: float = math.nan
    #: Whether its outline moves relative to the static scene.
    has_moving_outline: bool = False
    #: Whether (u, v) is the previous frame's pixel, moved with the camera.
    is_pixel_reused: bool = False
    #: The next best cells of the mask to measure the range at, as flat indices; −1 if there is none.
    second_cell: int = -1
    third_cell: int = -1


class DetectorOutput(NamedTuple):
    #: Best first.
    detections: list[Detection]
    #: Returns a map of any size in [0, 1]. It may be called after later frames.
    compute_object_saliency: Callable[[], FloatArray]


def pack_detections(detections: Sequence[Detection]) -> Records:
    """Return their DETECTION records."""
    rows = [_DETECTION_STRUCT.pack(*each.mask[1:], *each[:3], *each[4:]) for each in detections]
    return np.frombuffer(bytearray().join(rows), DETECTION)


def unpack_detections(records: Records, labels: NDArray[np.int32]) -> list[Detection]:
    """Return the detections of DETECTION records whose masks lie in `labels`."""
    return [
        Detection._make((*values[5:8], ObjectMask._make((labels, *values[:5])), *values[8:]))
        for values in _DETECTION_STRUCT.iter_unpack(records.tobytes())
    ]


@kernel
def convert_box_to_pixels(box: tuple[int, int, int, int], grid_shape: Shape, view_shape: Shape) -> Box:
    """Return the bounding box of the pixels whose centers lie in the cells of an `ObjectMask`'s `box`."""
    (rows, columns), (height, width) = grid_shape, view_shape
    left, right = math.ceil(box[0] * width / columns - 0.5), box[2] * width / columns - 1.5
    top, bottom = math.ceil(box[1] * height / rows - 0.5), box[3] * height / rows - 1.5
    return left, top, max(math.ceil(right), left), max(math.ceil(bottom), top)
