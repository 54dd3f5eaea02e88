import struct
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rigs import (
    create_compressed_message,
    create_disparity_message,
    create_image_message,
    create_lossless_messages,
    encode_image,
)

from stereosal_ros.camera.decoding import ENCODINGS, decode_image, split_halves
from stereosal_ros.camera.semi_planar_yuv import ENCODING_NAMES
from stereosal_ros.errors import ImageError
from stereosal_ros.io.images import to_uint8

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
ORANGE = np.full((24, 32, 3), (220, 120, 30), np.uint8)


@pytest.mark.parametrize("name", create_lossless_messages(RGB))
def test_lossless_encodings_decode_to_original_image(name):
    image = decode_image(create_lossless_messages(RGB)[name])
    assert image.dtype.isnative
    assert np.abs(to_uint8(image).astype(int) - RGB).max() <= (image.dtype == np.uint16)


@pytest.mark.parametrize(
    ("encoding", "dtype"), [("mono8", "u1"), ("mono16", "u2"), ("16UC1", "u2"), ("32FC1", "f4")]
)
@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("padding", [0, 5])
def test_gray_and_depth_encodings_preserve_values(encoding, dtype, big_endian, padding):
    pixels = (RGB[..., 0].astype(int) * 11).astype(dtype)
    image = decode_image(create_image_message(pixels, encoding, padding, big_endian))
    assert image.dtype == dtype
    np.testing.assert_array_equal(image, pixels)


def create_bayer_mosaic(rgb, pattern):
    tile = np.array(["rgb".index(letter) for letter in pattern]).reshape(2, 2)
    return np.take_along_axis(rgb, np.tile(tile, (12, 16))[..., None], axis=2)[..., 0]


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("bits", [8, 16])
def test_bayer_pattern_is_named_by_first_row(pattern, bits):
    colors = ORANGE.astype(f"u{bits // 8}")
    raw, name = create_bayer_mosaic(colors, pattern), f"bayer_{pattern}{bits}"
    np.testing.assert_array_equal(decode_image(create_image_message(raw, name)), colors)
    message = create_compressed_message(encode_image(raw, ".png"), f"{name}; png compressed ")
    np.testing.assert_array_equal(decode_image(message), colors)


@pytest.mark.parametrize(
    ("encoding", "order"), [("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")]
)
def test_yuv422_decodes_in_both_byte_orders(encoding, order):
    red = {"y": 81, "u": 90, "v": 240}
    pixels = np.tile(np.array([red[letter] for letter in order], np.uint8), (24, 16)).reshape(24, 32, 2)
    image = decode_image(create_image_message(pixels, encoding, padding=4))
    assert np.abs(image.astype(int) - (255, 0, 0)).max() <= 2


@pytest.mark.parametrize(
    "format_name", ["jpg", "jpeg", "", "rgb8; jpeg compressed bgr8", "mono8; png", "rgb8"]
)
def test_compressed_image_ignores_channel_order_in_format(format_name):
    image = decode_image(create_compressed_message(encode_image(ORANGE, ".jpg") + bytes(100), format_name))
    assert np.abs(image.astype(int) - ORANGE).max() <= 3


def test_compressed_depth_decodes_to_millimeters_or_meters():
    millimeters = np.array([[0, 500, 4000]] * 3, np.uint16)
    data = struct.pack("<iff", 0, 0, 0) + encode_image(millimeters, ".png")
    image = decode_image(create_compressed_message(data, "16UC1; compressedDepth png"))
    np.testing.assert_array_equal(image, millimeters)
    scale, offset = 10100.0, -1009.0
    inverse_depth = np.array([[0, scale / 0.5 + offset, scale / 4 + offset]] * 3).astype(np.uint16)
    data = struct.pack("<iff", 0, scale, offset) + encode_image(inverse_depth, ".png")
    meters = decode_image(create_compressed_message(data, "32FC1; compressedDepth"))
    assert meters.dtype == np.float32
    np.testing.assert_allclose(meters[0], [np.nan, 0.5, 4], rtol=1e-3)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (replace(create_image_message(RGB, "rgb8"), encoding="nv99"), "unknown encoding 'nv99'"),
        (replace(create_image_message(RGB, "rgb8"), step=32), "step is 32"),
        (replace(create_image_message(RGB, "rgb8"), height=25), "truncated"),
        (replace(create_image_message(RGB, "rgb8"), width=0), "empty"),
        (create_image_message(RGB[:, :31, :2], "yuyv"), "even width"),
        (create_compressed_message(b"", "jpeg"), "not a JPEG or PNG"),
        (create_compressed_message(b"\0\0\0\1" * 40, "h264"), "not a JPEG or PNG"),
        (create_compressed_message(encode_image(RGB, ".jpg")[:-200], "jpeg"), "truncated"),
        (create_compressed_message(encode_image(RGB, ".png")[:-200], "png"), "truncated"),
        (create_compressed_message(bytes(99), "16UC1; compressedDepth rvl"), "RVL"),
    ],
)
def test_invalid_message_raises_error_with_cause(message, cause):
    with pytest.raises(ImageError, match=cause):
        decode_image(message)


