import array

import numpy as np
import pytest
from support.rigs import CALIBRATION, CAMERAS, HEIGHT, WIDTH, PipelineHarness, load_motorcycle

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.decoding import decode_image
from stereosal_ros.camera.frames import get_stamp_ns
from stereosal_ros.offline.writers.bag import MESSAGE_FACTORY
from stereosal_ros.pipeline.topics import TOPICS
from stereosal_ros.recordings.bags.reader import get_typestore

STORE = get_typestore()


@pytest.fixture(scope="module")
def output():
    return PipelineHarness().process_images(*load_motorcycle()[:2])


def build_deserialized_messages(output):
    """Return each topic's message after a round trip through CDR."""
    messages = {name: topic.build_message(output, MESSAGE_FACTORY) for name, topic in TOPICS.items()}
    return {
        name: STORE.deserialize_cdr(STORE.serialize_cdr(message, TOPICS[name].type), TOPICS[name].type)
        for name, message in messages.items()
        if message is not None
    }


def get_xyz(vector):
    return vector.x, vector.y, vector.z


def parse_cloud(cloud):
    dtypes = {6: "<u4", 7: "<f4"}
    layout = {field.name: (dtypes[field.datatype], field.offset) for field in cloud.fields}
    assert len(cloud.data) == cloud.row_step == cloud.width * cloud.point_step
    return np.frombuffer(cloud.data, np.dtype(layout))


def test_every_topic_has_image_stamp_and_frame_id(output):
    messages = build_deserialized_messages(output)
    assert messages.keys() == TOPICS.keys()
    odometry, markers = messages.pop("odometry"), messages.pop("markers").markers
    assert (get_stamp_ns(odometry.header), odometry.child_frame_id) == (output.stamp_ns, "left_optical")
    for message in (*messages.values(), *markers):
        assert (get_stamp_ns(message.header), message.header.frame_id) == (output.stamp_ns, "left_optical")


def test_target_topics_match_result(output):
    messages, target = build_deserialized_messages(output), output.target
    assert get_xyz(messages["salient_point"].point) == tuple(target.point)
    assert get_xyz(messages["gaze_direction"].vector) == tuple(target.direction)
    assert get_xyz(messages["salient_pixel"].point) == (target.u, target.v, target.disparity)
    cloud = parse_cloud(messages["targets"])
    assert cloud.dtype.names[:8] == ("x", "y", "z", "u", "v", "disparity", "score", "id")
    assert cloud["id"].tolist() == [listed_target.id for listed_target in output.targets]
    expected_row = (*target.point, target.u, target.v, target.disparity, target.score, target.id)
    assert cloud[0].tolist()[:8] == pytest.approx(expected_row)


@pytest.mark.parametrize(("encoding", "white_level"), [("mono8", 255), ("32FC1", 1)])
def test_map_topics_match_result(encoding, white_level):
    output = PipelineHarness(map_encoding=encoding).process_images(*load_motorcycle()[:2])
    messages = build_deserialized_messages(output)
    for name in ("saliency", "object_saliency", "near", "zero", "far"):
        assert messages[name].encoding == encoding
        np.testing.assert_allclose(
            decode_image(messages[name]) / white_level, getattr(output.result, name), atol=0.002
        )
    assert messages["labels"].encoding == "32SC1"
    np.testing.assert_array_equal(messages["labels"].data.view("<i4"), output.result.labels.ravel())
    assert decode_image(messages["overlay"]).shape == (HEIGHT, WIDTH, 3)


def test_disparity_message_gives_true_range_with_principal_point_offset(output):
    message, truth = build_deserialized_messages(output)["disparity"], load_motorcycle()[2]
    disparity = decode_image(message.image)
    valid = disparity >= message.min_disparity
    np.testing.assert_array_equal(valid, np.isfinite(output.result.disparity))
    assert disparity.max() <= message.max_disparity
    valid_mask = valid & np.isfinite(truth)
    assert (
        np.median(
            np.abs(
                message.f * message.t / disparity[valid_mask] / CALIBRATION.compute_range(truth[valid_mask])
                - 1
            )
        )
        < 0.02
    )


def test_unknown_values_are_not_published():
    left, right, _ = load_motorcycle()
    messages = build_deserialized_messages(PipelineHarness(StereoCameraModel()).process_images(left, right))
    assert TOPICS.keys() - messages.keys() == {"salient_point", "gaze_direction", "odometry"}
    assert np.isnan(parse_cloud(messages["targets"])["z"]).all()
    assert not messages["targets"].is_dense
    assert build_deserialized_messages(PipelineHarness().process_images(right, left))["disparity"].t == 0
    assert (
        not {"near", "zero", "far", "disparity"}
        & build_deserialized_messages(PipelineHarness(layout="single").process_images(left)).keys()
    )
    messages = build_deserialized_messages(PipelineHarness().process_images(0 * left, 0 * right))
    assert messages["targets"].width == 0
    assert "salient_pixel" not in messages


def test_topic_computes_no_other_map():
    output = PipelineHarness().process_images(*load_motorcycle()[:2])
    initial_attributes = set(vars(output.result))
    for name in ("salient_point", "targets", "saliency"):
        TOPICS[name].build_message(output, MESSAGE_FACTORY)
    assert set(vars(output.result)) == initial_attributes


@pytest.mark.ros
def test_rclpy_and_rosbags_messages_are_identical(output):
    serialization = pytest.importorskip("rclpy.serialization", reason="needs ROS 2")

    from stereosal_ros.ros import messages as ros_messages

    factory = ros_messages.MESSAGE_FACTORY
    for topic in ros_messages.INSTALLED_TOPICS.values():
        expected_bytes = bytes(STORE.serialize_cdr(topic.build_message(output, MESSAGE_FACTORY), topic.type))
        deserialized = STORE.deserialize_cdr(
            serialization.serialize_message(topic.build_message(output, factory)), topic.type
        )
        assert bytes(STORE.serialize_cdr(deserialized, topic.type)) == expected_bytes
    header = factory.create_header(5, "camera")
    image = factory.create_image(header, output.image)
    assert isinstance(image.data, array.array)
    np.testing.assert_array_equal(decode_image(image), output.image)
    assert CameraModel.from_info(factory.create_camera_info(header, CAMERAS.right)) == CAMERAS.right
