"""The message_filters front end, wherever the real packages import."""

from collections import Counter

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.disc_scene import PERIOD_NS, create_disc_scene

pytest.importorskip("message_filters", reason="message_filters comes with ROS, and is not on PyPI")
pytest.importorskip("cv_bridge", reason="cv_bridge comes with ROS, and is not on PyPI")

from stereosal_ros.camera.decoding import ENCODINGS, decode_image
from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.synchronizer import StereoSynchronizer
from stereosal_ros.errors import ImageError
from stereosal_ros.ros.messages import MESSAGE_FACTORY
from stereosal_ros.ros.saliency_node.message_filters_frontend import (
    MessageFiltersSynchronizer,
    decode_with_bridge,
)

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def get_paired_indices(synchronizer_class, arrivals):
    """Return the paired frame indices, with a tolerance above the frame period."""
    synchronizer, pairs = synchronizer_class(Counter()), []
    for side, index in arrivals:
        frame = Frame((index + 1) * PERIOD_NS + 20_000 * (side == "right"), side, list)
        if synchronizer.validate_stamp(side, frame) and (
            pair := synchronizer.add_frame(side, frame, tolerance=0.05)
        ):
            pairs.append(tuple(paired_frame.stamp_ns // PERIOD_NS - 1 for paired_frame in pair))
    return pairs


def create_arrivals(indices):
    return [(side, index) for index in indices for side in ("left", "right")]


@pytest.mark.parametrize(
    ("arrivals", "expected_indices"),
    [
        ([*create_arrivals([0, 1]), ("left", 2), *create_arrivals([3, 4])], [0, 1, 3, 4]),
        (
            [*create_arrivals([0, 1]), ("left", 2), ("right", 3), ("left", 3), *create_arrivals([4])],
            [0, 1, 3, 4],
        ),
        (
            [*create_arrivals([500]), *(("left", n) for n in range(501, 540)), *create_arrivals([0, 1, 2])],
            [500, 0, 1, 2],
        ),
        ([*create_arrivals([0]), ("left", 1), ("left", 2), ("right", 1), ("right", 2)], [0, 1, 2]),
    ],
    ids=["lost frame", "lost frame, then right first", "jump back with a full queue", "late camera"],
)
def test_both_frontends_give_same_pairs(arrivals, expected_indices):
    assert (
        get_paired_indices(MessageFiltersSynchronizer, arrivals)
        == get_paired_indices(StereoSynchronizer, arrivals)
        == [(n, n) for n in expected_indices]
    )


@pytest.mark.parametrize("padding", [0, 2, 24])
@pytest.mark.parametrize("is_bigendian", [0, 1])
@pytest.mark.parametrize("name", ENCODINGS)
def test_both_frontends_decode_identically(name, is_bigendian, padding):
    encoding = ENCODINGS[name]
    row_bytes = 48 * encoding.channels * np.dtype(encoding.dtype).itemsize
    byte_array = np.random.default_rng(0).integers(64, size=(40, row_bytes + padding), dtype=np.uint8)
    message = MESSAGE_FACTORY.create_image(
        MESSAGE_FACTORY.create_header(0, ""), byte_array, name.upper() if name[0].isdigit() else name
    )
    message.width, message.is_bigendian = 48, is_bigendian
    np.testing.assert_array_equal(decode_with_bridge(message), decode_image(message))


def test_plain_image_is_decoded_by_cv_bridge(monkeypatch):
    monkeypatch.delattr("stereosal_ros.ros.saliency_node.message_filters_frontend.decode_image")
    view = create_disc_scene()[0]
    message = MESSAGE_FACTORY.create_image(MESSAGE_FACTORY.create_header(0, ""), view[..., ::-1], "bgr8")
    np.testing.assert_array_equal(decode_with_bridge(message), view)


def test_truncated_image_is_rejected():
    message = MESSAGE_FACTORY.create_image(MESSAGE_FACTORY.create_header(0, ""), create_disc_scene()[0])
    message.height += 1
    with pytest.raises(ImageError, match="truncated"):
        decode_with_bridge(message)


def test_node_outputs_match_for_both_frontends(running_node):
    outputs = []
    for frontend in ("builtin", "message_filters"):
        assert running_node.ros.set_parameter("frontend", frontend).successful
        running_node.publish_until_output(create_disc_scene(), "salient_point")
        running_node.stamp_ns //= 2  # Resets the tracker.
        outputs.append(
            [
                running_node.publish_until_output(create_disc_scene(), "salient_point").point,
                running_node.publish_until_output(create_disc_scene(), "saliency").data,
            ]
        )
    assert outputs[0] == outputs[1]
