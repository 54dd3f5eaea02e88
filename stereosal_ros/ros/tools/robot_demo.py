"""The script of `stereosal demo --robot`. It commands the nodes only through their topics and services."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import PointStamped
from numpy.typing import ArrayLike
from std_srvs.srv import Trigger

from stereosal_ros.offline.writers.video import VideoEncoder
from stereosal_ros.ros.messages import MESSAGE_FACTORY
from stereosal_ros.ros.saliency_node.warmup import COMPILE_NOTICE
from stereosal_ros.ros.tools.demo import parse_target_cloud
from stereosal_ros.ros.tools.robot_video import draw_robot_frame
from stereosal_ros.ros.tools.sandbox import Sandbox, enlarge_shared_memory
from stereosal_ros.ros.tools.session import RosError
from stereosal_ros.ros.tools.simulated_robot import (
    CAMERA_FRAME,
    POSE_TOPIC,
    WORLD_FRAME,
    RobotFrame,
    SimulatedRobot,
)
from stereosal_ros.simulation import SimulatedRig
from stereosal_ros.simulation.scenes import robot_tour
from stereosal_ros.visualization.top_view import TopView

_SALIENCY_PARAMETERS = {
    "use_sim_time": True,
    "pose_topic": POSE_TOPIC,
    "min_height": robot_tour.TABLE_POSITION[2],
}
_GAZE_PARAMETERS = {
    "use_sim_time": True,
    "min_pan": -2.2,
    "max_pan": 2.2,
    "max_tilt": 0.8,
    "max_speed": 1.5,
    "max_travel_angle": 0.35,
    "look_at_duration": 1.5,
}
#: In simulated seconds: when each phase ends, and when the person passes the robot's heading.
_DRIVE_END, _TURN_END, _EXPLORE_END = robot_tour.DRIVE_DURATION, 5.5, 12.0
_HOME_END, _FOLLOW_END, _LOOK_AT_END, _RETURN_END = 14.5, 17.5, 20.0, 23.0
_CROSSING_TIME = 15.5
#: An object counts as visited once it has been the target in this many frames.
_MIN_VISIT_FRAMES = 5


class _Observation(NamedTuple):
    frame: RobotFrame
    #: The row of the target in `~/targets`, and the name of the simulated object at its pixel.
    target: Any | None
    name: str | None


def run_robot_demo(video_path: Path, on_line: Callable[[str], object], seed: int = 0) -> None:
    """Write the video. `on_line` receives what was seen, as measured against the simulator's truth."""

    def forward_compile_notice(line: str) -> None:
        if COMPILE_NOTICE in line:
            on_line(line)

    with enlarge_shared_memory(), Sandbox() as sandbox, closing(VideoEncoder(video_path)) as encoder:
        on_line(
            f"Starting stereosal_node and stereosal_gaze on localhost, in ROS domain {sandbox.domain_id}."
        )
        tour = _Tour(sandbox, encoder, seed)
        processes = [
            sandbox.start_node("saliency", _SALIENCY_PARAMETERS, on_line=forward_compile_notice),
            sandbox.start_node("gaze", _GAZE_PARAMETERS),
        ]
        sandbox.wait_until(lambda: all("ready" in process.log for process in processes), "the nodes")
        tour.robot.start_scene()
        for run_phase in (
            tour.drive_to_table,
            tour.explore_table,
            tour.follow_person,
            tour.obey_look_at,
            tour.return_to_object,
        ):
            on_line(run_phase())


