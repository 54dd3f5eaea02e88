import pytest

pytest.importorskip("rclpy")

from rclpy.serialization import serialize_message
from sensor_msgs.msg import CameraInfo
from support.disc_scene import CAMERAS, create_disc_scene, is_on_disc

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.ros.tools.fault_injection import FAULTS, SimulatedCamera

pytestmark = [pytest.mark.ros, pytest.mark.slow]

VIEWS = create_disc_scene()
#: The log text or the diagnostics counter for each fault.
EXPECTED_LOGS = {"truncated data": "truncated", "unknown encoding": "h264", "huge size": "1000000×1000000"}
EXPECTED_COUNTERS = {
    "lost frames": "dropped_unpaired",
    "zero stamps": "dropped_zero_stamp",
    "repeated stamps": "dropped_repeated_stamp",
    "backward stamps": "restarts",
    "jump back": "restarts",
    "truncated data": "dropped_error",
}


@pytest.fixture(scope="module")
def simulated_camera(running_node):
    running_node.camera.destroy_publishers()
    return SimulatedCamera(running_node.ros, [VIEWS], CAMERAS)


@pytest.mark.parametrize("fault", FAULTS)
def test_node_recovers_after_fault(running_node, simulated_camera, fault):
    def inject_fault():
        FAULTS[fault](simulated_camera, 0.2)

    def assert_node_recovers():
        running_node.camera, running_node.stamp_ns = simulated_camera.publisher, simulated_camera.stamp_ns
        running_node.publish_until_output(VIEWS, predicate=is_on_disc)
        simulated_camera.stamp_ns = running_node.stamp_ns

    assert_node_recovers()
    inject_fault()
    if fault in EXPECTED_LOGS:
        running_node.ros.wait_for_log(running_node.process, EXPECTED_LOGS[fault], on_poll=inject_fault)
    if fault in EXPECTED_COUNTERS:
        running_node.wait_for_report(lambda _, values: values[EXPECTED_COUNTERS[fault]], inject_fault)
    assert_node_recovers()
    assert running_node.process.exit_status is None


def test_new_resolution_gives_maps_of_that_size(running_node, simulated_camera):
    running_node.camera, running_node.stamp_ns = simulated_camera.publisher, simulated_camera.stamp_ns
    saliency = running_node.publish_until_output([view[::2, ::2] for view in VIEWS], "saliency")
    assert (saliency.height, saliency.width) == VIEWS[0][::2, ::2].shape[:2]


def test_corrupt_camera_info_drops_no_image(running_node, simulated_camera):
    running_node.camera, running_node.stamp_ns = simulated_camera.publisher, simulated_camera.stamp_ns
    info_publisher = running_node.ros.create_matched_publisher(CameraInfo, "left/camera_info")
    running_node.camera.cameras, pixels = StereoCameraModel(), running_node.collect_output("salient_pixel")
    pixels.clear()

    def publish_with_corrupt_info():
        info_publisher.publish(serialize_message(CameraInfo())[:40])
        running_node.ros.spin_for(0.02)
        running_node.publish_frame(*VIEWS)

    running_node.ros.retry_until(publish_with_corrupt_info, lambda: len(pixels) > 3, "targets")
    assert is_on_disc(pixels[-1])