def create_oversized_messages():
    png, jpeg = bytearray(encode_image(RGB, ".png")), bytearray(encode_image(RGB, ".jpg"))
    struct.pack_into(">II", png, 16, 20_000, 20_000)
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 20_000, 20_000)
    raw = replace(create_image_message(RGB, "rgb8"), width=20_000, height=20_000, step=60_000)
    return raw, create_compressed_message(png, "png"), create_compressed_message(jpeg, "jpeg")


@pytest.mark.parametrize("message", create_oversized_messages())
def test_oversized_image_is_rejected_before_allocation(message):
    tracemalloc.start()
    try:
        with pytest.raises(ImageError, match="20000×20000 is past the limit"):
            decode_image(message)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", [*ENCODINGS, *ENCODING_NAMES])
@given(st.integers(0, 5), st.integers(0, 5), st.integers(0, 60))
def test_arbitrary_fields_give_image_or_image_error(encoding, width, height, step):
    message = replace(create_image_message(RGB[:2], encoding), width=width, height=height, step=step)
    with suppress(ImageError):
        assert decode_image(message).shape[:2] == (height, width)


@given(st.sampled_from([".jpg", ".png"]), st.integers(0, 700), st.binary(min_size=1, max_size=6))
def test_corrupt_file_gives_image_or_image_error(suffix, offset, corrupt_bytes):
    data = bytearray(encode_image(RGB, suffix))
    data[offset : offset + len(corrupt_bytes)] = corrupt_bytes
    with suppress(ImageError):
        assert decode_image(create_compressed_message(data, "")).ndim in (2, 3)


def test_side_by_side_image_splits_only_with_even_width():
    left, right = split_halves(np.hstack([RGB, ORANGE]))
    np.testing.assert_array_equal(left, RGB)
    np.testing.assert_array_equal(right, ORANGE)
    with pytest.raises(ImageError, match="even width"):
        split_halves(RGB[:, :31])


def test_bayer_image_that_was_compressed_as_mono8_stays_gray():
    gray = RGB[..., 0]
    message = create_compressed_message(encode_image(gray, ".jpg"), "bayer_rggb8; jpeg compressed mono8")
    np.testing.assert_array_equal(decode_image(message), cv2.imdecode(message.data, cv2.IMREAD_GRAYSCALE))


@pytest.mark.parametrize("encoding", ["nv12", "NV21", "nv24"])
@pytest.mark.parametrize("step_kind", ["width", "padded", "length divided by height"])
def test_semi_planar_yuv_decodes_to_rgb(encoding, step_kind):
    # The top half is red, and the bottom half is blue.
    yuv = np.repeat(np.array([[81, 90, 240], [41, 240, 110]], np.uint8), 12 * 32, axis=0).reshape(24, 32, 3)
    stride = 40 if step_kind == "padded" else 32
    yuv = np.pad(yuv, ((0, 0), (0, stride - 32), (0, 0)))
    chroma = {"nv12": yuv[::2, ::2, 1:], "NV21": yuv[::2, ::2, :0:-1], "nv24": yuv[..., 1:]}[encoding]
    data = np.concatenate([yuv[..., 0].ravel(), chroma.ravel()])
    step = len(data) // 24 if step_kind == "length divided by height" else stride
    message = replace(create_image_message(RGB[..., 0], encoding), data=data, step=step)
    image = decode_image(message).astype(int)
    assert np.abs(image[:12] - (255, 0, 0)).max() <= 2
    assert np.abs(image[12:] - (0, 0, 255)).max() <= 2
    with pytest.raises(ImageError, match="truncated"):
        decode_image(replace(message, data=data[:-40]))


@pytest.mark.parametrize(
    ("sign", "t", "disparity_range"),
    [(1, 0.1, (2, 63)), (-1, -0.1, (-63, -2)), (-1, 0.1, (63, 2))],
    ids=["stereo_image_proc", "ZED in ROS 1", "ZED in ROS 2"],
)
def test_disparity_image_has_holes_outside_its_range(sign, t, disparity_range):
    values = sign * np.array([[1, 2, 8.5, 63, 70, np.inf, np.nan]], np.float32)
    decoded = decode_image(create_disparity_message(values, 200, t, *disparity_range))
    np.testing.assert_array_equal(decoded, [[np.nan, 2, 8.5, 63, np.nan, np.nan, np.nan]])


def test_disparity_image_has_holes_outside_valid_window_and_at_offset_hole_value():
    values = np.array([[30, 40, 30, 41, 42], [30, 43, 44, 45, 46]], np.float32)
    message = create_disparity_message(values, 200, 0.1, 0, 63)
    message.valid_window = replace(message.valid_window, x_offset=1, width=3, height=1)
    np.testing.assert_array_equal(decode_image(message), [[np.nan, 40, np.nan, 41, np.nan], [np.nan] * 5])
