import math

import numpy as np
import pytest

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.simulation import (
    Scene,
    SceneObject,
    SimulatedRig,
    create_camera_pose,
    create_plain_material,
    create_pose,
    create_sphere,
    render_frame,
)
from stereosal_ros.simulation.scenes.components import create_room

RIG = SimulatedRig.from_shape((240, 320))
LEFT_BIAS = np.array([[255, 255, 0, 0, 0]], np.uint8)
PAN_LIMIT = 1.2


def create_ring_scene():
    """Return equal balls around the camera, every 20 degrees."""
    ball = [create_sphere((2, 0, 1.2), 0.22, create_plain_material((220, 40, 40)))]
    objects = {
        str(angle): SceneObject(ball, create_pose(yaw=math.radians(angle))) for angle in range(-40, 140, 20)
    }
    return Scene(objects, create_room(np.random.default_rng(0), (-3, 3), (-3, 3)), np.eye(4))


@pytest.mark.slow
@pytest.mark.parametrize(("anchor", "has_depth"), [("scene", True), ("scene", False), ("image", True)])
def test_repeated_bias_turns_head_to_its_limit_only_if_anchored_to_image(anchor, has_depth):
    scene, core, pan = create_ring_scene(), StereoSaliency(Config(bias_anchor=anchor), RIG.calibration), 0.0
    for index in range(45):
        frame = render_frame(scene, index / 15, RIG, create_camera_pose((0, 0, 1.2), pan))
        if index % 5 == 0:
            core.set_bias(LEFT_BIAS)
        right, _, forward = core.process(
            frame.left, frame.right if has_depth else None, frame.stamp
        ).target.direction
        pan = min(pan + np.clip(math.atan2(-right, forward), -0.06, 0.06), PAN_LIMIT)
    assert pan == pytest.approx(math.radians(20) if anchor == "scene" else PAN_LIMIT, abs=0.06)
