"""The node `stereosal_gaze`, which points a pan-tilt head at the target."""

import posixpath
from functools import partial
from typing import Any

from geometry_msgs.msg import PointStamped, Vector3Stamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, get_stamp_ns
from stereosal_ros.control.command_generator import Command
from stereosal_ros.control.frames import FrameResolver
from stereosal_ros.control.gaze_controller import GazeCommandError, GazeController
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.ros.adaptive_subscription import POLL_PERIOD, AdaptiveSubscription
from stereosal_ros.ros.gaze_node.command_publisher import CommandPublisher
from stereosal_ros.ros.gaze_node.diagnostics import GazeDiagnostics
from stereosal_ros.ros.managed_node import ManagedNode
from stereosal_ros.ros.messages import create_ray_message, get_xyz, try_publish
from stereosal_ros.ros.parameters import NodeParameters
from stereosal_ros.ros.timers import create_steady_timer
from stereosal_ros.ros.topic_names import validate_topic_names
from stereosal_ros.ros.transform_listener import TransformListener


class GazeNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("stereosal_gaze")
        settings = NodeParameters(self, GazeSettings.model_fields, GazeSettings, self._on_settings).settings
        validate_topic_names(self, settings)
        self._controller = GazeController(settings)
        self._transforms = TransformListener(self)
        self._frames = FrameResolver(
            self._controller, self._lookup_transform, self._transforms.poses.get_root_frame
        )
        self._diagnostics = GazeDiagnostics(self, self._controller, self._frames)
        self._create_topics(settings)
        self._look_at_subscription = AdaptiveSubscription(
            self, [PointStamped], ["~/look_at"], self._on_look_at
        )
        self.create_service(Trigger, "~/home", self._on_home)
        create_steady_timer(self, POLL_PERIOD, self._poll_graph)
        self.start_lifecycle(settings.autostart)
        self.get_logger().info(
            f"ready, following {self._inputs['target'].topic} "
            f"with commands on {self._commands.publisher.topic_name}"
        )

    def apply_pause_state(self) -> None:
        self._controller.is_enabled = self.pause_reason is None

    def reset_state(self) -> None:
        self._controller.reset()

    def _on_settings(self, settings: GazeSettings) -> None:
        validate_topic_names(self, settings)
        previous, self._controller.settings = self._controller.settings, settings
        self._commands.settings = settings
        if settings.target_topic != previous.target_topic:
            self._frames.detected_camera_frame = ""
        if _get_topic_key(settings) != _get_topic_key(previous):
            for subscription in self._inputs.values():
                subscription.destroy_subscription()
            self._commands.destroy_entities()
            self.destroy_publisher(self._inhibit_publisher)
            self._create_topics(settings)

    def _create_topics(self, settings: GazeSettings) -> None:
        get_sibling = partial(
            posixpath.join, posixpath.dirname(self.resolve_topic_name(settings.target_topic))
        )
        subscribe = partial(AdaptiveSubscription, self)
        self._inputs = {
            "target": subscribe([Vector3Stamped], [settings.target_topic], self._on_ray),
            "recall": subscribe(
                [Vector3Stamped], [get_sibling("recall_direction")], partial(self._on_ray, is_recall=True)
            ),
            "camera_frame": subscribe(
                [String], [get_sibling("camera_frame")], self._on_camera_frame, latched=True
            ),
            "joints": subscribe([JointState], [settings.joint_states_topic], self._on_joint_state, depth=50),
        }
        if settings.max_travel_angle is not None:
            self._inputs["odometry"] = subscribe(
                [Odometry], [settings.odometry_topic], self._on_odometry, depth=1
            )
        self._inhibit_publisher = self.create_publisher(Vector3Stamped, get_sibling("inhibit"), 10)
        self._commands = CommandPublisher(self, settings)

    def _poll_graph(self) -> None:
        for subscription in (*self._inputs.values(), self._look_at_subscription):
            subscription.refresh_profile()
        self._transforms.refresh_profiles()
        self._commands.refresh_controllers()
        self._frames.update_mounting()
        if (odometry := self._inputs.get("odometry")) and not odometry.has_publisher:
            message = (
                f"max_travel_angle has no effect without Odometry on {odometry.topic}: set odometry_topic"
            )
            self._diagnostics.record_event("no_odometry", message)
        self._diagnostics.publish_report(self._inputs["target"], self._inputs["joints"], self._commands)

    def _on_camera_frame(self, message: String) -> None:
        self._frames.detected_camera_frame = message.data
        self._frames.update_mounting()

    def _on_ray(self, message: Vector3Stamped, is_recall: bool = False) -> None:
        stamp, now = _get_stamp(message), self._controller.joints.latest_stamp
        if now is not None and abs(now - stamp) > self._controller.settings.timeout:
            self._diagnostics.record_event(
                "clock_offset",
                f"the stamps of targets and joint states are too far apart ({now - stamp:+.2f} s): "
                "use one clock for the camera and the head, or raise timeout",
            )
        try:
            command = self._frames.add_target(
                message.header.frame_id, stamp, get_xyz(message.vector), is_recall
            )
        except GazeCommandError as error:
            self._diagnostics.record_event("rejected_ray", f"rejected a ray: {error}")
        else:
            self._publish_outputs(command)

    def _on_joint_state(self, message: JointState) -> None:
        positions = dict(zip(message.name, message.position, strict=False))
        self._diagnostics.record_joints(positions)
        self._commands.update_held_positions(positions)
        self._publish_outputs(self._controller.add_joint_state(_get_stamp(message), positions))

    def _on_odometry(self, message: Odometry) -> None:
        self._controller.set_travel_velocity(get_xyz(message.twist.twist.linear))

    def _on_look_at(self, message: PointStamped) -> None:
        try:
            self._frames.start_look_at(message.header.frame_id, _get_stamp(message), get_xyz(message.point))
        except GazeCommandError as error:
            self._diagnostics.record_event("rejected_look_at", f"rejected a look_at: {error}")

    def _on_home(self, *_: object) -> Trigger.Response:
        try:
            self._controller.start_homing()
        except GazeCommandError as error:
            return Trigger.Response(success=False, message=self.pause_reason or str(error))
        return Trigger.Response(success=True, message="moving to the home position")

    def _publish_outputs(self, command: Command | None) -> None:
        controller = self._controller
        if command:
            self._commands.publish_command(command)
        ray, controller.abandoned_ray = controller.abandoned_ray, None
        if ray and controller.is_enabled:
            self._diagnostics.record_event(
                "unreachable", "gave up a target that is unreachable within the joint limits"
            )
            frame_id = controller.settings.base_frame if ray.is_in_base_frame else self._frames.camera_frame
            stamp_ns = round(ray.stamp * NANOSECONDS_PER_SECOND)
            try_publish(self._inhibit_publisher, create_ray_message(stamp_ns, frame_id, ray.direction))

    def _lookup_transform(
        self, target_frame: str, source_frame: str, stamp: float | None
    ) -> Transform | None:
        self._transforms.take_messages()
        stamp_ns = None if stamp is None else round(stamp * NANOSECONDS_PER_SECOND)
        return self._transforms.poses.lookup_transform(target_frame, source_frame, stamp_ns).matrix


def _get_topic_key(settings: GazeSettings) -> object:
    return [value for name, value in settings if name.endswith("_topic")], settings.max_travel_angle is None


def _get_stamp(message: Any) -> float:
    return get_stamp_ns(message.header) / NANOSECONDS_PER_SECOND
