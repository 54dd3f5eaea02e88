"""The base class of all settings. One field declares a keyword, a ROS parameter and a row of the docs."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from stereosal_ros.errors import SettingsError

AnySettings = TypeVar("AnySettings", bound="Settings")


class Settings(BaseModel):
    """Immutable, validated values. An invalid one raises a one-line SettingsError."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        for key in values:
            if key not in type(self).model_fields:
                raise create_unknown_name_error("setting", key, type(self).model_fields)
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError("; ".join(map(_format_validation_error, error.errors()))) from None

    def replace(self: AnySettings, **changes: Any) -> AnySettings:
        """Return a validated copy with `changes` applied."""
        return type(self)(**{**self.model_dump(exclude_unset=True), **changes})


def create_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> SettingsError:
    """Return the error for a misspelled name. It suggests the closest valid name, or lists them all."""
    names = list(valid_names)
    matches = get_close_matches(name, names, n=1, cutoff=0.8)
    hint = f"did you mean '{matches[0]}'?" if matches else f"choose from {', '.join(names)}"
    return SettingsError(f"unknown {kind} '{name}': {hint}")


def _format_validation_error(details: Any) -> str:
    reason = details["msg"].removeprefix("Value error, ")
    if not details["loc"]:
        return reason
    return f"{details['loc'][0]}={details['input']!r}: {reason[0].lower()}{reason[1:]}"
