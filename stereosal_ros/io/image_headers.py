"""Reads an image's size from its header, so that an oversized image is rejected before it is decoded."""

import struct
import warnings
from contextlib import suppress
from io import BytesIO

from stereosal_ros.common.arrays import MAX_PIXELS
from stereosal_ros.errors import ImageError

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_JPEG_SIGNATURE = b"\xff\xd8"
#: The JPEG start-of-frame markers, which give the size: 0xC0 to 0xCF, except for three table markers.
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
#: cv2.remap addresses pixels with 16 bits.
_MAX_SIDE = 32_000


def validate_image_size(width: int, height: int) -> None:
    """Raise ImageError if an image of this size is empty or too large. Call it before allocating."""
    if width < 1 or height < 1:
        raise ImageError(f"the image is empty ({width}×{height})")
    if width * height > MAX_PIXELS or max(width, height) > _MAX_SIDE:
        raise ImageError(
            f"the image is too large: {width}×{height} is past the limit of {MAX_PIXELS:,} pixels, "
            f"or {_MAX_SIDE:,} a side"
        )


def validate_png_or_jpeg_header(data: memoryview) -> bool:
    """Return whether the data is a PNG or JPEG. Raise ImageError if it is truncated or too large."""
    if image_size := _parse_png_size(data) or _parse_jpeg_size(data):
        validate_image_size(*image_size)
    return image_size is not None


def validate_other_header(data: bytes) -> None:
    """Raise ImageError if the data is too large an image, in any format that Pillow identifies."""
    from PIL import Image

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            # OpenCV reads formats that Pillow does not, and reports corrupt data itself.
            image_size = None
            with suppress(OSError, ValueError), Image.open(BytesIO(data)) as image:
                image_size = image.size
        except Image.DecompressionBombError:
            raise ImageError(
                f"the image is too large: it is past the limit of {MAX_PIXELS:,} pixels"
            ) from None
    if image_size:
        validate_image_size(*image_size)


def _parse_png_size(data: memoryview) -> tuple[int, int] | None:
    """Return (width, height) from the header, which OpenCV cannot do without decoding."""
    if data[:8] != _PNG_SIGNATURE or len(data) < 24:
        return None
    _require_end_marker(data, 24, b"IEND")
    return struct.unpack_from(">II", data, 16)


def _parse_jpeg_size(data: memoryview) -> tuple[int, int] | None:
    offset = 2 if data[:2] == _JPEG_SIGNATURE else len(data)
    while offset + 9 <= len(data) and data[offset] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">xBHBHH", data, offset)
        if marker in _JPEG_FRAME_MARKERS:
            _require_end_marker(data, offset, b"\xff\xd9")
            return width, height
        offset += 1 if marker == 0xFF else 2 + length
    return None


def _require_end_marker(data: memoryview, start: int, marker: bytes) -> None:
    """OpenCV may fill missing data with gray. Cameras pad their buffers, so the marker need not be last."""
    if marker not in bytes(data[-16:]) and marker not in bytes(data[start:]):
        raise ImageError("the data is truncated")
