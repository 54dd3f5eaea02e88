"""The OAK rig files, against the topics and CameraInfo that depthai-ros publishes."""

from pathlib import Path

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import CameraInfo, Image
from support.disc_scene import DISC_RADIUS, DISC_U, DISC_V, HEIGHT, WIDTH, create_disc_scene

from stereosal_ros.ros.messages import MESSAGE_FACTORY

pytestmark = [pytest.mark.ros, pytest.mark.slow]

RIG_DIRECTORY = Path(__file__).parents[3] / "config/rigs"
VIEWS = create_disc_scene()


def create_oak_info(fx=300.0, cx=160.0, cy=120.0, tx=0.0, distortion=(0.0,) * 14):
    """In both versions P is the camera's own K, and Tx = -fx·baseline is on the left camera."""
    return CameraInfo(
        width=WIDTH,
        height=HEIGHT,
        distortion_model="rational_polynomial",
        d=list(distortion),
        k=[fx, 0.0, cx, 0.0, fx, cy, 0.0, 0.0, 1.0],
        r=np.eye(3).ravel().tolist(),
        p=[fx, 0.0, cx, tx, 0.0, fx, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
    )


def assert_point_without_warning(ros, harness, rig_name, infos, image_topics, views):
    process = ros.start_ready_node("saliency", {}, "--params-file", RIG_DIRECTORY / f"{rig_name}.yaml")
    harness.connect_camera(cameras=None, topics=dict.fromkeys(image_topics, Image))
    for topic, info in infos.items():
        publisher = ros.create_matched_publisher(CameraInfo, topic)
        ros.node.create_timer(0.05, lambda publisher=publisher, info=info: publisher.publish(info))
    point = harness.publish_until_output(views, "salient_point").point
    assert (point.x, point.z) == pytest.approx((0.3, 1.5), abs=0.06)
    harness.wait_for_report(
        lambda status, _: status.level == status.OK, lambda: harness.publish_frame(*views)
    )
    assert "negative" not in process.log


@pytest.mark.parametrize(
    "distortion", [(0.02, -0.01, *(0.0,) * 6), (0.0,) * 14], ids=["depthai-ros 2.12", "depthai-ros 3.3"]
)
def test_oak_rig_gives_points_with_default_driver_topics(ros, harness, distortion):
    depth = cv2.circle(np.full((HEIGHT, WIDTH), 5000, np.uint16), (DISC_U, DISC_V), DISC_RADIUS, 1500, -1)
    header = MESSAGE_FACTORY.create_header(0, "")
    views = [
        MESSAGE_FACTORY.create_image(header, VIEWS[0][..., ::-1], "bgr8"),
        MESSAGE_FACTORY.create_image(header, depth, "16UC1"),
    ]
    infos = {"/oak/rgb/camera_info": create_oak_info(distortion=distortion)}
    topics = ["/oak/rgb/image_raw", "/oak/stereo/image_raw"]
    assert_point_without_warning(ros, harness, "oak", infos, topics, views)


@pytest.mark.parametrize(
    "left_intrinsics",
    [{"fx": 301.5, "cx": 163.0, "cy": 118.0, "tx": -30.15}, {"tx": -30.0}],
    ids=["depthai-ros 2.12", "depthai-ros 3.3"],
)
def test_oak_stereo_rig_gives_points_with_rectified_topics(ros, harness, left_intrinsics):
    infos = {
        "/oak/left/camera_info": create_oak_info(**left_intrinsics),
        "/oak/right/camera_info": create_oak_info(),
    }
    topics = ["/oak/left/image_rect", "/oak/right/image_rect"]
    views = [view[..., 0].copy() for view in VIEWS]
    assert_point_without_warning(ros, harness, "oak_stereo", infos, topics, views)
