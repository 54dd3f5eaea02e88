"""The core's settings: a preset, and overrides of its defaults."""

from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo

from stereosal_ros.attention.settings import AttentionSettings
from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.saliency.registry import PRESETS, Family
from stereosal_ros.saliency.semantic.settings import SemanticSettings
from stereosal_ros.saliency.settings import ModelSettings
from stereosal_ros.saliency.wang.settings import WangSettings

__all__ = ["PRESETS", "Config"]

_MODEL_FIELDS = (*SemanticSettings.model_fields, *WangSettings.model_fields)


class Config(SemanticSettings, WangSettings, AttentionSettings, ModelSettings):
    """Immutable settings. `replace(**changes)` returns a modified copy.

    Raises:
        SettingsError: The preset or a setting is unknown, or a value is out of range.
    """

    preset_name: str = Field("live", description="The model and its defaults.")

    def __init__(self, preset_name: str = "live", **settings: Any) -> None:
        if preset_name not in PRESETS:
            raise create_unknown_name_error("preset", preset_name, PRESETS)
        # None selects the preset's default, because a paper model can't derive its zero band from the scene.
        defaults = {
            name: value for name, value in PRESETS[preset_name].defaults.items() if settings.get(name) is None
        }
        super().__init__(**{**settings, **defaults, "preset_name": preset_name})

    @classmethod
    def preset(cls, name: str = "live", /, **settings: Any) -> "Config":
        """Return the preset `name`, with any `settings` in place of its defaults."""
        return cls(name, **settings)

    @classmethod
    def get_setting_fields(cls) -> dict[str, FieldInfo]:
        """Return the declaration of every setting, by name."""
        return {name: field for name, field in cls.model_fields.items() if name != "preset_name"}

    @property
    def family(self) -> Family:
        return PRESETS[self.preset_name].family

    @property
    def model_key(self) -> tuple[Any, ...]:
        """Equal for two configurations that can share one saliency model."""
        return self.preset_name, *(getattr(self, name) for name in _MODEL_FIELDS if name != "threads")
