"""Decodes the encodings that store a luma plane, followed by a plane of interleaved chroma."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.errors import ImageError

#: OpenCV's conversions of the 4:2:0 encodings. It has none for nv24, which is 4:4:4.
_CONVERSION_CODES = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
ENCODING_NAMES = (*_CONVERSION_CODES, "nv24")
#: Limited-range BT.601, as in OpenCV's other YUV conversions.
_YUV_TO_RGB = np.array([[1.164, 0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0]])
_YUV_OFFSET = np.array([16, 128, 128])


def get_row_layout(message: Any) -> tuple[int, int]:
    """Return the luma plane's row stride in bytes, and the data's length in rows of that stride."""
    width, height = message.width, message.height
    is_subsampled = message.encoding.lower() in _CONVERSION_CODES
    if is_subsampled and (width % 2 or height % 2):
        raise ImageError(f"a {message.encoding} image must have an even size, not {width}×{height}")
    row_count = height * 3 // 2 if is_subsampled else 3 * height
    # Some drivers set step to the data's length divided by the height.
    is_packed = len(message.data) == width * row_count == message.step * height
    return width if is_packed else message.step, row_count


def convert_to_rgb(message: Any) -> NDArray[np.uint8]:
    """Return the H×W×3 RGB array of a validated Image message."""
    (stride, row_count), width, height = get_row_layout(message), message.width, message.height
    data = np.frombuffer(message.data, np.uint8)
    if (code := _CONVERSION_CODES.get(message.encoding.lower())) is not None:
        rows: NDArray[np.uint8] = np.ndarray((row_count, width), np.uint8, data, strides=(stride, 1))
        return cv2.cvtColor(np.ascontiguousarray(rows), code)
    luma: NDArray[np.uint8] = np.ndarray((height, width), np.uint8, data, strides=(stride, 1))
    chroma: NDArray[np.uint8] = np.ndarray(
        (height, width, 2), np.uint8, data, offset=stride * height, strides=(2 * stride, 2, 1)
    )
    return cv2.transform(
        cv2.merge([luma, chroma]), np.column_stack([_YUV_TO_RGB, -_YUV_TO_RGB @ _YUV_OFFSET])
    )
