"""Runs nodes as processes that are isolated from any robot: on localhost, in an unused ROS domain."""

import json
import os
import random
import signal
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from subprocess import PIPE, STDOUT, Popen, TimeoutExpired
from tempfile import NamedTemporaryFile
from threading import Thread
from typing import Any
from xml.etree import ElementTree

from stereosal_ros.common.subprocesses import create_python_command
from stereosal_ros.ros.tools.session import RosError, Session

#: Domains whose ports lie outside Linux's ephemeral range, except the commonly used low ids.
_DOMAIN_IDS = [*range(215, 232), *range(80, 102)]
#: Offsets from a domain's first RTPS port: multicast discovery, an unused one, and the first participants'.
_DISCOVERY_PORT, _SPARE_PORT, _PARTICIPANT_PORTS = 0, 9, range(10, 30, 2)
#: The name from Kilted on, and the earlier one.
_PROFILE_ENV_VARS = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
_KILTED_RCLPY_VERSION = 9
#: Each of these can connect a node to other hosts.
_NETWORK_ENV_VARS = ("CYCLONEDDS_URI", *_PROFILE_ENV_VARS, "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS")
#: The settings of config/fastdds.xml, which is installed outside the Python package.
_LARGE_IMAGE_PROFILE = """\
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors><transport_descriptor>
    <transport_id>large_shm</transport_id><type>SHM</type><segment_size>16777216</segment_size>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps><userTransports><transport_id>large_shm</transport_id></userTransports></rtps>
  </participant>
</profiles>
"""


class ChildProcess:
    """A child process, whose output is collected in `log`."""

    def __init__(
        self, command: list[str], environment: Mapping[str, str], on_line: Callable[[str], object] | None
    ) -> None:
        self._child = Popen(command, env=environment, stdin=PIPE, stdout=PIPE, stderr=STDOUT, text=True)
        self.pid = self._child.pid
        self.log = ""
        self._reader = Thread(target=self._read_output, args=[on_line], daemon=True)
        self._reader.start()

    @property
    def exit_status(self) -> int | None:
        """None while it runs. After that the log is complete."""
        return None if self._reader.is_alive() else self._child.wait()

    def stop(self, timeout: float = 20) -> int:
        """Send SIGINT, and return the exit status."""
        self._child.send_signal(signal.SIGINT)
        try:
            self._child.wait(timeout)
        except TimeoutExpired:
            self._child.kill()
        self._reader.join(timeout)
        return self._child.wait()

    def _read_output(self, on_line: Callable[[str], object] | None) -> None:
        assert self._child.stdout
        with self._child:
            for line in self._child.stdout:
                self.log += line
                if on_line:
                    on_line(line.rstrip())


class Sandbox(Session):
    """A session in a private domain. It confines all later ROS use of this process to localhost."""

    def __init__(self) -> None:
        restrict_to_localhost()
        self.domain_id, lock_socket = _reserve_domain()
        super().__init__("stereosal_sandbox", self.domain_id)
        self.enter_context(lock_socket)
        self.environment = {**os.environ, "ROS_DOMAIN_ID": str(self.domain_id), "PYTHONUNBUFFERED": "1"}
        self.processes: list[ChildProcess] = []

    def start_process(self, *command: object, on_line: Callable[[str], object] | None = None) -> ChildProcess:
        """Start any program in the domain. It is stopped with the sandbox."""
        process = ChildProcess([str(argument) for argument in command], self.environment, on_line)
        self.callback(process.stop)
        self.processes.append(process)
        return process

    def start_node(
        self,
        node_kind: str = "saliency",
        parameters: Mapping[str, Any] | None = None,
        *ros_arguments: object,
        on_line: Callable[[str], object] | None = None,
    ) -> ChildProcess:
        """Start the `saliency` or the `gaze` node."""
        # JSON is YAML that keeps text such as "on" from becoming a boolean.
        options = []
        for key, value in (parameters or {}).items():
            options += ["-p", f"{key}:={json.dumps(value, default=str)}"]
        entry_point = f"run_{node_kind}_node"
        command = create_python_command(f"from stereosal_ros.ros.main import {entry_point}; {entry_point}()")
        return self.start_process(*command, "--ros-args", *options, *ros_arguments, on_line=on_line)

    def _check_child_processes(self) -> None:
        for process in self.processes:
            if process.exit_status:
                last_log_line = process.log.strip().rpartition("\n")[2].removeprefix("stereosal: ")
                raise RosError(f"a node exited with status {process.exit_status}: {last_log_line}")


def get_profile_variable() -> str:
    """Return the name of the Fast DDS profile's environment variable. Kilted warns of the earlier name."""
    current_name, earlier_name = _PROFILE_ENV_VARS
    return current_name if int(version("rclpy").partition(".")[0]) >= _KILTED_RCLPY_VERSION else earlier_name


@contextmanager
def enlarge_shared_memory() -> Iterator[None]:
    """Enter it before the first sandbox, so that Fast DDS does not drop and resend parts of images."""
    with NamedTemporaryFile("w", suffix=".xml") as profile:
        profile.write(_LARGE_IMAGE_PROFILE)
        profile.flush()
        os.environ[get_profile_variable()] = profile.name
        yield


def restrict_to_localhost() -> None:
    for name in _NETWORK_ENV_VARS:
        if name in os.environ and not _is_shared_memory_profile(os.environ[name]):
            del os.environ[name]
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def _is_shared_memory_profile(profile_path: str) -> bool:
    """Whether this is a Fast DDS profile like config/fastdds.xml, which enables no network transport."""
    try:
        leaf_elements = [element for element in ElementTree.parse(profile_path).iter() if not len(element)]
    except (OSError, ElementTree.ParseError):
        return False
    return all(
        element.tag.endswith(("transport_id", "segment_size"))
        or (element.tag.endswith("type") and element.text == "SHM")
        for element in leaf_elements
    )


def _reserve_domain() -> tuple[int, socket.socket]:
    """Return a domain id whose ports are all free, and a socket that reserves it among sandboxes."""
    for domain_id in random.SystemRandom().sample(_DOMAIN_IDS, len(_DOMAIN_IDS)):
        if str(domain_id) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        base_port = 7400 + 250 * domain_id
        with suppress(OSError), ExitStack() as probes:
            for port in (_DISCOVERY_PORT, *_PARTICIPANT_PORTS):
                probes.enter_context(_bind_udp_port(base_port + port))
            return domain_id, _bind_udp_port(base_port + _SPARE_PORT)
    raise RosError("every private ROS domain is in use on this machine")


def _bind_udp_port(port: int) -> socket.socket:
    with ExitStack() as on_failure:
        lock_socket = on_failure.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        lock_socket.bind(("127.0.0.1", port))
        on_failure.pop_all()
    return lock_socket
