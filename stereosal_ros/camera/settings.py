"""Settings of the input stream. The node's parameters and replay's options are these fields."""

from typing import Any, Literal

from pydantic import Field, field_validator

from stereosal_ros.common.settings import Settings


class StreamSettings(Settings):
    """How input images are synchronized, throttled, rectified and checked."""

    layout: Literal["stereo", "side_by_side", "single", "depth", "disparity"] = Field(
        "stereo",
        description="The input images: two views (stereo), both views in the left image (side_by_side), the "
        "left view alone (single), or the left view with a registered depth image (depth) or with its "
        "disparities in pixels (disparity).",
    )
    swap_halves: bool = Field(False, description="The first half of a side-by-side image is the right view.")
    pair_tolerance: float = Field(
        0.015,
        ge=0,
        le=1,
        description="Maximum difference between the stamps of a pair, in seconds. It is also limited to "
        "less than half a frame period.",
    )
    frame_skip: int = Field(
        0, ge=0, le=10_000, description="Number of pairs to skip after each processed pair."
    )
    max_rate: float = Field(
        0.0, ge=0, le=10_000, description="Maximum processing rate in Hz, measured by stamps. 0: no limit."
    )
    rectify: Literal["auto", "on", "off"] = Field(
        "auto",
        description="Whether to rectify the images. auto rectifies them unless the left topic's name "
        "contains 'rect'.",
    )
    calibration_file: str = Field(
        "",
        description="Replaces camera_info: a Kalibr chain, an OpenCV stereo calibration, ost.txt, ZED's "
        "SN*.conf, a KITTI or Middlebury file, or the left camera's ROS YAML file or EuRoC sensor.yaml. "
        "Setting it again reloads the file.",
    )
    right_calibration_file: str = Field(
        "", description="The second file of a calibration: the right camera's, or OpenCV's extrinsics."
    )
    baseline: float | None = Field(
        None,
        ge=1e-4,
        le=20,
        description="Distance between the cameras, in meters. Unset: taken from the calibration.",
    )
    check_views: bool = Field(
        True, description="Output 3D points only while the views are verified as rectified and not swapped."
    )
    world_frame: str = Field(
        "",
        description="Fixed TF frame in which the camera's pose is looked up, such as odom. Empty: "
        "pose_topic's frame, or visual odometry.",
    )
    pose_topic: str = Field(
        "", description="Odometry or PoseStamped topic that gives the pose, instead of TF alone."
    )
    pose_frame: str = Field(
        "", description="Frame whose pose a PoseStamped gives, such as base_link. Empty: the image's frame."
    )
    map_encoding: Literal["mono8", "32FC1"] = Field(
        "mono8", description="Encoding of the saliency, near, zero and far images."
    )

    @field_validator("rectify", mode="before")
    @classmethod
    def _convert_yaml_boolean(cls, value: Any) -> Any:
        """YAML parses an unquoted on or off as a boolean."""
        return {"true": "on", "false": "off"}.get(str(value).lower(), value)

    @property
    def second_image_name(self) -> str:
        """The kind of image that accompanies the left view, if any does: right, depth or disparity."""
        return self.layout if self.has_range_image else "right"

    @property
    def is_paired(self) -> bool:
        """Whether a second image stream must be synchronized with the left one."""
        return self.layout == "stereo" or self.has_range_image

    @property
    def has_range_image(self) -> bool:
        """Whether the second image is a depth or disparity image."""
        return self.layout in ("depth", "disparity")

    @property
    def has_right_view(self) -> bool:
        """Whether the input contains the right camera's image."""
        return self.layout in ("stereo", "side_by_side")

    @property
    def has_right_camera(self) -> bool:
        """Whether ranges depend on the right camera's calibration."""
        return self.has_right_view or self.layout == "disparity"

    @property
    def is_view_check_enabled(self) -> bool:
        """Whether the two views are checked against each other."""
        return self.check_views and self.has_right_view
