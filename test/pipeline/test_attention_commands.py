"""Focus, inhibition and recall, with a head that turns at once to the ray that it is given."""

import math
from itertools import count, pairwise

import numpy as np
import pytest

from stereosal_ros import Config
from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoFrame
from stereosal_ros.errors import PoseError
from stereosal_ros.pipeline.attention_commands import AttentionCommands
from stereosal_ros.pipeline.pipeline import Pipeline
from stereosal_ros.pipeline.pose_source import PoseSource
from stereosal_ros.simulation import (
    Scene,
    SceneObject,
    SimulatedRig,
    create_box,
    create_camera_pose,
    create_noise_material,
    create_pose,
    render_frame,
)
from stereosal_ros.simulation.scenes.components import create_room

pytestmark = pytest.mark.slow

RIG = SimulatedRig.from_shape((240, 320))
SETTINGS = StreamSettings(world_frame="odom")
CAMERAS = StereoCameraModel.from_calibration(RIG.calibration, 320, 240)
#: The angle between the two boxes, which is more than half the field of view.
SEPARATION = 0.9
SCENE = Scene(
    {
        name: SceneObject(
            [create_box((1.5, 0, 1.2), (0.2, 0.2, 0.2), create_noise_material(color, 1))],
            create_pose(yaw=yaw),
        )
        for name, color, yaw in (("front", (220, 40, 40), 0), ("left", (40, 60, 220), SEPARATION))
    },
    create_room(np.random.default_rng(0), (-3, 3), (-3, 3)),
    np.eye(4),
)


class AttentionLoop:
    def __init__(self, **settings):
        self.pipeline = Pipeline(Config(max_range=2, **settings))
        self.commands = AttentionCommands(self.pipeline.core, PoseSource(SETTINGS))
        self.pan, self._indices = 0.0, count(1)

    def process_frame(self, goal_pan=None):
        """Return the target's name and id. The head follows attention unless `goal_pan` is given."""
        stamp_ns = next(self._indices) * 10**8
        frame = render_frame(SCENE, stamp_ns / 1e9, RIG, create_camera_pose((0, 0, 1.2), self.pan))
        images = [Frame(stamp_ns, "optical", view.view) for view in (frame.left, frame.right)]
        output = self.pipeline.process(StereoFrame(*images, CAMERAS, SETTINGS, False, 0), frame.pose)
        self.recall_ray, target = self.commands.process_output(output, has_head=True), output.target
        ray = target.direction if self.recall_ray is None and target else self.recall_ray
        step = 0 if ray is None else math.atan2(-ray[0], ray[2])
        self.pan += np.clip(step if goal_pan is None else goal_pan - self.pan, -0.15, 0.15)
        return (frame.get_object_name(target.u, target.v), target.id) if target else None

    def visit_both_boxes(self):
        return [[self.process_frame(pan) for _ in range(10)][-1] for pan in (0, SEPARATION)]


def test_exploration_alternates_between_objects_that_are_never_in_view_together():
    loop = AttentionLoop(explore=True, dwell_time=0.6)
    boxes = loop.visit_both_boxes()
    targets = list(filter(None, (loop.process_frame() for _ in range(45))))
    assert set(targets) == set(boxes)
    assert sum(first != second for first, second in pairwise(targets)) >= 3


@pytest.mark.parametrize("is_by_id", [False, True])
def test_focus_recalls_remembered_object_until_it_is_inhibited(is_by_id):
    loop = AttentionLoop()
    front_box, left_box = loop.visit_both_boxes()
    assert (front_box[0], left_box[0], loop.recall_ray) == ("front", "left", None)
    if is_by_id:
        loop.commands.set_focus_id(front_box[1])
    else:
        loop.commands.set_focus("odom", 0, (1.5, 0, 1.2))
    loop.process_frame(SEPARATION)
    loop.commands.inhibit_direction("optical", 0, loop.recall_ray, duration=0.5)
    assert [loop.process_frame() for _ in range(3)][-1] == left_box
    assert loop.recall_ray is None
    assert [loop.process_frame() for _ in range(10)][-1] == front_box


def test_focus_in_camera_frame_without_pose_is_rejected():
    commands = AttentionCommands(Pipeline().core, PoseSource())
    with pytest.raises(PoseError, match="pose is unknown"):
        commands.set_focus("optical", 0, (0, 0, 1))
