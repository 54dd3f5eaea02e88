import os
import signal
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

pytest.importorskip("rclpy")

from rclpy.qos import qos_profile_sensor_data
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import Image
from support.disc_scene import CALIBRATION, DISC_DISPARITY, HEIGHT, WIDTH, create_disc_scene, is_on_disc
from support.node_harness import STARTUP_TIMEOUT

from stereosal_ros.camera.calibration.files import load_cameras
from stereosal_ros.camera.decoding import decode_image
from stereosal_ros.camera.frames import get_stamp_ns
from stereosal_ros.io.images import read_image
from stereosal_ros.ros.messages import INSTALLED_TOPICS, MESSAGE_FACTORY
from stereosal_ros.ros.saliency_node.warmup import COMPILE_NOTICE
from stereosal_ros.ros.tools.sandbox import get_profile_variable

pytestmark = [pytest.mark.ros, pytest.mark.slow]

#: The topics whose header has the image's frame.
OPTICAL_TOPICS = [name for name in INSTALLED_TOPICS if name not in ("markers", "odometry")]


def test_every_topic_describes_the_input_pair(running_node):
    views = create_disc_scene()
    outputs = {name: running_node.publish_until_output(views, name) for name in OPTICAL_TOPICS}
    for message in outputs.values():
        assert message.header.frame_id == "left_optical"
    for image in (
        *map(outputs.get, ("saliency", "near", "zero", "far", "overlay")),
        outputs["disparity"].image,
    ):
        assert (image.width, image.height) == (WIDTH, HEIGHT)
    assert is_on_disc(outputs["salient_pixel"])
    assert outputs["salient_point"].point.z == pytest.approx(
        CALIBRATION.compute_range(DISC_DISPARITY), rel=0.03
    )
    assert outputs["gaze_direction"].vector.x > 0
    assert outputs["targets"].width >= 1


def test_diagnostics_report_rates_latency_and_reuse(running_node):
    views = create_disc_scene()
    status, values = running_node.wait_for_report(
        lambda status, values: status.level == status.OK and values["output_rate_hz"] and values["reused"],
        on_poll=lambda: running_node.publish_frame(*views),
    )
    assert status.name == "stereosal: pipeline"
    assert 0 < values["latency_median_ms"] <= values["latency_p95_ms"]
    assert values["received_left"] >= values["paired"] >= values["processed"] > 0
    assert values["skew_ms"] == values["dropped_error"] == 0


def test_black_pair_gives_maps_and_no_target(running_node):
    black = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    running_node.publish_until_output((black, black), "targets", lambda targets: targets.width == 0)
    assert decode_image(running_node.publish_until_output((black, black), "saliency")).max() == 0


def test_bias_image_moves_target(running_node):
    views, bias = (
        create_disc_scene(90, 230),
        running_node.ros.create_matched_publisher(Image, "stereosal/bias"),
    )
    for column, weights in ((90, [[255, 0]]), (230, [[0, 255]])):
        message = MESSAGE_FACTORY.create_image(
            MESSAGE_FACTORY.create_header(0, ""), np.array(weights, np.uint8)
        )
        bias.publish(message)
        running_node.publish_until_output(views, predicate=partial(is_on_disc, column=column))


@pytest.mark.parametrize("preset", ["wang-hou", "wang-itti", "wang-aim", "paper-a"])
def test_preset_change_at_run_time_switches_model(running_node, preset):
    before = decode_image(running_node.publish_until_output(create_disc_scene(), "saliency"))
    assert running_node.ros.set_parameter("preset", preset).successful
    running_node.ros.wait_for_log(running_node.process, f"ready, with the preset {preset}", STARTUP_TIMEOUT)
    point = running_node.publish_until_output(create_disc_scene(), "salient_point").point
    assert point.z == pytest.approx(CALIBRATION.compute_range(DISC_DISPARITY), rel=0.05)
    assert not np.array_equal(
        decode_image(running_node.publish_until_output(create_disc_scene(), "saliency")), before
    )


