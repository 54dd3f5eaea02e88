"""A gaze controller in a closed loop with a simulated head, without ROS or images."""

import math

import numpy as np

from stereosal_ros.control.frames import FrameResolver
from stereosal_ros.control.gaze_controller import GazeController
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.geometry.transform_buffer import TransformBuffer, TransformLookupError
from stereosal_ros.simulation import create_camera_pose, create_pose
from support.gaze_scenes import SimulatedHead

STEP = 0.01
CAMERA_FRAME = "left_optical"
CAMERA_POSITION = (0.1, 0.0, 1.2)


def compute_direction(pan, tilt):
    """Return the optical axis of an upright camera, in the base frame."""
    return create_camera_pose((0, 0, 0), pan, tilt)[:3, 2]


def compute_camera_pose(joints, yaw=0.0, pitch=0.0, roll=0.0):
    """Return the transform from the optical frame to the base frame, for a mounting in radians."""
    body_from_optical = create_camera_pose((0, 0, 0))
    return create_pose(CAMERA_POSITION, joints[0] + yaw, joints[1] + pitch, roll) @ body_from_optical


class HeadLoop:
    """Joint states arrive at 100 Hz, and a ray every `period` seconds, `latency` seconds after its stamp."""

    def __init__(self, latency=0.1, period=0.05, noise=0.0, mounting=(), tf_root=None, **settings):
        self.head, self.controller = SimulatedHead(), GazeController(GazeSettings(**settings))
        self.buffer = TransformBuffer()
        self.frames = FrameResolver(self.controller, self._lookup_transform, self.buffer.get_root_frame)
        #: (time, joint positions, command) of each command, and the rays that were given up.
        self.commands, self.abandoned_rays = [], []
        self.is_head_following = self.has_joint_states = True
        #: The base's velocity in its own frame, if it reports one.
        self.travel_velocity = None
        self._latency_steps, self._period_steps = round(latency / STEP), round(period / STEP)
        self._noise, self._rng = noise, np.random.default_rng(0)
        self._mounting, self._tf_root = mounting, tf_root

    def run_for(self, duration, target=None, frame_id=CAMERA_FRAME):
        """`target` is a (pan, tilt) in the base frame, or a function of time that returns one."""
        head, controller = self.head, self.controller
        for _ in range(round(duration / STEP)):
            step = len(head.poses) - 1
            if self._tf_root and step % 5 == 0:
                pose = compute_camera_pose(head.pose, *self._mounting)
                self.buffer.set_transform(self._tf_root, CAMERA_FRAME, pose, round(step * STEP * 1e9))
            if self.has_joint_states:
                self._apply_command(
                    controller.add_joint_state(step * STEP, {"pan": head.pose[0], "tilt": head.pose[1]})
                )
            if self.travel_velocity is not None:
                controller.set_travel_velocity(self.travel_velocity)
            if step % 20 == 0:
                self.frames.update_mounting()
            capture_step = step - self._latency_steps
            if target is not None and capture_step >= 0 and capture_step % self._period_steps == 0:
                ray = compute_direction(*(target(capture_step * STEP) if callable(target) else target))
                if frame_id == CAMERA_FRAME:
                    ray = compute_camera_pose(head.poses[capture_step], *self._mounting)[:3, :3].T @ ray
                ray = ray + self._rng.uniform(-self._noise, self._noise, 3)
                self._apply_command(self.frames.add_target(frame_id, capture_step * STEP, ray))
            head.advance(STEP)
        return self

    def compute_error(self, direction):
        """Return the angle between the optical axis and `direction` in the base frame, in degrees."""
        axis = compute_camera_pose(self.head.pose, *self._mounting)[:3, 2]
        return math.degrees(math.acos(min(1, axis @ direction / np.linalg.norm(direction))))

    def _apply_command(self, command):
        controller = self.controller
        if command:
            self.commands.append((self.head.time, self.head.pose, command))
            if self.is_head_following:
                self.head.set_goal(
                    command.position, 0 if controller.settings.position_topic else command.duration
                )
        if controller.abandoned_ray:
            self.abandoned_rays.append(controller.abandoned_ray)
            controller.abandoned_ray = None

    def _lookup_transform(self, target_frame, source_frame, stamp):
        try:
            return self.buffer.lookup_transform(target_frame, source_frame, stamp and round(stamp * 1e9))
        except TransformLookupError:
            return None
