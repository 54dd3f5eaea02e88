import itertools

import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import Vector3, Vector3Stamped
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from support.gaze_scenes import (
    SimulatedHead,
    add_cached_noise,
    create_camera_matrix,
    draw_disc,
    render_rotated_view,
)
from trajectory_msgs.msg import JointTrajectory

from stereosal_ros import Calibration
from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.frames import get_stamp_ns
from stereosal_ros.ros.messages import MESSAGE_FACTORY
from stereosal_ros.ros.tools.camera_publisher import CameraPublisher

pytestmark = [pytest.mark.ros, pytest.mark.slow]

JOINTS = ["head_1", "head_2"]
JOINT_PARAMETERS = {"pan_joint": JOINTS[0], "tilt_joint": JOINTS[1]}
STEP_NS, STEPS_PER_FRAME, LATENCY_STEPS = 10_000_000, 5, 10
START_NS = 1_800_000_000 * 10**9
IMAGE_SIZE = 320, 240


def create_header(step):
    return MESSAGE_FACTORY.create_header(START_NS + step * STEP_NS, "left_optical")


def create_joint_state(step, pose):
    return JointState(header=create_header(step), name=["wheel", *JOINTS[::-1]], position=[7.0, *pose[::-1]])


def test_head_settles_on_target_in_real_image(ros):
    """Both nodes in a loop with a simulated head, whose clock waits for the output of each frame."""
    image = pytest.importorskip("skimage.data").stereo_motorcycle()[0]
    wide_matrix, camera_matrix = (
        create_camera_matrix(*image.shape[1::-1], 100),
        create_camera_matrix(*IMAGE_SIZE, 60),
    )
    # The ray to a disc, which is the only salient object at any head position.
    disc_ray = np.linalg.solve(wide_matrix, [440, 205, 1])
    image = draw_disc(image // 2 + 50, 440, 205, 14, (255, 255, 0))
    ros.start_ready_node("saliency", {"layout": "single"})
    ros.start_ready_node("gaze", {**JOINT_PARAMETERS, "max_speed": 0.6})
    calibration = Calibration(
        camera_matrix[0, 0], camera_matrix[1, 1], camera_matrix[0, 2], camera_matrix[1, 2], 0.1
    )
    camera = CameraPublisher(ros, StereoCameraModel.from_calibration(calibration, *IMAGE_SIZE))
    rays = ros.collect_messages(Vector3Stamped, "stereosal/gaze_direction")
    commands = ros.collect_messages(JointTrajectory, "joint_trajectory")
    joints = ros.create_matched_publisher(JointState, "joint_states", 100)
    head, rng, steps = SimulatedHead((0.15, 0.1)), np.random.default_rng(0), itertools.count()

    def run_to_next_frame():
        """Returns the header of the frame that arrives now, which was taken 100 ms ago."""
        for step in itertools.islice(steps, STEPS_PER_FRAME):
            joints.publish(create_joint_state(step, head.pose.tolist()))
            ros.spin_for(0.002)
            if commands:
                assert commands[-1].joint_names == JOINTS
                point = commands.pop().points[0]
                head.set_goal(point.positions, Duration.from_msg(point.time_from_start).nanoseconds / 1e9)
                commands.clear()
            head.advance(STEP_NS / 1e9)
        capture_step = step + 1 - LATENCY_STEPS
        view = render_rotated_view(
            image, wide_matrix, camera_matrix, IMAGE_SIZE, *head.poses[max(capture_step, 0)]
        )
        camera.publish_frame(get_stamp_ns(create_header(capture_step)), add_cached_noise(view, rng))
        return create_header(capture_step)

    ros.retry_until(run_to_next_frame, lambda: rays and head.pose[0] < 0.14, "the head to start")
    errors = []
    for _ in range(70):
        frame_header = run_to_next_frame()
        ros.wait_until(
            lambda frame_header=frame_header: rays[-1].header == frame_header, "the frame's target"
        )
        errors.append(head.compute_angular_error(disc_ray))
    assert errors[0] > 10
    assert max(errors[-30:]) < 1
    assert head.measure_excess_travel() < 1


def test_missing_inputs_are_logged_and_settings_change_at_run_time(ros):
    gaze = ros.start_ready_node("gaze", {"trajectory_topic": "head/commands"})
    commands = ros.collect_messages(JointTrajectory, "head/commands")
    joints = ros.create_matched_publisher(JointState, "joint_states")
    rays = ros.create_matched_publisher(Vector3Stamped, "stereosal/gaze_direction")
    steps = itertools.count(step=10)

    def publish_inputs(steps_late=0):
        step = next(steps)
        joints.publish(create_joint_state(step, [0.0, 0.0]))
        joints.publish(JointState(name=JOINTS))
        rays.publish(Vector3Stamped(header=create_header(step - steps_late), vector=Vector3(x=-0.6, z=0.8)))

    ros.retry_until(publish_inputs, lambda: "no joint pan or tilt" in gaze.log, "the warning about names")
    assert "head_1, head_2" in gaze.log
    for name, value in {**JOINT_PARAMETERS, "max_pan": 0.1}.items():
        assert ros.set_parameter(name, value, node="stereosal_gaze").successful
    ros.retry_until(
        lambda: publish_inputs(1000), lambda: "too far apart" in gaze.log, "the warning about clocks"
    )
    assert not commands
    ros.retry_until(publish_inputs, lambda: commands, "a command")
    assert list(commands[0].points[0].positions) == pytest.approx([0.1, 0])
    assert "above max_pan" in ros.set_parameter("min_pan", 0.5, node="stereosal_gaze").reason
    assert gaze.stop() == 0
    assert "Traceback" not in gaze.log