def test_kitti_gives_every_output_with_correct_range(ros, harness, data_directory):
    kitti = data_directory / "kitti"
    cameras = load_cameras(kitti / "calib_cam_to_cam.txt")
    focal_baseline = cameras.left.p[3] - cameras.right.p[3]
    node = ros.start_ready_node()
    harness.connect_camera(cameras)
    pairs = [
        [read_image(path), read_image(str(path).replace("image_02", "image_03"))]
        for path in sorted((kitti / "image_02").rglob("*.png"))
    ]
    for name in OPTICAL_TOPICS:
        harness.publish_until_output(pairs[0], name)
    errors = []
    for views in pairs:
        stamp = get_stamp_ns(harness.publish_until_output(views, "overlay").header)

        def find_pair_output(name, stamp=stamp):
            return next(
                (
                    message
                    for message in harness.collect_output(name)
                    if get_stamp_ns(message.header) == stamp
                ),
                None,
            )

        outputs = {
            name: ros.wait_until(lambda n=name: find_pair_output(n), name)
            for name in OPTICAL_TOPICS
            if name != "salient_point"
        }
        assert {message.header.frame_id for message in outputs.values()} == {"left_optical"}
        for name in ("saliency", "near", "zero", "far", "overlay"):
            assert decode_image(outputs[name]).shape[:2] == views[0].shape[:2]
        pixel = outputs["salient_pixel"].point
        if np.isfinite(pixel.z):
            point = ros.wait_until(lambda: find_pair_output("salient_point"), "the point").point
            assert point.z == pytest.approx(focal_baseline / pixel.z, rel=1e-3)
            assert point.x / point.z == pytest.approx(
                (pixel.x - cameras.left.p[2]) / cameras.left.p[0], abs=1e-3
            )
            errors.append(abs(pixel.z - _compute_sgbm_disparity(views, round(pixel.x), round(pixel.y))))
    assert len(errors) >= len(pairs) / 2
    assert np.nanmedian(errors) < 2
    assert node.stop() == 0


def _compute_sgbm_disparity(views, u, v):
    """Return the disparity at (u, v) from an independent matcher."""
    padded = [cv2.copyMakeBorder(view, 0, 0, 128, 0, cv2.BORDER_REPLICATE) for view in views]
    disparity = cv2.StereoSGBM.create(0, 128, 5, 600, 2400).compute(*padded)[:, 128:] / 16
    window = disparity[max(0, v - 4) : v + 5, max(0, u - 4) : u + 5]
    return np.median(window[window > 0]) if (window > 0).any() else np.nan


def test_missing_camera_info_gives_pixels_and_one_warning(ros, harness):
    node = ros.start_ready_node(
        "saliency", {}, "-r", "left/image_rect:=a/rect", "-r", "right/image_rect:=b/rect"
    )
    harness.connect_camera(
        cameras=None, topics={"a/rect": Image, "b/rect": Image}, qos=qos_profile_sensor_data
    )
    rays = harness.collect_output("gaze_direction")
    for _ in range(5):
        assert is_on_disc(harness.publish_until_output(create_disc_scene()))
    status, _ = harness.wait_for_report(
        lambda status, _: "camera_info" in status.message, lambda: harness.publish_frame(*create_disc_scene())
    )
    os.kill(node.pid, signal.SIGTERM)
    assert ros.wait_for_exit(node) == 0
    assert node.log.count(status.message) == 1
    assert not rays


def test_fast_dds_profile_enlarges_shared_memory(ros):
    if get_rmw_implementation_identifier() != "rmw_fastrtps_cpp":
        pytest.skip("the middleware is not Fast DDS")
    ros.environment[get_profile_variable()] = str(Path(__file__).parents[3] / "config/fastdds.xml")
    node = ros.start_ready_node()
    assert ros.get_parameter("preset") == "live"
    segments = [
        message for message in psutil.Process(node.pid).memory_maps() if message.path.startswith("/dev/shm")
    ]
    assert max(segment.size for segment in segments) >= 2**24


def test_cold_cache_is_logged_and_sigint_interrupts_compilation(ros, tmp_path):
    ros.environment["NUMBA_CACHE_DIR"] = str(tmp_path)
    node = ros.start_node()
    ros.wait_for_log(node, COMPILE_NOTICE, STARTUP_TIMEOUT)
    assert node.stop() == 0
    assert "ready" not in node.log
    assert "Traceback" not in node.log


def test_missing_rclpy_error_names_the_extra(ros):
    program = (
        "import sys; sys.modules['rclpy'] = None\n"
        "from stereosal_ros.ros.main import run_saliency_node; run_saliency_node()"
    )
    node = ros.start_process(sys.executable, "-c", program)
    assert ros.wait_for_exit(node) == 1
    assert node.log.count("\n") == 1
    assert '".[ros]"' in node.log


def test_setting_calibration_file_again_reloads_it(running_node, tmp_path):
    ros = running_node.ros
    path, camera = tmp_path / "calib.txt", running_node.camera.cameras.left
    left_p = " ".join(map(str, camera.p))
    try:
        for baseline in (0.2, 0.3):
            right_p = " ".join(map(str, (*camera.p[:3], -camera.p[0] * baseline, *camera.p[4:])))
            path.write_text(f"P2: {left_p}\nP3: {right_p}\n")
            assert ros.set_parameter("calibration_file", str(path)).successful
            running_node.publish_until_output(
                create_disc_scene(), "disparity", lambda message, t=baseline: message.t == pytest.approx(t)
            )
    finally:
        ros.set_parameter("calibration_file", "")
