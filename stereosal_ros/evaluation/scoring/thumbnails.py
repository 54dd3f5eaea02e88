"""Thumbnails for the report, stored as base64 JPEG."""

import base64
import colorsys
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.evaluation.dataset.stimulus import resize_image
from stereosal_ros.geometry.coordinates import rescale_coordinate
from stereosal_ros.io.images import decompress_image, to_uint8

#: The length of the longer side, in pixels.
_VIEW_LENGTH, _MAP_LENGTH = 240, 80
_MARKER_COLOR = (255, 60, 60)
#: Saturated RGB colors, with hues 150° apart so that consecutive labels differ clearly.
_LABEL_COLORS = [
    tuple(round(255 * value) for value in colorsys.hsv_to_rgb((4 + 5 * index) % 12 / 12, 1, 1))
    for index in range(12)
]


def create_view_thumbnail(view: NDArray[Any], marker: tuple[float, float] | None = None) -> str:
    """Encode a small copy of `view`, with a ring at the pixel `marker`, which is (u, v)."""
    thumbnail = _resize_longer_side(to_uint8(view), _VIEW_LENGTH)
    if marker is not None:
        center = [round(rescale_coordinate(value, view.shape[1], thumbnail.shape[1])) for value in marker]
        thumbnail = cv2.circle(_to_rgb(thumbnail), center, 7, _MARKER_COLOR, 2, cv2.LINE_AA)
    return encode_thumbnail(thumbnail)


def create_label_thumbnail(view: NDArray[Any], labels: NDArray[Any]) -> str:
    """Encode a small copy of `view`, with a tint and an outline on each nonzero label."""
    thumbnail = _to_rgb(_resize_longer_side(to_uint8(view), _VIEW_LENGTH))
    labels = np.unique(np.append(labels, 0), return_inverse=True)[1][:-1].reshape(labels.shape)
    small_labels = cv2.resize(
        labels.astype(np.int32), thumbnail.shape[1::-1], interpolation=cv2.INTER_NEAREST
    )
    for label in np.unique(small_labels[small_labels > 0]):
        mask, color = small_labels == label, _LABEL_COLORS[(label - 1) % len(_LABEL_COLORS)]
        thumbnail[mask] = 0.6 * thumbnail[mask] + 0.4 * np.array(color)
        contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(thumbnail, contours, -1, color, 1, cv2.LINE_AA)
    return encode_thumbnail(thumbnail)


def create_map_thumbnail(values: FloatArray) -> str:
    small_map = _resize_longer_side(values, _MAP_LENGTH)
    return encode_thumbnail(cv2.normalize(small_map, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))


def encode_thumbnail(image: NDArray[Any]) -> str:
    """Encode an 8-bit gray or RGB image."""
    bgr = image[..., ::-1] if image.ndim == 3 else image
    return base64.b64encode(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()).decode()


def decode_thumbnail(thumbnail: str) -> NDArray[Any]:
    return decompress_image(base64.b64decode(thumbnail))


def _to_rgb(image: NDArray[Any]) -> NDArray[Any]:
    """Return a copy that can be drawn on."""
    return image.copy() if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def _resize_longer_side(image: NDArray[Any], new_length: int) -> NDArray[Any]:
    longer_side = max(image.shape[:2])
    height, width = (max(1, round(length * new_length / longer_side)) for length in image.shape[:2])
    # Subsampling first keeps the thumbnail of a large image cheaper than its scores.
    step = max(1, longer_side // (2 * new_length))
    return resize_image(np.ascontiguousarray(image[::step, ::step]), (height, width))
