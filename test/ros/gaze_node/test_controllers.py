"""The gaze node with controllers that declare their joints as ros2_control's do."""

from contextlib import ExitStack

import pytest

pytest.importorskip("rclpy")

import rclpy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

pytestmark = [pytest.mark.ros, pytest.mark.slow]


@pytest.fixture
def start_controller(gaze):
    """Starts a node with the parameter `joints`, and returns the list of its commands."""

    def create_controller(message_type, joints):
        node, commands = rclpy.create_node("controller", namespace="a", context=gaze.ros.node.context), []
        stack.callback(node.destroy_node)
        if joints:
            node.declare_parameter("joints", joints)
        node.create_subscription(message_type, "commands", commands.append, 10)
        gaze.ros.node.executor.add_node(node)
        stack.callback(gaze.ros.node.executor.remove_node, node)
        return commands

    publisher = gaze.ros.create_matched_publisher(JointState, "a/joint_states")
    gaze.on_step = lambda: publisher.publish(JointState(name=["lift"], position=[0.7]))
    with ExitStack() as stack:
        yield create_controller


def test_trajectory_holds_other_joints_of_controller(gaze, start_controller):
    commands = start_controller(JointTrajectory, ["lift", "tilt", "pan"])
    gaze.set_parameters(trajectory_topic="commands")
    gaze.target = (0.4, 0.2)
    command = gaze.ros.wait_for_message(
        lambda: commands, lambda command: len(command.joint_names) == 3, "commands", gaze.publish_step
    )
    assert list(command.joint_names) == ["lift", "tilt", "pan"]
    assert list(command.points[0].positions) == pytest.approx([0.7, 0.2, 0.4], abs=0.012)


@pytest.mark.parametrize("is_declared", [True, False], ids=["declared by controller", "controller_joints"])
def test_position_commands_are_in_controller_order(gaze, start_controller, is_declared):
    joints = ["tilt", "lift", "pan"]
    commands = start_controller(Float64MultiArray, joints if is_declared else None)
    gaze.set_parameters(controller_joints="none" if is_declared else joints, position_topic="commands")

    def apply_commands():
        publish_lift()
        while commands:
            tilt, lift, pan = commands.pop(0).data
            assert lift == 0.7
            gaze.head.set_goal((pan, tilt), 0)

    publish_lift, gaze.on_step, gaze.target = gaze.on_step, apply_commands, (-0.3, 0.2)
    gaze.wait_for_position(-0.3, 0.2)


@pytest.mark.parametrize(
    ("joints", "reason"),
    [
        (None, "allow_partial_joints_goal"),
        (["pan", "tilt", "roll"], "also needs roll"),
        (["a", "b"], "pan_joint"),
    ],
)
def test_head_that_does_not_follow_is_explained(gaze, start_controller, joints, reason):
    start_controller(JointTrajectory, joints)
    gaze.set_parameters(trajectory_topic="commands")
    gaze.target = (-0.3, 0)
    status = gaze.wait_for_status(reason=reason)
    assert status.level == status.ERROR
