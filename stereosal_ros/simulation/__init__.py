"""A seeded stereo renderer with true depth, instance labels and poses.

The world frame has x forward, y left and z up. Lengths are in meters, angles in radians and times in seconds.
`simulation.scenes` has ready-made scenes.
"""

from stereosal_ros.simulation.materials import (
    Material,
    create_chessboard_material,
    create_emissive_material,
    create_noise_material,
    create_plain_material,
    create_poster_material,
    create_stripe_material,
)
from stereosal_ros.simulation.poses import create_camera_pose, create_linear_trajectory, create_pose
from stereosal_ros.simulation.renderer import ObjectTruth, SimulatedFrame, render_frame, render_sequence
from stereosal_ros.simulation.rig import SimulatedRig
from stereosal_ros.simulation.scene import Scene, SceneObject
from stereosal_ros.simulation.shapes import Part, create_box, create_rectangle, create_sphere

__all__ = [
    "Material",
    "ObjectTruth",
    "Part",
    "Scene",
    "SceneObject",
    "SimulatedFrame",
    "SimulatedRig",
    "create_box",
    "create_camera_pose",
    "create_chessboard_material",
    "create_emissive_material",
    "create_linear_trajectory",
    "create_noise_material",
    "create_plain_material",
    "create_pose",
    "create_poster_material",
    "create_rectangle",
    "create_sphere",
    "create_stripe_material",
    "render_frame",
    "render_sequence",
]
