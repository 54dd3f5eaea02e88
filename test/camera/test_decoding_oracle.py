"""Compares decoding with cv_bridge. This file imports no other ROS package, so any build of it works."""

import array

import numpy as np
import pytest

from stereosal_ros.camera.decoding import decode_image

cv_bridge = pytest.importorskip("cv_bridge", reason="cv_bridge comes only with a ROS installation")

CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
CHANNELS |= {f"bayer_{pattern}": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")}
CASES = [(f"{name}{8 * size}", f"u{size}", count) for name, count in CHANNELS.items() for size in (1, 2)]
CASES += [("yuv422", "u1", 2), ("yuv422_yuy2", "u1", 2), ("16UC1", "u2", 1), ("32FC1", "f4", 1)]


def create_noise(dtype, channels):
    value_count = 256 if dtype == "u1" else 65536
    return np.random.default_rng(0).integers(0, value_count, (24, 32, channels)).astype(dtype).squeeze()


@pytest.mark.parametrize(("encoding", "dtype", "channels"), CASES)
@pytest.mark.parametrize("big_endian", [False, True])
def test_raw_image_decodes_like_cv_bridge(encoding, dtype, channels, big_endian):
    bridge, pixels = cv_bridge.CvBridge(), create_noise(dtype, channels)
    try:
        message = bridge.cv2_to_imgmsg(pixels, encoding)
    except cv_bridge.CvBridgeError:
        pytest.skip(f"this cv_bridge does not support {encoding}")
    if big_endian:
        message.is_bigendian, message.data = 1, array.array("B", pixels.byteswap().tobytes())
    is_color = channels > 1 or encoding.startswith("bayer")
    expected = bridge.imgmsg_to_cv2(message, f"rgb{8 * pixels.itemsize}" if is_color else "passthrough")
    np.testing.assert_array_equal(decode_image(message), expected)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("channels", [1, 3])
def test_compressed_image_decodes_like_cv_bridge(suffix, channels):
    bridge = cv_bridge.CvBridge()
    message = bridge.cv2_to_compressed_imgmsg(create_noise("u1", channels), suffix)
    expected = bridge.compressed_imgmsg_to_cv2(message, "rgb8" if channels == 3 else "passthrough")
    np.testing.assert_array_equal(decode_image(message), expected)
