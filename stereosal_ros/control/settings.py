"""The settings of the gaze node. Needs no ROS."""

import math
from typing import Any, Literal

from pydantic import Field, model_validator

from stereosal_ros.common.settings import Settings

AUTOSTART_DESCRIPTION = "Activate at startup. Set it to false where a lifecycle manager runs the node."


def _create_angle_field(default: float, description: str) -> Any:
    return Field(default, ge=-math.tau, le=math.tau, description=f"{description}, in radians.")


class GazeSettings(Settings):
    target_topic: str = Field(
        "stereosal/gaze_direction",
        description="The ray to the target. camera_frame, recall_direction and inhibit are its siblings.",
    )
    joint_states_topic: str = Field("joint_states", description="The head's joint positions.")
    trajectory_topic: str = Field("joint_trajectory", description="The topic for JointTrajectory commands.")
    position_topic: str = Field(
        "",
        description="If set, replaces trajectory_topic: the Float64MultiArray commands of a forward position "
        "controller.",
    )
    odometry_topic: str = Field("odom", description="The base's Odometry. Read if max_travel_angle is set.")
    controller_joints: tuple[str, ...] | None = Field(
        None,
        description="All joints of the controller, in its order. The others are held at their positions. "
        "Unset: the controller's own parameter joints, or else pan and tilt.",
    )
    pan_joint: str = Field("pan", min_length=1, description="The joint with the vertical axis.")
    tilt_joint: str = Field("tilt", min_length=1, description="The joint that follows pan in the chain.")
    invert_pan: bool = Field(False, description="Set if positive pan turns the view right instead of left.")
    invert_tilt: bool = Field(False, description="Set if positive tilt turns the view up instead of down.")
    base_frame: str = Field(
        "base_link", min_length=1, description="A TF frame that carries the head, with z along the pan axis."
    )
    camera_frame: str = Field(
        "",
        description="The camera's optical frame. Empty: the saliency node's, or else the first frame_id of a "
        "ray that contains 'optical' or 'cam' and does not end in '_link'.",
    )
    min_pan: float = _create_angle_field(-1.0, "The lowest pan position to command")
    max_pan: float = _create_angle_field(1.0, "The highest pan position to command")
    min_tilt: float = _create_angle_field(-0.5, "The lowest tilt position to command")
    max_tilt: float = _create_angle_field(0.5, "The highest tilt position to command")
    home_pan: float = _create_angle_field(0.0, "The home position of pan, clamped to its limits")
    home_tilt: float = _create_angle_field(0.0, "The home position of tilt, clamped to its limits")
    max_speed: float = Field(1.0, ge=0.001, le=100, description="The head's maximum speed, in rad/s.")
    dead_band: float = Field(0.008, ge=0, le=1, description="Smaller corrections are not made, in radians.")
    timeout: float = Field(
        0.5, gt=0, le=60, description="A target is followed until its image is this many seconds old."
    )
    look_at_duration: float = Field(
        2.0,
        gt=0,
        le=1e6,
        description="Seconds for which ~/look_at overrides attention. ~/home does so for this long after the "
        "time that the move takes.",
    )
    give_up_time: float | None = Field(
        1.0,
        ge=0,
        le=3600,
        description="Seconds at a joint limit until a target beyond it is given up. Unset: never.",
    )
    idle_behavior: Literal["home", "scan", "hold"] = Field(
        "home", description="Without a target: return home, sweep the pan range, or hold the position."
    )
    idle_timeout: float = Field(
        1.5, ge=0, le=3600, description="Seconds without a target until idle_behavior starts."
    )
    scan_speed: float = Field(0.3, ge=0.001, le=100, description="The speed of the scan, in rad/s.")
    max_travel_angle: float | None = Field(
        None,
        ge=0,
        le=math.pi,
        description="While the base drives, pan and tilt stay within this many radians of the direction of "
        "travel. Set it below half the field of view. Unset: no constraint.",
    )
    autostart: bool = Field(True, description=AUTOSTART_DESCRIPTION)

    @property
    def joint_names(self) -> tuple[str, str]:
        return self.pan_joint, self.tilt_joint

    @model_validator(mode="after")
    def _validate_joints(self) -> "GazeSettings":
        if self.pan_joint == self.tilt_joint:
            raise ValueError(f"pan_joint and tilt_joint are both '{self.pan_joint}'")
        limits = ("pan", self.min_pan, self.max_pan), ("tilt", self.min_tilt, self.max_tilt)
        for axis, minimum, maximum in limits:
            if minimum > maximum:
                raise ValueError(f"min_{axis}={minimum:g} is above max_{axis}={maximum:g}")
        return self
