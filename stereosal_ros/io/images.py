"""Reads and writes image files and their bytes, as gray or RGB arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import MAX_PIXELS, FloatArray
from stereosal_ros.errors import ImageError
from stereosal_ros.io import image_formats
from stereosal_ros.io.bit_depth import remove_hot_pixels
from stereosal_ros.io.image_headers import (
    validate_image_size,
    validate_other_header,
    validate_png_or_jpeg_header,
)

#: The size of the largest image with four float32 channels.
_MAX_FILE_BYTES = 16 * MAX_PIXELS
_SUFFIXES_WITH_16_BITS = (".png", ".tif", ".tiff", ".pgm", ".ppm")


def read_image(path: Path | str, keep_alpha: bool = False) -> NDArray[Any]:
    """Read an image file or a NumPy .npy file.

    Returns:
        An H×W gray or H×W×3 RGB array with the file's bit depth. With `keep_alpha`, a file that has an alpha
        channel gives H×W×4.

    Raises:
        ImageError: The file is missing, corrupt or too large.
    """
    with _validate_file(Path(path)):
        if Path(path).suffix.lower() == ".npy":
            return _normalize_array(image_formats.read_npy(Path(path)), keep_alpha)
        return _decode_file(Path(path).read_bytes(), keep_alpha)


def read_views(path: Path | str) -> list[NDArray[Any]]:
    """Read the left and right view of an MPO stereo photo, or the one image of any other file.

    Raises:
        ImageError: As in `read_image`, or the photo has more than two views.
    """
    first_view = read_image(path)
    with _validate_file(Path(path)):
        data = Path(path).read_bytes()
        other_views = image_formats.split_mpo(data)[1:] if data.startswith(b"\xff\xd8") else []
        if len(other_views) > 1:
            raise ImageError(f"it has {len(other_views) + 1} views: save the two to use as separate files")
        return [first_view, *map(decompress_image, other_views)]


def write_image(path: Path | str, image: NDArray[Any]) -> None:
    """Write a gray or RGB array in the format of the path's suffix. Floats in [0, 1] are written as 8 bits.

    Raises:
        ImageError: The suffix is not that of an image format.
    """
    path = Path(path)
    if not cv2.haveImageWriter(str(path)):
        raise ImageError(f"cannot write {path}: '{path.suffix}' is not an image format; use .png or .jpg")
    path.write_bytes(encode_image(image, path.suffix))


def encode_image(image: NDArray[Any], suffix: str) -> bytes:
    """Return the content of the file that `write_image` writes for `suffix`."""
    keeps_16_bits = image.dtype == np.uint16 and suffix.lower() in _SUFFIXES_WITH_16_BITS
    return cv2.imencode(suffix, _swap_red_and_blue(image if keeps_16_bits else to_uint8(image)))[1].tobytes()


def decompress_image(data: Any) -> NDArray[Any]:
    """Decode the bytes of a JPEG or PNG file to a gray or RGB array.

    Raises:
        ImageError: The data has another format, or is truncated, corrupt or too large.
    """
    if not validate_png_or_jpeg_header(np.frombuffer(data, np.uint8).data):
        raise ImageError("the data is not a JPEG or PNG image")
    return _decode_with_opencv(data)


def to_uint8(image: NDArray[Any]) -> NDArray[np.uint8]:
    """Convert a view or map to 8 bits. Floats span [0, 1], and uint16 the number of bits that it uses."""
    if image.dtype == np.uint8:
        return image
    if image.dtype.kind == "f":
        return cv2.convertScaleAbs(image, alpha=255)
    if image.dtype == np.uint16:
        image, _ = remove_hot_pixels(image)
    white_level = 2 ** max(8, int(image.max()).bit_length()) - 1
    return cv2.convertScaleAbs(image, alpha=255 / white_level)


def convert_to_units(values: NDArray[Any], scale: float) -> FloatArray:
    """Divide a depth or disparity image by `scale`, and set its holes to NaN.

    Holes are infinite floats, integer 0, saturated uint16, and the negative hole value of OpenCV's matchers.

    Raises:
        ImageError: The image is color-mapped.
    """
    values = require_gray(values)
    valid_mask = np.isfinite(values) if values.dtype.kind == "f" else values != 0
    if values.dtype == np.uint16:
        valid_mask &= values != np.iinfo(np.uint16).max
    elif values.dtype == np.int16 and (min_value := values.min()) < 0 and min_value % 16 == 0:
        valid_mask &= values != min_value
    return np.where(valid_mask, values.astype(np.float32) / np.float32(scale), np.float32(np.nan))


def is_color_image(values: NDArray[Any]) -> bool:
    """Return whether `values` has channels that differ."""
    tolerance = 2 if values.dtype == np.uint8 else 0  # For JPEG's chroma rounding.
    return values.ndim == 3 and not np.allclose(
        values, values[..., :1].astype(np.float64), rtol=0, atol=tolerance, equal_nan=True
    )


def require_gray(values: NDArray[Any]) -> NDArray[Any]:
    """Return one channel of a depth or disparity image. Raise ImageError if its channels differ."""
    if values.ndim == 2:
        return values
    if is_color_image(values):
        raise ImageError(
            "the depth or disparity image is in color, and a color map does not give its values: save the "
            "values as a 16-bit gray PNG, or as PFM or .npy"
        )
    return values[..., 0]


@contextmanager
def _validate_file(path: Path) -> Iterator[None]:
    """Reject an oversized file, and add the path to the errors of the block."""
    try:
        if (byte_count := path.stat().st_size) > _MAX_FILE_BYTES:
            raise ImageError(
                f"its {byte_count / 1e6:.0f} MB exceed the limit of {_MAX_FILE_BYTES / 1e6:.0f} MB"
            )
        yield
    except OSError as error:
        raise ImageError(f"cannot read {path}: {error.strerror}") from None
    except ImageError as error:
        raise ImageError(f"cannot read {path}: {error}") from None


def _decode_file(data: bytes, keep_alpha: bool) -> NDArray[Any]:
    image: NDArray[Any] | None = None
    if pfm_header := image_formats.PFM_HEADER.match(data):
        image = image_formats.decode_pfm(data, pfm_header)
    elif data.startswith(image_formats.TIFF_SIGNATURES):
        image = image_formats.decode_special_tiff(data)
    elif not validate_png_or_jpeg_header(memoryview(data)):
        validate_other_header(data)
    return _normalize_array(_decode_with_opencv(data, keep_alpha) if image is None else image, keep_alpha)


def _decode_with_opencv(data: Any, keep_alpha: bool = False) -> NDArray[Any]:
    flags = cv2.IMREAD_UNCHANGED if keep_alpha else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise ImageError("the data is not an image, or is corrupt")
    validate_image_size(image.shape[1], image.shape[0])
    return image[..., [2, 1, 0, 3]] if image.shape[2:] == (4,) else _swap_red_and_blue(image)


def _normalize_array(image: NDArray[Any], keep_alpha: bool) -> NDArray[Any]:
    """Convert to the shapes and float types that OpenCV's functions accept."""
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] < 3 else image[..., : 4 if keep_alpha else 3]
    is_supported_float = image.dtype == np.float32 or (image.dtype == np.float64 and image.ndim == 2)
    return np.ascontiguousarray(
        image, np.float32 if image.dtype.kind == "f" and not is_supported_float else None
    )


def _swap_red_and_blue(image: NDArray[Any]) -> NDArray[Any]:
    if image.ndim == 2:
        return image
    if image.dtype not in (np.uint8, np.uint16, np.float32):
        return image[..., 2::-1]
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
