"""Starts the saliency node, and on request the gaze node and RViz."""

from pathlib import Path, PurePosixPath

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription

CONFIG_DIRECTORY = Path(__file__).parents[1] / "config"
RIG_NAMES = sorted(path.stem for path in (CONFIG_DIRECTORY / "rigs").glob("*.yaml"))

#: Arguments that set the parameter of the same name, over both files.
PARAMETER_ARGUMENTS = {
    "preset": "The model",
    "world_frame": "The fixed TF frame of the camera's pose",
    "pose_topic": "The robot's Odometry or PoseStamped",
    "left_topic": "The left image",
    "right_topic": "The right image",
    "depth_topic": "The depth image",
    "left_info_topic": "The left camera's CameraInfo",
    "right_info_topic": "The right camera's CameraInfo",
}
#: Boolean arguments that set the parameter of both nodes.
SHARED_FLAGS = ["use_sim_time", "autostart"]
BOOLEAN_CHOICES = ["true", "false", "True", "False"]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("namespace", default_value="", description="Of all nodes"),
            DeclareLaunchArgument("rig", default_value="stereo_image_proc", choices=RIG_NAMES),
            DeclareLaunchArgument("params_file", default_value="", description="Overrides the rig's file"),
            *(
                DeclareLaunchArgument(name, default_value="", description=description)
                for name, description in PARAMETER_ARGUMENTS.items()
            ),
            *(
                DeclareLaunchArgument(name, default_value="", choices=["", *BOOLEAN_CHOICES])
                for name in SHARED_FLAGS
            ),
            DeclareLaunchArgument("gaze", default_value="false", choices=BOOLEAN_CHOICES),
            DeclareLaunchArgument("rviz", default_value="false", choices=BOOLEAN_CHOICES),
            DeclareLaunchArgument("fixed_frame", default_value="base_link", description="RViz's frame"),
            OpaqueFunction(function=create_nodes),
        ]
    )


def create_nodes(context):
    arguments = {name: value for name, value in context.launch_configurations.items() if value}
    parameter_files = [str(Path(arguments["params_file"]).expanduser())] if "params_file" in arguments else []
    for path in parameter_files:
        # launch_ros would only warn, and start without the user's settings.
        if not Path(path).is_file():
            raise FileNotFoundError(f"params_file: {path} does not exist")
    flags = {name: arguments[name].lower() == "true" for name in SHARED_FLAGS if name in arguments}
    overrides = {name: arguments[name] for name in PARAMETER_ARGUMENTS if name in arguments}
    # The overrides take precedence over a file's section only if the node's namespace is absolute.
    namespace = PurePosixPath("/", arguments.get("ros_namespace", ""), arguments.get("namespace", ""))
    common_options = {"namespace": str(namespace), "output": "screen"}
    return [
        Node(
            package="stereosal_ros",
            executable="stereosal_node",
            name="stereosal",
            parameters=[
                str(CONFIG_DIRECTORY / "rigs" / f"{arguments['rig']}.yaml"),
                *parameter_files,
                {**overrides, **flags},
            ],
            **common_options,
        ),
        Node(
            package="stereosal_ros",
            executable="stereosal_gaze",
            name="stereosal_gaze",
            parameters=[*parameter_files, flags],
            condition=IfCondition(LaunchConfiguration("gaze")),
            **common_options,
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=[
                "-d",
                str(CONFIG_DIRECTORY / "stereosal.rviz"),
                "-f",
                LaunchConfiguration("fixed_frame"),
            ],
            parameters=[{"use_sim_time": flags.get("use_sim_time", False)}],
            condition=IfCondition(LaunchConfiguration("rviz")),
            **common_options,
        ),
    ]
