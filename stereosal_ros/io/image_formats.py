"""Decodes the image formats that OpenCV misreads or does not read."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.errors import ImageError
from stereosal_ros.io.image_headers import validate_image_size

PFM_HEADER = re.compile(rb"P([fF])\s+(\d{1,9})\s+(\d{1,9})\s+([-+]?)[-+.\deE]+[ \t]*\r?\n")
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MAX_CHANNEL_COUNT = 4


def read_npy(path: Path) -> NDArray[Any]:
    """Read a NumPy file. It is memory-mapped, so that its size is validated before it is read."""
    try:
        values = np.lib.format.open_memmap(path, "r")
    except ValueError:
        raise ImageError("it is not a complete NumPy file of numbers") from None
    has_image_shape = values.ndim == 2 or (values.ndim == 3 and values.shape[2] in (1, 3, 4))
    if not has_image_shape or values.dtype.kind not in "buif":
        raise ImageError(
            f"it must contain an image of H×W, or H×W×C with 1, 3 or 4 channels, not {values.shape} of "
            f"{values.dtype}"
        )
    validate_image_size(values.shape[1], values.shape[0])
    return np.array(values, values.dtype.newbyteorder("="))


def decode_pfm(data: bytes, header: re.Match[bytes]) -> NDArray[np.float32]:
    """Return the stored values. OpenCV divides them by the header's scale, which data sets do not intend."""
    kind, width, height, sign = header.groups()
    shape = (int(height), int(width), 3 if kind == b"F" else 1)
    validate_image_size(int(width), int(height))
    if len(data) - header.end() < 4 * (count := int(np.prod(shape))):
        raise ImageError("the data is truncated")
    values = np.frombuffer(data, "<f4" if sign == b"-" else ">f4", count, header.end())
    return values.reshape(shape)[::-1].astype(np.float32)  # Rows are stored from the bottom up.


def decode_special_tiff(data: bytes) -> NDArray[Any] | None:
    """Validate a TIFF's size. Decode it if OpenCV misreads its layout, and otherwise return None."""
    import tifffile

    try:
        with tifffile.TiffFile(BytesIO(data)) as file:
            page = file.pages[0].aspage()
            validate_image_size(page.imagewidth, page.imagelength)
            if page.samplesperpixel > _MAX_CHANNEL_COUNT or page.imagedepth > 1:
                raise ImageError(f"it must contain one gray or RGB image, not an array of {page.shape}")
            is_planar = page.samplesperpixel > 1 and page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
            is_inverted = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
            if _is_readable_by_opencv(page, is_planar):
                return None
            if page.compression not in tifffile.TIFF.DECOMPRESSORS:
                if page.samplesperpixel == 1 and not is_inverted:
                    return None
                raise ImageError(
                    f"a TIFF of this layout with {tifffile.COMPRESSION(page.compression).name} compression "
                    "needs the package imagecodecs: install it, or save the image as PNG"
                )
            values = page.asarray()
    except ImageError:
        raise
    except Exception as error:  # tifffile passes on the errors of each codec, and of its own indexing.
        raise ImageError(f"the TIFF is corrupt or unsupported ({str(error)[:100]})") from None
    if is_inverted and values.dtype.kind == "u":
        values = (2**page.bitspersample - 1) - values
    return np.moveaxis(values, 0, 2) if is_planar else values


def _is_readable_by_opencv(page: Any, is_planar: bool) -> bool:
    """OpenCV is preferred, since it has all the common codecs."""
    if page.samplesperpixel >= 3 and page.photometric.name == "MINISBLACK":
        return False
    if page.bitspersample <= 8:
        return True
    if page.samplesperpixel == 2 or page.photometric.name == "MINISWHITE":
        return False
    is_float = page.dtype in (np.float32, np.float64)
    return not is_planar and (page.dtype == np.uint16 or (is_float and page.samplesperpixel in (1, 3)))


def split_mpo(data: bytes) -> list[bytes]:
    """Return the JPEG of each full-size view in a multi-picture file, without thumbnails and gain maps."""
    from PIL import Image

    offsets = []
    try:
        with Image.open(BytesIO(data)) as file:
            mpo: Any = file
            first_format = file.size, file.mode
            for index in range(mpo.n_frames if file.format == "MPO" else 0):
                file.seek(index)
                picture_type = mpo.mpinfo[0xB002][index]["Attribute"]["MPType"]
                is_view = picture_type in ("Multi-Frame Image: (Disparity)", "Undefined")
                if index == 0 or (is_view and (file.size, file.mode) == first_format):
                    offsets.append(mpo.offset)
    except (OSError, ValueError, SyntaxError, EOFError):
        raise ImageError("the multi-picture data is truncated or corrupt") from None
    return [data[offset:] for offset in offsets] or [data]
