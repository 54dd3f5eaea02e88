import json

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from stereo_msgs.msg import DisparityImage
from support.disc_scene import (
    CALIBRATION,
    CAMERAS,
    DISC_DISPARITY,
    DISC_RADIUS,
    DISC_U,
    DISC_V,
    PERIOD_NS,
    create_disc_scene,
    is_on_disc,
)

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.ros.messages import MESSAGE_FACTORY

pytestmark = [pytest.mark.ros, pytest.mark.slow]

VIEWS = create_disc_scene()
RANGE = CALIBRATION.compute_range(DISC_DISPARITY)


@pytest.fixture
def set_parameters(running_node):
    """Sets parameters for one test."""
    original_values = {}

    def apply_parameters(**parameters):
        for name, value in parameters.items():
            original_values.setdefault(name, running_node.ros.get_parameter(name))
            assert running_node.ros.set_parameter(name, value).successful
        running_node.wait_for_warmup()

    yield apply_parameters
    apply_parameters(**original_values)


def has_range(distance):
    return lambda message: message.point.z == pytest.approx(distance, rel=0.03)


def test_missing_images_error_lists_existing_topics(running_node):
    running_node.connect_camera(topics={"cam0/image_raw": Image})
    status, _ = running_node.wait_for_report(
        lambda status, _: "/cam0/image_raw" in status.message and "no publisher" in status.message
    )
    assert status.level == status.ERROR
    assert "0 on /left/image_rect (no publisher)" in status.message
    assert "/stereosal/saliency" not in status.message
    running_node.ros.wait_for_log(running_node.process, status.message)


