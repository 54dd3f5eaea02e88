"""Converts the stored values of depth and disparity images to meters and pixels."""

from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from stereosal_ros.camera.frames import Frame
from stereosal_ros.errors import ImageError
from stereosal_ros.io.images import convert_to_units, require_gray
from stereosal_ros.recordings.base import RecordedFrame


def apply_scale(recorded: RecordedFrame, scale: float | None) -> RecordedFrame:
    """Return a frame that decodes to meters or pixels. `scale` is the stored value of one such unit."""
    frame = replace(recorded.frame, decode=partial(_decode_scaled, recorded.frame, scale))
    return recorded._replace(frame=frame, message=None)


def _decode_scaled(frame: Frame, scale: float | None) -> NDArray[Any]:
    image = require_gray(frame.decode())
    if scale is None and image.dtype.kind != "f":
        raise ImageError(
            f"the disparity image has the integer type {image.dtype}, so give --disparity-scale: the stored "
            "value of one pixel of disparity, such as 1, 16 for OpenCV's StereoSGBM, or 256 for KITTI"
        )
    return convert_to_units(image, scale or 1)
