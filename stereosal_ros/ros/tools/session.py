"""A node for scripts, which spins only while its caller waits."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

import rclpy
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.exceptions import InvalidNamespaceException
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.signals import SignalHandlerOptions

from stereosal_ros.errors import StereosalError
from stereosal_ros.ros.executor import NodeExecutor

ConditionValue = TypeVar("ConditionValue")
AnySession = TypeVar("AnySession", bound="Session")

_POLL_PERIOD = 0.02
#: Seconds until a request is repeated. A server drops its response if it has not yet discovered the client.
_REQUEST_PERIOD = 1.0


class RosError(StereosalError, RuntimeError):
    """An invalid name, or a node that exited."""


class RosTimeoutError(RosError):
    """A condition that did not become true within its timeout."""


class Session(ExitStack):
    """Owns an rclpy context, which is shut down at the end of the `with` block."""

    #: In seconds: long enough for a node to compile its kernels on a slow machine.
    default_timeout = 600.0

    def __init__(self, name: str, domain_id: int | None = None, namespace: str = "") -> None:
        super().__init__()
        self._clients: dict[str, Any] = {}
        context = rclpy.Context()
        rclpy.init(
            args=[], context=context, domain_id=domain_id, signal_handler_options=SignalHandlerOptions.NO
        )
        self.callback(context.try_shutdown)
        try:
            self.node = rclpy.create_node(
                name,
                context=context,
                namespace=namespace,
                enable_rosout=False,
                start_parameter_services=False,
            )
        except InvalidNamespaceException:
            self.close()
            raise RosError(f"{namespace!r} is not a valid namespace") from None
        self.callback(self.node.destroy_node)
        self._executor = NodeExecutor(self.node)
        self.callback(self._executor.shutdown)

    def __enter__(self: AnySession) -> AnySession:
        return self

    def collect_messages(self, message_type: Any, topic: str, qos: Any = 100) -> list[Any]:
        """Subscribe to `topic`, and return the list to which its messages are appended."""
        messages: list[Any] = []
        self.node.create_subscription(message_type, topic, lambda message: messages.append(message), qos)
        return messages

    def spin_for(self, duration: float) -> None:
        """Process callbacks for `duration` seconds."""
        deadline = time.monotonic() + duration
        while (remaining_time := deadline - time.monotonic()) > 0:
            self._executor.spin_once(min(remaining_time, _POLL_PERIOD))

    def wait_until(
        self, condition: Callable[[], ConditionValue | None], description: str, timeout: float | None = None
    ) -> ConditionValue:
        """Spin until `condition` returns a truthy value, and return it. Raises RosTimeoutError."""
        timeout = self.default_timeout if timeout is None else timeout
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            self._check_child_processes()
            if time.monotonic() > deadline:
                raise RosTimeoutError(f"timed out after {timeout:g} s waiting for {description}")
            self._executor.spin_once(_POLL_PERIOD)
        return value

    def retry_until(
        self,
        action: Callable[[], object],
        condition: Callable[[], ConditionValue | None],
        description: str,
        period: float = 0.1,
        timeout: float | None = None,
    ) -> ConditionValue:
        """Like `wait_until`, but run `action` every `period` seconds: discovery can drop messages."""

        def run_attempt() -> ConditionValue | None:
            action()
            self.spin_for(period)
            return condition()

        return self.wait_until(run_attempt, description, timeout)

    def call_service(self, service_type: Any, name: str, **request: Any) -> Any:
        """Return the response. The request is repeated until then, so it must be idempotent."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_type, name)
        client = self._clients[name]
        self.wait_until(client.service_is_ready, name)
        futures: list[Any] = []

        def get_response() -> Any:
            return next((future.result() for future in futures if future.done()), None)

        def send_request() -> Any:
            futures.append(client.call_async(service_type.Request(**request)))
            with suppress(RosTimeoutError):
                return self.wait_until(get_response, name, _REQUEST_PERIOD)
            return None

        return self.wait_until(send_request, f"a response from {name}")

    def get_parameter(self, name: str, node: str = "stereosal") -> Any:
        """Return the value of a parameter of another node."""
        response = self.call_service(GetParameters, f"{node}/get_parameters", names=[name])
        return parameter_value_to_python(response.values[0])

    def set_parameter(self, name: str, value: Any, node: str = "stereosal") -> Any:
        """Set a parameter of another node, and return the SetParametersResult."""
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call_service(SetParameters, f"{node}/set_parameters", parameters=[parameter]).results[0]

    def _check_child_processes(self) -> None:
        """Raise RosError if a process that the wait depends on has failed."""
