"""The package as colcon builds it, and its launch file."""

import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from support.node_harness import NodeHarness, RosTestSession

pytestmark = [pytest.mark.ros, pytest.mark.slow]

ROOT = Path(__file__).parents[2]
#: The equivalent of `ros2 launch`.
LAUNCH_PROGRAM = """
import sys, launch
from launch.launch_description_sources import PythonLaunchDescriptionSource
from ament_index_python.packages import get_package_share_directory
share = get_package_share_directory("stereosal_ros")
source = PythonLaunchDescriptionSource(share + "/launch/stereosal.launch.py")
arguments = [word.split(":=") for word in sys.argv[1:]]
included = launch.actions.IncludeLaunchDescription(source, launch_arguments=arguments)
service = launch.LaunchService(noninteractive=True)
service.include_launch_description(launch.LaunchDescription([included]))
sys.exit(service.run())
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    pytest.importorskip("colcon_ros", reason="the extra 'colcon' is not installed")
    directory = tmp_path_factory.mktemp("workspace")
    with RosTestSession() as ros:
        build = ros.start_process(
            *get_workspace_prefix(directory), sys.executable, "-m", "colcon", "build", "--paths", ROOT
        )
        assert ros.wait_for_exit(build) == 0, build.log
    return directory


def get_workspace_prefix(directory):
    """Return a command prefix that enters the workspace, and sources it if it is built."""
    script = 'cd "$0"; [ ! -e install/setup.bash ] || source install/setup.bash; exec "$@"'
    return "bash", "-c", script, directory


def list_files(package):
    files = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts}


@pytest.fixture
def start_launch(ros, workspace, tmp_path):
    pytest.importorskip("launch_ros", reason="launch_ros comes with ROS, and is not on PyPI")
    ros.environment["ROS_LOG_DIR"] = str(tmp_path)
    return lambda *arguments: ros.start_process(
        *get_workspace_prefix(workspace), sys.executable, "-c", LAUNCH_PROGRAM, *arguments
    )


def test_colcon_installs_executables_and_shared_files(ros, workspace):
    prefix = workspace / "install/stereosal_ros"
    for name in (
        "package.xml",
        "launch/stereosal.launch.py",
        "config/stereosal.rviz",
        "config/rigs/zed.yaml",
    ):
        assert (prefix / "share/stereosal_ros" / name).is_file()
    installed_package = next(prefix.glob("**/stereosal_ros/core.py")).parent
    assert list_files(installed_package) == list_files(ROOT / "stereosal_ros")
    node = ros.start_process(*get_workspace_prefix(workspace), prefix / "lib/stereosal_ros/stereosal_node")
    ros.wait_for_node()
    assert ros.get_parameter("preset") == "live"
    assert node.stop() == 0


def test_launch_without_arguments_starts_node(ros, start_launch):
    launch_process = start_launch()
    harness = NodeHarness(ros)
    harness.connect_camera()
    ros.wait_for_node()
    ros.wait_until(harness.camera.has_subscribers, "the node to subscribe")
    assert launch_process.stop() == 0
    assert "finished cleanly" in launch_process.log


@pytest.mark.parametrize("namespace", ["", "head"])
def test_launch_arguments_override_params_file_and_rig(ros, start_launch, tmp_path, namespace):
    path = tmp_path / "mine.yaml"
    path.write_text(
        "/**/stereosal: {ros__parameters: {left_topic: a, right_topic: b}}\n"
        "/**/stereosal_gaze: {ros__parameters: {pan_joint: neck}}\n"
    )
    start_launch(
        f"namespace:={namespace}",
        "rig:=multisense",
        f"params_file:={path}",
        "left_topic:=c",
        "use_sim_time:=true",
        "autostart:=false",
        "gaze:=true",
    )
    node = str(Path("/", namespace, "stereosal"))
    ros.wait_for_node(node)
    ros.wait_for_node(f"{node}_gaze")
    values = [ros.get_parameter(f"{name}_topic", node) for name in ("left", "right", "left_info")]
    assert values == ["c", "b", "/multisense/left/image_rect/camera_info"]
    assert ros.get_parameter("pan_joint", f"{node}_gaze") == "neck"
    assert all(ros.get_parameter("use_sim_time", name) for name in (node, f"{node}_gaze"))
    assert {ros.get_lifecycle_state(name) for name in (node, f"{node}_gaze")} == {"unconfigured"}


@pytest.mark.parametrize(
    ("argument", "cause"), [("rig:=zedd", "realsense"), ("params_file:=/absent", "/absent")]
)
def test_invalid_argument_stops_launch(ros, start_launch, argument, cause):
    launch_process = start_launch(argument)
    assert ros.wait_for_exit(launch_process) != 0
    assert cause in launch_process.log
