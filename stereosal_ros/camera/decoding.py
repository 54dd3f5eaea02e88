"""Decodes Image, CompressedImage and DisparityImage messages, from rclpy or rosbags, to arrays.

cv_bridge is not used here: it needs a ROS installation, and it decompresses images without a size limit.
"""

import re
import struct
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera import semi_planar_yuv
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import ImageError
from stereosal_ros.io.image_headers import validate_image_size
from stereosal_ros.io.images import decompress_image


class _Encoding(NamedTuple):
    dtype: str
    channels: int
    #: OpenCV's conversion code to RGB; None for gray and RGB encodings.
    to_rgb: int | None = None


def _create_encodings(prefix: str, channels: int, to_rgb: int | None = None) -> dict[str, _Encoding]:
    """Return the 8-bit and the 16-bit encoding whose names start with `prefix`."""
    return {f"{prefix}{8 * size}": _Encoding(f"u{size}", channels, to_rgb) for size in (1, 2)}


ENCODINGS = {
    **_create_encodings("mono", 1),
    **_create_encodings("rgb", 3),
    **_create_encodings("bgr", 3, cv2.COLOR_BGR2RGB),
    **_create_encodings("rgba", 4, cv2.COLOR_RGBA2RGB),
    **_create_encodings("bgra", 4, cv2.COLOR_BGRA2RGB),
    # ROS names a Bayer pattern by its first row, and OpenCV by its second.
    **_create_encodings("bayer_rggb", 1, cv2.COLOR_BayerBG2RGB),
    **_create_encodings("bayer_bggr", 1, cv2.COLOR_BayerRG2RGB),
    **_create_encodings("bayer_gbrg", 1, cv2.COLOR_BayerGR2RGB),
    **_create_encodings("bayer_grbg", 1, cv2.COLOR_BayerGB2RGB),
    **dict.fromkeys(("yuv422", "uyvy"), _Encoding("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _Encoding("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    # These encodings specify no channel order. OpenCV programs send them, and use BGR.
    "8uc1": _Encoding("u1", 1),
    "8uc3": _Encoding("u1", 3, cv2.COLOR_BGR2RGB),
    "8uc4": _Encoding("u1", 4, cv2.COLOR_BGRA2RGB),
    "16uc1": _Encoding("u2", 1),
    "16uc3": _Encoding("u2", 3, cv2.COLOR_BGR2RGB),
    "16uc4": _Encoding("u2", 4, cv2.COLOR_BGRA2RGB),
    "32fc1": _Encoding("f4", 1),
}

#: compressed_depth_image_transport writes a format code and two quantization constants before the PNG.
_DEPTH_HEADER = struct.Struct("<iff")


def decode_image(message: Any) -> NDArray[Any]:
    """Decode an Image, CompressedImage or DisparityImage message.

    Returns:
        An H×W gray or depth array, an H×W×3 RGB array, or H×W disparities with NaN in the holes. It may
        share the message's memory.

    Raises:
        ImageError: The encoding is unknown, or the data is truncated, corrupt or too large.
    """
    if is_disparity_image(message):
        return _decode_disparity(message)
    return _decode_compressed(message) if is_compressed(message) else _decode_raw(message)


def is_disparity_image(message: Any) -> bool:
    """Return whether the message is a stereo_msgs/DisparityImage."""
    return hasattr(message, "min_disparity")


def is_compressed(message: Any) -> bool:
    """Return whether the message is a CompressedImage."""
    return hasattr(message, "format")


def validate_image_message(message: Any) -> None:
    """Raise ImageError if the fields of an Image message do not fit its data. Reads no pixels."""
    width, height, step = message.width, message.height, message.step
    validate_image_size(width, height)
    if message.encoding.lower() in semi_planar_yuv.ENCODING_NAMES:
        row_bytes = width
        step, height = semi_planar_yuv.get_row_layout(message)
    else:
        encoding = _get_encoding(message.encoding)
        row_bytes = width * encoding.channels * np.dtype(encoding.dtype).itemsize
    if step < row_bytes:
        raise ImageError(
            f"step is {step}, but a row of {width} {message.encoding} pixels needs {row_bytes} bytes"
        )
    if len(message.data) < (required_bytes := step * (height - 1) + row_bytes):
        raise ImageError(
            f"the data is truncated: it has {len(message.data)} bytes, but a {width}×{message.height} "
            f"{message.encoding} image needs {required_bytes}"
        )


def split_halves(image: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the two halves of a side-by-side image, without copying. An odd width raises ImageError."""
    half_width, remainder = divmod(image.shape[1], 2)
    if remainder:
        raise ImageError(f"a side-by-side image must have an even width, not {image.shape[1]}")
    return image[:, :half_width], image[:, half_width:]


def _get_encoding(name: str) -> _Encoding:
    if name.lower() not in ENCODINGS:
        raise ImageError(
            f"unknown encoding {name[:40]!r}: send mono, rgb, bgr, rgba, bgra or Bayer in 8 or 16 bits, "
            "yuv422, yuv422_yuy2, nv12, nv21, nv24, 16UC1 or 32FC1"
        )
    return ENCODINGS[name.lower()]


def _decode_raw(message: Any) -> NDArray[Any]:
    validate_image_message(message)
    if message.encoding.lower() in semi_planar_yuv.ENCODING_NAMES:
        return semi_planar_yuv.convert_to_rgb(message)
    encoding = _get_encoding(message.encoding)
    native_dtype = np.dtype(encoding.dtype)
    pixels: NDArray[Any] = np.ndarray(
        (message.height, message.width, encoding.channels),
        native_dtype.newbyteorder(">" if message.is_bigendian else "<"),
        np.frombuffer(message.data, np.uint8),
        strides=(message.step, encoding.channels * native_dtype.itemsize, native_dtype.itemsize),
    )
    pixels = np.require(pixels[..., 0] if encoding.channels == 1 else pixels, native_dtype, ["C", "A"])
    return _convert_to_rgb(pixels, message.encoding)


def _convert_to_rgb(pixels: NDArray[Any], encoding_name: str) -> NDArray[Any]:
    encoding, (height, width) = _get_encoding(encoding_name), pixels.shape[:2]
    if encoding.channels == 2 and width % 2:
        raise ImageError(f"a {encoding_name} image must have an even width, not {width}")
    try:
        return pixels if encoding.to_rgb is None else cv2.cvtColor(pixels, encoding.to_rgb)
    except cv2.error as error:  # OpenCV 4.5 interprets a single pixel as a scalar.
        raise ImageError(f"cannot convert a {encoding_name} image of {width}×{height} to RGB") from error


def _decode_compressed(message: Any) -> NDArray[Any]:
    """The channel order is the file's, since `format` may be wrong. It is used only for a Bayer pattern."""
    format_name = message.format.lower()
    if "compresseddepth" in format_name:
        return _decode_compressed_depth(np.frombuffer(message.data, np.uint8), format_name)
    image = decompress_image(message.data)
    bayer_match = re.match(r"bayer_[rgb]{4}(8|16)", format_name)
    # In "bayer_rggb8; jpeg compressed mono8" the publisher has converted the mosaic to gray.
    if bayer_match and image.ndim == 2 and "mono" not in format_name:
        return _convert_to_rgb(image, bayer_match[0])
    return image


def _decode_compressed_depth(data: NDArray[np.uint8], format_name: str) -> NDArray[Any]:
    if "rvl" in format_name:
        raise ImageError(
            "RVL depth images are not supported: set the publisher's compressedDepth format to png"
        )
    image = decompress_image(data[_DEPTH_HEADER.size :])
    if not format_name.startswith("32fc1"):
        return image
    _, scale, offset = _DEPTH_HEADER.unpack_from(data.data)
    inverse_depth = np.where(image > 0, image.astype(np.float32), np.float32(np.nan))
    return scale / (inverse_depth - offset)


def _decode_disparity(message: Any) -> FloatArray:
    """Values outside the message's disparity range or `valid_window` become NaN."""
    if message.image.encoding.lower() != "32fc1":
        raise ImageError(
            f"a DisparityImage must have the encoding 32FC1, not {message.image.encoding[:40]!r}"
        )
    values, window = _decode_raw(message.image), message.valid_window
    min_disparity, max_disparity = message.min_disparity, message.max_disparity
    # The ZED driver sends negative disparities, with either a negative t or a reversed range.
    if message.t < 0 or min_disparity > max_disparity > 0:
        values = np.abs(values)
        min_disparity, max_disparity = sorted((abs(min_disparity), abs(max_disparity)))
    valid_mask = values >= min_disparity
    if max_disparity > min_disparity:
        valid_mask &= values <= max_disparity + 1  # Subpixel refinement can exceed the search range.
    if window.width and window.height:
        # stereo_image_proc adds cx_right − cx to its hole value, but not to min_disparity.
        if window.x_offset and (values[:, 0] == values[0, 0]).all() and values[0, 0] == values.min():
            valid_mask &= values != values[0, 0]
        valid_mask[: window.y_offset] = valid_mask[window.y_offset + window.height :] = False
        valid_mask[:, : window.x_offset] = valid_mask[:, window.x_offset + window.width :] = False
    return np.where(valid_mask, values, np.float32(np.nan))