class _Tour:
    """Each public method runs one phase, and returns a line that describes it."""

    def __init__(self, sandbox: Sandbox, encoder: VideoEncoder, seed: int) -> None:
        self._sandbox, self._encoder, self._top_view = sandbox, encoder, TopView(is_z_up=True)
        scene = robot_tour.create_robot_tour_scene(seed, _CROSSING_TIME)
        self.robot = SimulatedRobot(sandbox, scene, SimulatedRig(), robot_tour.compute_base_pose)
        self._look_at_publisher = sandbox.node.create_publisher(PointStamped, "stereosal_gaze/look_at", 1)
        self._focus_publisher = sandbox.node.create_publisher(PointStamped, "stereosal/focus", 1)
        self._observations: list[_Observation] = []
        #: By name, in the order of their first visit: the last `~/targets` row of each table item.
        self._visited_items: dict[str, Any] = {}

    def drive_to_table(self) -> str:
        observations = self._run_until(_DRIVE_END, "Driving, with the direction of travel in view")
        max_angle = max(math.degrees(math.acos(each.frame.truth.pose[0, 2])) for each in observations)
        distance = robot_tour.DRIVE_SPEED * robot_tour.DRIVE_DURATION
        return f"Drove {distance:.1f} m, looking at most {max_angle:.0f}° away from the direction of travel."

    def explore_table(self) -> str:
        self._set_parameters(explore=True, max_range=2.0)
        self._publish_look_at(robot_tour.TABLE_POSITION)
        self._run_until(_TURN_END, "look_at: the table")
        observations = self._run_until(_EXPLORE_END, "Exploring the table")
        rows = [(each.name, each.target) for each in observations if each.target is not None]
        frame_counts = Counter((name, target["id"]) for name, target in rows)
        for name, target in rows:
            # An object whose id changed is listed with the id that it had for longest.
            frame_count = max(count for key, count in frame_counts.items() if key[0] == name)
            is_visit = frame_counts[name, target["id"]] == frame_count >= _MIN_VISIT_FRAMES
            if name in robot_tour.TABLE_ITEM_NAMES and is_visit and math.isfinite(target["position_x"]):
                self._visited_items[name] = target
        visits = ", ".join(f"{name} (id {target['id']})" for name, target in self._visited_items.items())
        counts = len(self._visited_items), len(robot_tour.TABLE_ITEM_NAMES)
        return f"Explored {counts[0]} of the table's {counts[1]} objects: {visits}."

    def follow_person(self) -> str:
        self._set_parameters(explore=False, max_range="none")
        self._sandbox.call_service(Trigger, "stereosal_gaze/home")
        self._run_until(_HOME_END, "home: looking ahead")
        observations = self._run_until(_FOLLOW_END, "Following a person")
        targets = [each.target for each in observations if each.name == "person" and each.target is not None]
        ids = ", ".join(map(str, dict.fromkeys(target["id"] for target in targets)))
        return f"Followed the person (id {ids or 'none'}) in {len(targets)} of {len(observations)} frames."

    def obey_look_at(self) -> str:
        self._publish_look_at(robot_tour.POSTER_POSITION)
        observations = self._run_until(_LOOK_AT_END, "look_at: the poster")
        centers = (each.frame.truth.objects["poster"].center for each in observations)
        error = min(math.degrees(math.atan2(math.hypot(x, y), z)) for x, y, z in centers)
        return f"Obeyed look_at, to within {error:.1f}° of the poster."

    def return_to_object(self) -> str:
        if not self._visited_items:
            return "There is no remembered object to return to."
        name, remembered = next(iter(self._visited_items.items()))
        position = [remembered[f"position_{axis}"] for axis in "xyz"]
        self._focus_publisher.publish(_create_point_message(WORLD_FRAME, 0, position))
        last = self._run_until(_RETURN_END, f"focus: back to the remembered {name}")[-1]
        if last.target is None or last.name != name:
            return f"Did not return to the {name}."
        kind = "its old" if last.target["id"] == remembered["id"] else "the new"
        return f"Returned to the {name} under {kind} id {last.target['id']}."

    def _run_until(self, end_time: float, caption: str) -> list[_Observation]:
        """Record the frames until `end_time`, and return them."""
        self._observations = []
        while self.robot.time < end_time:
            if frame := self.robot.step_frame():
                target = next(iter(parse_target_cloud(frame.outputs["targets"])), None)
                name = None if target is None else frame.truth.get_object_name(target["u"], target["v"])
                target_id = None if target is None else int(target["id"])
                self._encoder.add_frame(
                    frame.stamp_ns, draw_robot_frame(frame, target_id, self._top_view, caption)
                )
                self._observations.append(_Observation(frame, target, name))
        if not self._observations:
            raise RosError(f"stereosal_node gave no output during the phase '{caption}'")
        return self._observations

    def _publish_look_at(self, position: ArrayLike) -> None:
        """Send a world position in the camera's frame, which needs no TF."""
        frame = self._observations[-1].frame
        point = np.linalg.solve(frame.truth.pose, np.append(position, 1))[:3]
        self._look_at_publisher.publish(_create_point_message(CAMERA_FRAME, frame.stamp_ns, point))

    def _set_parameters(self, **values: object) -> None:
        for name, value in values.items():
            if not (result := self._sandbox.set_parameter(name, value)).successful:
                raise RosError(f"the node rejected {name}={value}: {result.reason}")


def _create_point_message(frame_id: str, stamp_ns: int, point: ArrayLike) -> PointStamped:
    return PointStamped(
        header=MESSAGE_FACTORY.create_header(stamp_ns, frame_id),
        point=MESSAGE_FACTORY.create_xyz("geometry_msgs/Point", point),
    )