def test_unsynchronized_cameras_error_reports_skew(running_node):
    running_node.connect_camera()

    def publish_unsynchronized():
        running_node.publish_frame(VIEWS[0], None)
        running_node.camera.publish_frame(running_node.stamp_ns + PERIOD_NS // 2, None, VIEWS[1])

    _, values = running_node.wait_for_report(
        lambda status, _: "ms apart" in status.message, publish_unsynchronized
    )
    assert values["received_left"] > 0
    assert values["input_rate_hz"] == 0


@pytest.mark.parametrize("reliability", [ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE])
def test_qos_adapts_to_restarted_camera(running_node, reliability):
    running_node.connect_camera(qos=QoSProfile(depth=5, reliability=reliability))

    def has_matching_qos():
        subscriptions = running_node.ros.node.get_subscriptions_info_by_topic("left/image_rect")
        return [subscription.qos_profile.reliability for subscription in subscriptions] == [reliability]

    running_node.ros.wait_until(has_matching_qos, "the subscription to adapt its QoS")
    assert is_on_disc(running_node.publish_until_output(VIEWS))


def test_lost_frame_shifts_no_later_pair(running_node):
    running_node.connect_camera()
    running_node.publish_until_output(VIEWS)
    running_node.publish_frame(VIEWS[0], None)
    # The disc moves, so views from different stamps would give another disparity.
    for column in range(DISC_U, DISC_U + 30, 6):
        assert running_node.publish_until_output(create_disc_scene(column)).point.z == pytest.approx(
            DISC_DISPARITY, abs=1
        )


@pytest.mark.parametrize(("suffix", "extension"), [("", ".png"), ("/compressed", ".jpg")])
def test_compressed_images_give_correct_range(running_node, suffix, extension):
    topics = {f"{side}/image_rect{suffix}": CompressedImage for side in ("left", "right")}
    # image_transport advertises every transport of every image, including unusable ones.
    running_node.connect_camera(
        topics=topics | {"left/image_rect/compressedDepth": CompressedImage}, qos=qos_profile_sensor_data
    )
    files = [cv2.imencode(extension, view[..., ::-1])[1] for view in VIEWS]
    messages = [
        CompressedImage(format=extension[1:], data=MESSAGE_FACTORY.create_byte_array(file)) for file in files
    ]
    running_node.publish_until_output(messages, "salient_point", has_range(RANGE))


def test_latched_camera_info_under_image_topic_is_used(running_node, set_parameters):
    running_node.connect_camera(cameras=None)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    double_baseline_cameras = StereoCameraModel.from_calibration(
        type(CALIBRATION)(CALIBRATION.fx, CALIBRATION.fy, CALIBRATION.cx, CALIBRATION.cy, 0.2), 320, 240
    )
    for side, camera in double_baseline_cameras._asdict().items():
        publisher = running_node.ros.node.create_publisher(
            CameraInfo, f"multisense/{side}/image_rect/camera_info", latched
        )
        publisher.publish(
            MESSAGE_FACTORY.create_camera_info(MESSAGE_FACTORY.create_header(1, "left_optical"), camera)
        )
    topics = {f"multisense/{side}/image_rect": Image for side in ("left", "right")}
    running_node.connect_camera(cameras=None, topics=topics)
    set_parameters(
        **dict(zip(("left_topic", "right_topic"), topics, strict=True)),
        left_info_topic="absent",
        right_info_topic="absent",
    )
    running_node.publish_until_output(VIEWS, "salient_point", has_range(2 * RANGE))


def test_side_by_side_layout_gives_correct_range(running_node, set_parameters):
    running_node.connect_camera(topics={"left/image_rect": Image})
    set_parameters(layout="side_by_side")
    running_node.publish_until_output([np.hstack(VIEWS)], "salient_point", has_range(RANGE))


@pytest.mark.parametrize(
    ("preset", "dtype", "units_per_meter"),
    [("live", np.uint16, 1000), ("live", np.float32, 1), ("wang-hou", np.uint16, 1000)],
)
def test_depth_layout_gives_correct_range(running_node, set_parameters, preset, dtype, units_per_meter):
    running_node.connect_camera(
        StereoCameraModel(CAMERAS.left), topics={"left/image_rect": Image, "depth/image_rect": Image}
    )
    set_parameters(layout="depth", preset=preset)
    depth = cv2.circle(
        np.full(VIEWS[0].shape[:2], 4 * units_per_meter, dtype),
        (DISC_U, DISC_V),
        DISC_RADIUS,
        2 * units_per_meter,
        -1,
    )
    depth[:20] = 0
    message = MESSAGE_FACTORY.create_image(
        MESSAGE_FACTORY.create_header(0, ""), depth, "16UC1" if units_per_meter > 1 else "32FC1"
    )
    running_node.publish_until_output([VIEWS[0], message], "salient_point", has_range(2))


@pytest.mark.parametrize(("name", "value"), [("frame_skip", 2), ("max_rate", 10)])
def test_throttled_pairs_are_counted(running_node, set_parameters, name, value):
    running_node.connect_camera()
    set_parameters(**{name: value})
    running_node.wait_for_report(
        lambda _, values: values[f"dropped_{name}"] >= 2, lambda: running_node.publish_frame(*VIEWS)
    )
    assert is_on_disc(running_node.publish_until_output(VIEWS))


@pytest.mark.parametrize("frontend", ["builtin", "message_filters"])
def test_disparity_image_gives_range_from_its_own_baseline(running_node, set_parameters, frontend):
    if frontend == "message_filters":
        pytest.importorskip("cv_bridge")
    topics = {"left/image_rect": Image, "disparity": DisparityImage}
    running_node.connect_camera(StereoCameraModel(CAMERAS.left), topics=topics)
    set_parameters(layout="disparity", depth_topic="disparity", frontend=frontend)
    disparity = cv2.circle(np.full(VIEWS[0].shape[:2], 6, np.float32), (DISC_U, DISC_V), DISC_RADIUS, 20, -1)
    disparity[:20] = -1
    image = MESSAGE_FACTORY.create_image(MESSAGE_FACTORY.create_header(0, ""), disparity)
    message = DisparityImage(image=image, f=300.0, t=0.16, min_disparity=0.0, max_disparity=63.0)
    running_node.publish_until_output([VIEWS[0], message], "salient_point", has_range(300 * 0.16 / 20))


def test_setting_calibration_file_again_reloads_it(running_node, set_parameters, tmp_path):
    def write_calibration(baseline):
        camera = {
            "camera_model": "pinhole",
            "intrinsics": [300, 300, 160, 120],
            "distortion_model": "radtan",
            "distortion_coeffs": [0, 0, 0, 0],
            "resolution": [320, 240],
        }
        right_from_left = np.eye(4)
        right_from_left[0, 3] = -baseline
        path.write_text(
            json.dumps({"cam0": camera, "cam1": {**camera, "T_cn_cnm1": right_from_left.tolist()}})
        )

    path = tmp_path / "camchain.yaml"
    running_node.connect_camera(cameras=None)
    for baseline in (0.1, 0.2):
        write_calibration(baseline)
        set_parameters(calibration_file=str(path))
        running_node.publish_until_output(VIEWS, "salient_point", has_range(RANGE * baseline / 0.1))
    path.write_text("cam0: [")
    assert path.name in running_node.ros.set_parameter("calibration_file", str(path)).reason
    running_node.publish_until_output(VIEWS, "salient_point", has_range(2 * RANGE))
