"""ROS 2 parameter files, values and descriptions, for programs that run without ROS."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from stereosal_ros.errors import SettingsError
from stereosal_ros.io.yaml_files import parse_mapping, read_text

#: The parameter value that represents None, since ROS parameters have no null.
UNSET = "none"

_TYPE_DESCRIPTIONS = {"boolean": "true or false", "string": "text", "array": "list"}


@dataclass(frozen=True)
class ParameterSpec:
    """The type, range and description of one setting."""

    description: str
    #: The name of the type in JSON Schema.
    json_type: str
    minimum: float | None
    maximum: float | None
    #: The accepted values, as text.
    constraints: str

    @classmethod
    def from_field(cls, field: FieldInfo) -> "ParameterSpec":
        """Describe a pydantic field."""
        annotation: Any = field.annotation
        schema = TypeAdapter(Annotated[(annotation, *field.metadata, None)]).json_schema()
        alternatives = schema.get("anyOf", [schema])
        schema = {**schema, **alternatives[0]}
        json_type = schema.get("type", "string")
        minimum = schema.get("minimum", schema.get("exclusiveMinimum"))
        maximum = schema.get("maximum", schema.get("exclusiveMaximum"))
        constraints = ", ".join(map(str, schema.get("enum", [_TYPE_DESCRIPTIONS.get(json_type, json_type)])))
        if minimum is not None:
            constraints += f" {'from' if 'minimum' in schema else 'above'} {minimum:g}"
        if maximum is not None:
            constraints += f" {'to' if 'minimum' in schema else 'up to'} {maximum:g}"
        if {"type": "null"} in alternatives:
            constraints += f", or {UNSET}"
        return cls(field.description or "", json_type, minimum, maximum, constraints)


def to_ros_value(value: Any) -> Any:
    """Convert a setting's value to a ROS parameter value."""
    return UNSET if value is None else to_jsonable_python(value)


def from_ros_value(value: Any) -> Any:
    """Convert a ROS parameter value to a setting's value."""
    return None if isinstance(value, str) and value.lower() == UNSET else value


def load_parameters(path: Path | str, node: str = "stereosal") -> dict[str, Any]:
    """Return the values that a parameter file sets for `node` in any namespace. Later sections override.

    Raises:
        SettingsError: The file is invalid, or configures no node or several nodes of that name.
    """
    sections = _find_sections(parse_mapping(read_text(path, SettingsError), path, SettingsError), "")
    node_sections = [
        (name, values) for name, values in sections if fnmatchcase(node, name.rpartition("/")[2])
    ]
    if not node_sections:
        hint = f", only under {', '.join(name for name, _ in sections)}" if sections else ""
        raise SettingsError(f"{path} has no ros__parameters under '{node}' or '/**'{hint}")
    if empty_names := [name for name, values in node_sections if not isinstance(values, dict)]:
        raise SettingsError(
            f"{path}: ros__parameters of {empty_names[0]} contains no 'key: value' lines indented under it"
        )
    if len(node_names := sorted({name for name, _ in node_sections if "*" not in name})) > 1:
        raise SettingsError(f"{path} configures several nodes ({', '.join(node_names)}): keep one of them")
    return {str(key): value for _, values in node_sections for key, value in values.items()}


def _find_sections(content: dict[Any, Any], namespace: str) -> list[tuple[str, Any]]:
    """Return the full node name and the value of each ros__parameters key."""
    sections = []
    for key, value in content.items():
        if key == "ros__parameters":
            sections.append((namespace, value))
        elif isinstance(value, dict):
            sections += _find_sections(value, f"{namespace}/{str(key).strip('/')}")
    return sections
