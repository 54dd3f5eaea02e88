"""Checkpoints: JSON files that store a job's progress and result, keyed by its settings and inputs."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from stereosal_ros.io.output_lock import report_write_errors

FORMAT_VERSION = 1


def compute_fingerprint(settings: Mapping[str, Any], input_paths: Iterable[Path]) -> str:
    """Return a digest of `settings`, the package version, and each input's path, size and mtime.

    A directory in `input_paths` is expanded recursively.
    """
    digest = hashlib.sha256(
        json.dumps([version("stereosal_ros"), settings], sort_keys=True, default=str).encode()
    )
    for path in input_paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file():
                status = file.stat()
                digest.update(ascii((str(file.resolve()), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """A JSON object at `path` that is valid only for `fingerprint`."""

    path: Path
    fingerprint: str

    def write(self, content: Mapping[str, Any], complete: bool = True) -> None:
        """Replace the file atomically. Incomplete `content` may have a `progress` key, from 0 to 1."""
        header = {"format_version": FORMAT_VERSION, "complete": complete, "fingerprint": self.fingerprint}
        temp_path = self.path.with_name(f".{self.path.name}.draft")
        try:
            with report_write_errors(self.path.parent):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                # The header keys come first in the file, and override those of `content`.
                temp_path.write_text(json.dumps({**header, **content, **header}, indent=2) + "\n", "utf-8")
                temp_path.replace(self.path)
        finally:
            temp_path.unlink(missing_ok=True)

    def read(self) -> dict[str, Any]:
        """Return the content, or an empty dict if the file is missing, corrupt or has another fingerprint."""
        try:
            content: dict[str, Any] = json.loads(self.path.read_bytes())
            if (content["format_version"], content["fingerprint"]) == (FORMAT_VERSION, self.fingerprint):
                return content
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return {}
