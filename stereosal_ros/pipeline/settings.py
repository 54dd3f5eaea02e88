"""The settings that only the node has, and the combination of all its settings. Needs no ROS."""

from typing import Any, Literal, NamedTuple

from pydantic import Field
from pydantic.fields import FieldInfo

from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.common.settings import Settings
from stereosal_ros.config import PRESETS, Config
from stereosal_ros.control.settings import AUTOSTART_DESCRIPTION
from stereosal_ros.pipeline.pipeline import split_settings


class NodeSettings(Settings):
    frontend: Literal["builtin", "message_filters"] = Field(
        "builtin", description="The synchronizer and decoder: this package, or message_filters and cv_bridge."
    )
    left_topic: str = Field("left/image_rect", description="The left, the side-by-side or the only image.")
    right_topic: str = Field("right/image_rect", description="The right image.")
    depth_topic: str = Field(
        "depth/image_rect", description="The depth image, or the disparity Image or DisparityImage."
    )
    left_info_topic: str = Field("left/camera_info", description="The left camera's CameraInfo.")
    right_info_topic: str = Field("right/camera_info", description="The right camera's CameraInfo.")
    inhibit_duration: float = Field(
        10.0,
        ge=0,
        le=1e6,
        description="Seconds for which ~/inhibit and ~/inhibit_id exclude an object.",
    )
    autostart: bool = Field(True, description=AUTOSTART_DESCRIPTION)


class AllSettings(NamedTuple):
    config: Config
    stream: StreamSettings
    node: NodeSettings

    @classmethod
    def from_values(cls, /, **values: Any) -> "AllSettings":
        node_values = {name: values.pop(name) for name in NodeSettings.model_fields if name in values}
        # A parameter can be of any type.
        values["preset"] = str(values.get("preset", "live"))
        return cls(*split_settings(values), NodeSettings(**node_values))

    @staticmethod
    def get_setting_fields() -> dict[str, FieldInfo]:
        preset = FieldInfo.from_annotated_attribute(
            Literal[tuple(PRESETS)],  # type: ignore[arg-type]
            Field("live", description=Config.model_fields["preset_name"].description),
        )
        return {
            "preset": preset,
            **NodeSettings.model_fields,
            **StreamSettings.model_fields,
            **Config.get_setting_fields(),
        }

    def get_values(self) -> dict[str, Any]:
        return {
            "preset": self.config.preset_name,
            **dict(self.config),
            **dict(self.stream),
            **dict(self.node),
        }
