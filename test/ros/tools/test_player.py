import numpy as np
import pytest

pytest.importorskip("rclpy")

from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from support import recordings
from support.node_harness import STARTUP_TIMEOUT, STEREOSAL
from support.poses import create_driving_rows

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, get_stamp_ns
from stereosal_ros.io.images import write_image
from stereosal_ros.ros.tools.demo import parse_target_cloud

pytestmark = [pytest.mark.ros, pytest.mark.slow]

FRAME_COUNT = 8
COLUMNS = ("u", "v", "disparity", "x", "y", "z", "score", "id")


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return recordings.write_ros2(
        tmp_path_factory.mktemp("bag") / "ball", recordings.create_stereo_messages(FRAME_COUNT)
    )


def assert_node_equals_replay(ros, harness, directory, source, parameters, *options):
    parameter_file = directory / "parameters.yaml"
    parameter_file.write_text(f"stereosal: {{ros__parameters: {parameters}}}")
    node = ros.start_ready_node("saliency", {}, "--params-file", parameter_file)
    clouds = harness.collect_output("targets")
    replay = ros.start_process(
        *STEREOSAL, "replay", source, *options, "--params-file", parameter_file, "-o", directory / "replay"
    )
    assert ros.wait_for_exit(replay) == 0, replay.log
    _, rows = recordings.read_results(directory / "replay")
    # A busy machine makes the node skip pairs, as it should. Then a new node gets them more slowly.
    for rate in (0.5, 0.1, 0.02):
        clouds.clear()
        assert ros.wait_for_exit(ros.start_process(*STEREOSAL, "play", source, *options, "--rate", rate)) == 0
        harness.wait_for_report(lambda _, values: values["input_rate_hz"] == values["output_rate_hz"] == 0)
        if len(clouds) == len(rows):
            break
        node.stop()
        node = ros.start_ready_node("saliency", {}, "--params-file", parameter_file)
    assert [get_stamp_ns(cloud.header) for cloud in clouds] == [int(row["stamp_ns"]) for row in rows]
    published = [parse_target_cloud(cloud)[0][list(COLUMNS)].tolist() for cloud in clouds]
    replayed = [[float(row[name] or "nan") for name in COLUMNS] for row in rows]
    np.testing.assert_allclose(published, replayed, atol=1e-3)
    assert any(row["z"] for row in rows)
    return rows


def test_node_targets_equal_replay(ros, harness, bag, tmp_path):
    rows = assert_node_equals_replay(ros, harness, tmp_path, bag, {"frame_skip": 1})
    assert len(rows) == FRAME_COUNT / 2


def test_node_targets_equal_replay_on_unrectified_rig(ros, harness, data_directory, tmp_path):
    assert_node_equals_replay(
        ros, harness, tmp_path, data_directory / "euroc", {"rectify": "on"}, "--end", 0.4
    )


def test_publish_poses_publishes_recorded_odometry(ros, tmp_path):
    bag = recordings.write_mcap(tmp_path / "a.mcap", create_driving_rows(), "ros1")
    messages = ros.collect_messages(Odometry, "/robot/odom")
    for side in ("left", "right"):
        ros.collect_messages(Image, f"{side}/image_rect")
    assert ros.wait_for_exit(ros.start_process(*STEREOSAL, "play", bag, "--publish-poses")) == 0
    ros.wait_until(lambda: len(messages) == 5, "the odometry")
    assert [message.pose.pose.position.x for message in messages] == pytest.approx(
        [-0.05, 0.05, 0.15, 0.25, 0.35]
    )


def test_publish_poses_latches_static_transforms_for_late_subscribers(ros, tmp_path):
    tf_message_class = pytest.importorskip("tf2_msgs.msg").TFMessage
    bag = recordings.write_mcap(tmp_path / "a.mcap", create_driving_rows())
    messages = ros.collect_messages(tf_message_class, "/tf")
    ros.start_process(*STEREOSAL, "play", bag, "--publish-poses", "--loop", "--wait", 0)
    ros.wait_until(lambda: messages, "TF", STARTUP_TIMEOUT)
    qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    static_messages = ros.collect_messages(tf_message_class, "/tf_static", qos)
    ros.wait_until(lambda: static_messages, "static TF")
    assert [topic[0].transforms[0].child_frame_id for topic in (messages, static_messages)] == [
        "base",
        "camera",
    ]


def test_loop_repeats_stamps_and_publishes_clock_at_rate(ros, bag):
    left_images, right_images = (
        ros.collect_messages(Image, f"head/{side}/image_rect") for side in ("left", "right")
    )
    clock_messages = ros.collect_messages(Clock, "/clock")
    player = ros.start_process(
        *STEREOSAL, "play", bag, "--loop", "--clock", "--rate", 2, "--namespace", "head"
    )
    ros.wait_until(lambda: left_images, "the first image", STARTUP_TIMEOUT)
    ros.wait_until(lambda: min(len(left_images), len(right_images)) > 2 * FRAME_COUNT, "two loops")
    assert player.stop() == 0
    stamps = [get_stamp_ns(image.header) for image in left_images]
    assert set(stamps) == set(recordings.create_stamps(FRAME_COUNT))
    assert stamps != sorted(stamps)
    assert (
        bytes(left_images[0].data)
        == recordings.render_views(recordings.create_stamps(FRAME_COUNT).index(stamps[0]))[0].tobytes()
    )
    times = [tick.clock.sec * NANOSECONDS_PER_SECOND + tick.clock.nanosec for tick in clock_messages]
    assert min(stamps) <= min(times) < max(times) <= max(stamps)
    # A tick comes every 10 ms at most, so at twice the speed there are no more than six to a frame.
    assert len(clock_messages) <= 7 * (len(left_images) + FRAME_COUNT)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--rate", "0"], "--rate"), (["--namespace", "no spaces"], "namespace"), (["--start", "99"], "start")],
)
def test_invalid_option_gives_one_line_error(ros, bag, options, cause):
    player = ros.start_process(*STEREOSAL, "play", bag, *options)
    assert ros.wait_for_exit(player) == 1
    assert cause in player.log
    assert player.log.count("\n") == 1


def test_calibration_option_is_published_as_camera_info(ros, tmp_path):
    for side, view in zip(("left", "right"), recordings.render_views(0), strict=True):
        write_image(tmp_path / f"{side}.png", view)
    (tmp_path / "rig.txt").write_text(
        "cam0=[200 0 80; 0 200 60; 0 0 1]\ncam1=[200 0 80; 0 200 60; 0 0 1]\ndoffs=0\nbaseline=120\n"
        "width=160\nheight=120\n"
    )
    infos = ros.collect_messages(CameraInfo, "right/camera_info")
    for side in ("left", "right"):
        ros.collect_messages(Image, f"{side}/image_rect")
    player = ros.start_process(*STEREOSAL, "play", tmp_path, "--calibration", tmp_path / "rig.txt")
    assert ros.wait_for_exit(player) == 0, player.log
    ros.wait_until(lambda: infos, "camera_info")
    assert infos[-1].p[[0, 3]] == pytest.approx([200, -24])
