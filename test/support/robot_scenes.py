"""Small simulated sequences for tests of pose, tracking and memory."""

from dataclasses import replace
from functools import cache

import numpy as np

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.simulation import SimulatedRig, create_pose, render_frame, render_sequence
from stereosal_ros.simulation.scenes import create_corridor_scene, create_tabletop_scene

SMALL_RIG = SimulatedRig.from_shape((240, 320))
RATE = 15


@cache
def render_drive(speed=0.75, duration=1.0, rig=SMALL_RIG, **options):
    return list(render_sequence(create_corridor_scene(1, speed, **options), duration, RATE, rig))


@cache
def render_table(pan_degrees=0.0, without=None):
    """Return the tabletop as a head sees it that has panned to the left, optionally without one object."""
    scene = create_tabletop_scene(1, "textured")
    scene = replace(scene, objects={name: each for name, each in scene.objects.items() if name != without})
    if not pan_degrees:
        return render_frame(scene, 0.0, SMALL_RIG)
    pose = render_table().pose
    panned_pose = create_pose(yaw=np.radians(pan_degrees)) @ pose
    panned_pose[:3, 3] = pose[:3, 3]
    return render_frame(scene, 0.0, SMALL_RIG, camera_trajectory=panned_pose)


class RobotHarness:
    """Feeds frames to a core at a constant rate, whatever their own stamps are."""

    def __init__(self, calibration=SMALL_RIG.calibration, **settings):
        self.core, self.stamp = StereoSaliency(Config(**settings), calibration), 0.0

    def process(self, frame, count=1, pose="true"):
        """Return the last of `count` results. `pose` is a matrix, None, or "true" for the frame's own."""
        pose = frame.pose if isinstance(pose, str) else pose
        for _ in range(count):
            self.stamp += 1 / RATE
            result = self.core.process(frame.left, frame.right, self.stamp, pose=pose)
        return result


def get_ids_by_name(frame, result):
    names = ((frame.get_object_name(target.u, target.v), target.id) for target in reversed(result.targets))
    return {name: object_id for name, object_id in names if name}
