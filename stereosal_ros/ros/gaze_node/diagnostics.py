"""Reports the head's state, and why it does not move, to /diagnostics and the log."""

import math
import time
from collections.abc import Iterable

from diagnostic_msgs.msg import DiagnosticStatus

from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.control.frames import FrameResolver
from stereosal_ros.control.gaze_controller import GazeController, GazeState
from stereosal_ros.ros.adaptive_subscription import AdaptiveSubscription
from stereosal_ros.ros.gaze_node.command_publisher import CommandPublisher
from stereosal_ros.ros.managed_node import ManagedNode
from stereosal_ros.ros.transform_listener import HAS_TF

_REPORT_PERIOD = 1.0
#: Seconds for which an event stays in the status, and without a message until an input is missing.
_EVENT_DURATION = 2.0

_ERROR_CODES = ("no_joint_states", "missing_joint", "no_controller", "controller_joints", "stalled")


class GazeDiagnostics:
    """Call `publish_report` regularly. It publishes once a second, and when the status changes."""

    def __init__(self, node: ManagedNode, controller: GazeController, frames: FrameResolver) -> None:
        self._node, self._controller, self._frames = node, controller, frames
        self._start_time = self._last_report_time = time.monotonic()
        #: When each joint was last reported, and when each event last occurred.
        self._joint_times: dict[str, float] = {}
        self._events: dict[str, tuple[float, Diagnostic]] = {}
        self._last_status: object = None
        self._logged_codes: set[str] = set()

    def record_joints(self, names: Iterable[str]) -> None:
        self._joint_times.update(dict.fromkeys(names, time.monotonic()))

    def record_event(self, code: str, message: str) -> None:
        self._events[code] = time.monotonic(), Diagnostic(code, message)

    def publish_report(
        self, targets: AdaptiveSubscription, joints: AdaptiveSubscription, commands: CommandPublisher
    ) -> None:
        now, controller, pause_reason = time.monotonic(), self._controller, self._node.pause_reason
        diagnostics = [
            event for event_time, event in self._events.values() if now - event_time < _EVENT_DURATION
        ]
        # Until then, a missing input may just be undiscovered.
        if not pause_reason and now - self._start_time > _EVENT_DURATION:
            diagnostics[:0] = filter(None, [self._diagnose_inputs(now, targets, joints, commands)])
        for diagnostic in diagnostics:
            if diagnostic.code not in self._logged_codes:
                self._node.get_logger().warning(diagnostic.message)
        codes = self._logged_codes = {diagnostic.code for diagnostic in diagnostics}
        state = GazeState.WAITING if codes & {"no_joint_states", "missing_joint"} else controller.state
        state = GazeState.DISABLED if pause_reason else state
        status = state, pause_reason, codes
        if status == self._last_status and now - self._last_report_time < _REPORT_PERIOD:
            return
        self._last_status, self._last_report_time = status, now
        level = DiagnosticStatus.WARN if diagnostics else DiagnosticStatus.OK
        reason = "; ".join(diagnostic.message for diagnostic in diagnostics) or pause_reason or state.value
        unknown = math.nan, math.nan
        position = unknown if controller.joints.latest_stamp is None else controller.joints.latest_position
        angles = zip(
            ("pan", "tilt", "goal_pan", "goal_tilt"), (*position, *(controller.goal or unknown)), strict=True
        )
        values = {
            "state": state.name.lower(),
            "reason": reason,
            **{key: f"{angle:.3f}" for key, angle in angles},
            "camera_frame": self._frames.camera_frame,
            "has_tf2_msgs": str(HAS_TF).lower(),
            "mounting_from_tf": str(self._frames.has_mounting).lower(),
        }
        level = DiagnosticStatus.ERROR if codes.intersection(_ERROR_CODES) else level
        self._node.publish_status("head", level, f"{values['state']}: {reason}", values)

    def _diagnose_inputs(
        self,
        now: float,
        targets: AdaptiveSubscription,
        joints: AdaptiveSubscription,
        commands: CommandPublisher,
    ) -> Diagnostic | None:
        settings, command_topic = self._controller.settings, commands.publisher.topic_name
        self._joint_times = {
            name: last for name, last in self._joint_times.items() if now - last < _EVENT_DURATION
        }
        if not self._joint_times:
            return Diagnostic(
                "no_joint_states", f"no joint positions on {joints.topic}: set joint_states_topic"
            )
        if missing_joints := [name for name in settings.joint_names if name not in self._joint_times]:
            return Diagnostic(
                "missing_joint",
                f"{joints.topic} has no joint {' or '.join(missing_joints)}: set pan_joint and tilt_joint "
                f"from {', '.join(sorted(self._joint_times))}",
            )
        if not commands.publisher.get_subscription_count():
            return Diagnostic(
                "no_controller", f"no subscribers on {command_topic}: set trajectory_topic or position_topic"
            )
        if message := commands.diagnose_joints():
            return Diagnostic("controller_joints", message)
        if self._controller.is_stalled:
            return Diagnostic(
                "stalled",
                f"the head does not follow the commands on {command_topic}: check that the controller is "
                "active and that the joint limits are right. If it has more joints than "
                f"{', '.join(commands.joint_names)}, set controller_joints or its allow_partial_joints_goal",
            )
        if not targets.has_publisher:
            return Diagnostic(
                "no_targets", f"no publishers on {targets.topic}: start stereosal_node or set target_topic"
            )
        return None
