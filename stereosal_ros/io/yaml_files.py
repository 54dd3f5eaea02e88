"""Reads small text and YAML files, as ROS, OpenCV, Kalibr and users write them."""

import re
from pathlib import Path
from typing import Any

import yaml

from stereosal_ros.errors import StereosalError

_MAX_CHARACTER_COUNT = 500_000


class _Loader(yaml.SafeLoader):
    """Accepts OpenCV's tagged matrices, and rejects duplicate keys, which would silently replace a value."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        names: set[str] = set()
        for key, _ in node.value:
            if (name := str(key.value)) in names:
                raise yaml.MarkedYAMLError(problem=f"{name} is given twice", problem_mark=key.start_mark)
            names.add(name)
        return node


for _tag in ("opencv-matrix", "opencv-nd-matrix"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_map)  # type: ignore[type-var]


def read_text(path: Path | str, error_type: type[StereosalError]) -> str:
    """Return the text of a UTF-8 file. Raise `error_type` if it is unreadable or too large."""
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_CHARACTER_COUNT + 1)
    except OSError as error:
        raise error_type(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise error_type(f"{path} is not UTF-8 text") from None
    if len(text) > _MAX_CHARACTER_COUNT:
        raise error_type(f"{path} is past the limit of {_MAX_CHARACTER_COUNT // 1000} kB")
    return text.replace("\N{NO-BREAK SPACE}", " ")  # Text that is pasted from a web page contains these.


def parse_mapping(text: str, path: Path | str, error_type: type[StereosalError]) -> dict[Any, Any]:
    """Parse `text` as a YAML mapping. Raise `error_type`, with `path` in its message, if it is not one."""
    try:
        # OpenCV accepts "%YAML:1.0" and "data:[", which are not valid YAML.
        content = yaml.load(re.sub(r"%YAML:.*", "", text, count=1).replace("data:[", "data: ["), _Loader)
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise error_type(f"{path}, line {line_number}: not valid YAML ({error.problem})") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise error_type(f"{path}: not valid YAML ({str(error).splitlines()[0]})") from None
    if not isinstance(content, dict):
        raise error_type(f"{path} contains no 'key: value' lines")
    return content
