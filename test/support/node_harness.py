"""Tests over real DDS: nodes run as processes, in a private domain on localhost."""

import posixpath
import re
import sys
import textwrap
from contextlib import suppress

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, GetParameters

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, get_stamp_ns
from stereosal_ros.pipeline.topics import TOPICS
from stereosal_ros.ros.messages import get_message_class
from stereosal_ros.ros.saliency_node.diagnostics import parse_diagnostic_values
from stereosal_ros.ros.saliency_node.warmup import COMPILE_NOTICE, WARMUP_STATUS
from stereosal_ros.ros.tools.camera_publisher import CameraPublisher
from stereosal_ros.ros.tools.sandbox import Sandbox
from stereosal_ros.ros.tools.session import RosTimeoutError
from support.disc_scene import CAMERAS, PERIOD_NS

STEREOSAL = (sys.executable, "-c", "from stereosal_ros.cli.main import main; main()")
#: In seconds, for a wait that includes the start of a process, which may compile kernels.
STARTUP_TIMEOUT = Sandbox.default_timeout


class RosTestSession(Sandbox):
    """A sandbox with assertions and short timeouts, which prints each process's log at the end."""

    default_timeout = 10.0

    def __exit__(self, *exception_info):
        super().__exit__(*exception_info)
        for process in self.processes:
            print(process.log)

    def start_ready_node(self, *arguments):
        """Like `start_node`, but return only when the node has logged that it is ready."""
        process = self.start_node(*arguments)
        self.wait_until(lambda: re.search(r"ready|\[ERROR\]", process.log), "the node", STARTUP_TIMEOUT)
        assert "ready" in process.log, process.log
        return process

    def create_matched_publisher(self, message_type, topic, qos=10):
        publisher = self.node.create_publisher(message_type, topic, qos)
        self.wait_until(publisher.get_subscription_count, f"a subscriber to {topic}")
        return publisher

    def wait_for_message(self, get_messages, predicate, description, on_poll=lambda: None, timeout=None):
        """Return the first of `get_messages()` that satisfies `predicate`, or fail on the last one."""
        with suppress(RosTimeoutError):
            return self.retry_until(
                on_poll, lambda: list(filter(predicate, get_messages())), description, 0.05, timeout
            )[0]
        messages = get_messages()
        assert messages, f"no message on {description}"
        assert predicate(messages[-1]), f"last on {description}: {textwrap.shorten(str(messages[-1]), 2000)}"
        return messages[-1]

    def wait_for_log(self, process, text, timeout=None, on_poll=lambda: None):
        with suppress(RosTimeoutError):
            self.retry_until(on_poll, lambda: text in process.log, "the log", timeout=timeout)
        assert text in process.log, f"{text!r} is not in the log:\n{process.log}"

    def wait_for_exit(self, process):
        """Return the exit status of `process`, which may be nonzero."""
        self.processes.remove(process)
        self.wait_until(lambda: process.exit_status is not None, "a process to exit", STARTUP_TIMEOUT)
        return process.exit_status

    def wait_for_node(self, name="stereosal"):
        """Wait for the start of a node that another program has launched."""
        client = self.node.create_client(GetParameters, f"{name}/get_parameters")
        self.wait_until(client.service_is_ready, f"the node {name}", STARTUP_TIMEOUT)
        self.node.destroy_client(client)

    def get_lifecycle_state(self, node):
        return self.call_service(GetState, f"{node}/get_state").current_state.label

    def change_lifecycle_state(self, transition_id, node):
        """Request a transition, and return the resulting state."""
        self.call_service(ChangeState, f"{node}/change_state", transition=Transition(id=transition_id))
        return self.get_lifecycle_state(node)

    def describe_parameter(self, name, node="stereosal"):
        return self.call_service(DescribeParameters, f"{node}/describe_parameters", names=[name]).descriptors[
            0
        ]


class NodeHarness:
    """A camera for the saliency node, and a subscriber to each requested output."""

    def __init__(self, ros, namespace=""):
        self.ros, self.camera = ros, None
        self._namespace, self._node_name = namespace, posixpath.join(namespace, "stereosal")
        self.stamp_ns = 100 * NANOSECONDS_PER_SECOND
        self._reports = ros.collect_messages(DiagnosticArray, "/diagnostics")
        self._outputs = {}

    def connect_camera(self, cameras=CAMERAS, **options):
        """Replace the camera."""
        if self.camera:
            self.camera.destroy_publishers()
        self.camera = CameraPublisher(self.ros, cameras, namespace=self._namespace, **options)

    def collect_output(self, name):
        if name not in self._outputs:
            message_type = get_message_class(TOPICS[name].type)
            self._outputs[name] = self.ros.collect_messages(message_type, f"{self._node_name}/{name}")
        return self._outputs[name]

    def publish_frame(self, *views):
        self.stamp_ns += PERIOD_NS
        self.camera.publish_frame(self.stamp_ns, *views)

    def publish_until_output(self, views, name="salient_pixel", predicate=lambda message: True):
        """Publish `views` until one of their outputs on `~/name` satisfies `predicate`, and return it."""
        messages, start_ns = self.collect_output(name), self.stamp_ns
        messages.clear()
        return self.ros.wait_for_message(
            lambda: [
                message for message in messages if start_ns < get_stamp_ns(message.header) <= self.stamp_ns
            ],
            predicate,
            name,
            lambda: self.publish_frame(*views),
        )

    def wait_for_warmup(self):
        """Wait for the warm-up that follows a change of `preset` or `layout`, which may compile kernels."""
        self.wait_for_report(
            lambda status, _: status.message not in (WARMUP_STATUS, COMPILE_NOTICE), timeout=STARTUP_TIMEOUT
        )

    def wait_for_report(self, predicate=lambda status, values: True, on_poll=lambda: None, timeout=None):
        """Return the next (status, values) on /diagnostics that satisfies `predicate`."""
        self._reports.clear()
        return self.ros.wait_for_message(
            lambda: [
                (report.status[0], parse_diagnostic_values(report))
                for report in self._reports
                if report.status[0].name == f"{self._node_name}: pipeline"
            ],
            lambda report: predicate(*report),
            "/diagnostics",
            on_poll,
            timeout,
        )
