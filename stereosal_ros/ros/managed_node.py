"""The base of both nodes: the ROS 2 lifecycle, the service `~/enable`, and a status on /diagnostics."""

from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_srvs.srv import SetBool

from stereosal_ros.ros.messages import try_publish


class ManagedNode(LifecycleNode):
    """Runs while it is active and enabled. Its topics, services and parameters exist in every state."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self._lifecycle_state, self._is_enabled = "unconfigured", True
        self._diagnostics_publisher = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_service(SetBool, "~/enable", self._on_enable)

    @property
    def pause_reason(self) -> str | None:
        """None while the node runs."""
        if self._lifecycle_state != "active":
            return f"the lifecycle state is {self._lifecycle_state}"
        return None if self._is_enabled else "disabled by ~/enable"

    def start_lifecycle(self, autostart: bool) -> None:
        """Call it at the end of the subclass's constructor."""
        self.apply_pause_state()
        if autostart:
            self.trigger_configure()
            self.trigger_activate()

    def publish_status(
        self, component: str, level: bytes, message: str, values: Mapping[str, object]
    ) -> None:
        """Publish a status named "<node>: <component>" on /diagnostics."""
        name = self.get_fully_qualified_name()
        status = DiagnosticStatus(
            level=level,
            name=f"{name[1:]}: {component}",
            message=message,
            hardware_id=name,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        try_publish(self._diagnostics_publisher, report)

    def apply_pause_state(self) -> None:
        """Called when `pause_reason` may have changed."""

    def reset_state(self) -> None:
        """Discard everything that was learned from messages."""
        raise NotImplementedError

    def on_configure(self, _: object) -> TransitionCallbackReturn:
        return self._enter_state("inactive")

    def on_activate(self, _: object) -> TransitionCallbackReturn:
        return self._enter_state("active")

    def on_deactivate(self, _: object) -> TransitionCallbackReturn:
        return self._enter_state("inactive")

    def on_cleanup(self, _: object) -> TransitionCallbackReturn:
        self.reset_state()
        return self._enter_state("unconfigured")

    def on_shutdown(self, _: object) -> TransitionCallbackReturn:
        return self._enter_state("finalized")

    def _enter_state(self, state: str) -> TransitionCallbackReturn:
        self._lifecycle_state = state
        self.apply_pause_state()
        return TransitionCallbackReturn.SUCCESS

    def _on_enable(self, request: SetBool.Request, _: object) -> SetBool.Response:
        self._is_enabled = request.data
        self.apply_pause_state()
        return SetBool.Response(success=True, message=self.pause_reason or "running")
