"""Backbone weight files. Only `download_weights` accesses the network, and each load verifies the SHA-256."""

import hashlib
import shlex
from pathlib import Path

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import WeightsError, require_extra
from stereosal_ros.saliency.semantic.backbones.registry import DEFAULT_BACKBONE, Backbone

with require_extra("semantic"):
    import huggingface_hub
    import safetensors.numpy

_WEIGHTS_FILE_NAME = "model.safetensors"


def find_weights(backbone: Backbone, weights_directory: str | None = None) -> Path:
    """Return the weights file in `weights_directory`, or in the Hugging Face cache if that is None.

    Raises:
        WeightsError: The file does not exist.
    """
    if weights_directory:
        root = Path(weights_directory).expanduser()
        # The layout of `download_weights`, or that of a copy of the model's repository.
        candidates = [root / backbone.name / _WEIGHTS_FILE_NAME, root / _WEIGHTS_FILE_NAME]
    else:
        cached_path = huggingface_hub.try_to_load_from_cache(
            backbone.repository, _WEIGHTS_FILE_NAME, revision=backbone.revision
        )
        candidates = [Path(cached_path)] if isinstance(cached_path, str) else []
    for path in candidates:
        if path.is_file():
            return path
    raise WeightsError(
        f"the weights of {backbone.repository} are not in {weights_directory or 'the Hugging Face cache'}: "
        f"run {_format_download_command(backbone, weights_directory)}"
    )


def load_weights(backbone: Backbone, weights_directory: str | None = None) -> dict[str, FloatArray]:
    """Return the tensors, by name, of the file that `find_weights` selects.

    Raises:
        WeightsError: The file is missing or has the wrong SHA-256.
    """
    return safetensors.numpy.load(_read_verified_bytes(backbone, weights_directory))


def download_weights(backbone: Backbone, weights_directory: str | None = None) -> Path:
    """Download the weights unless a valid copy exists, and return their path.

    Raises:
        WeightsError: The download fails or has the wrong SHA-256.
    """
    try:
        _read_verified_bytes(backbone, weights_directory)
    except WeightsError:
        _fetch_from_hub(backbone, weights_directory)
        _read_verified_bytes(backbone, weights_directory)
    return find_weights(backbone, weights_directory)


def _fetch_from_hub(backbone: Backbone, weights_directory: str | None) -> None:
    try:
        huggingface_hub.hf_hub_download(
            backbone.repository,
            _WEIGHTS_FILE_NAME,
            revision=backbone.revision,
            local_dir=Path(weights_directory).expanduser() / backbone.name if weights_directory else None,
            force_download=True,
        )
    # The exception types depend on the HTTP library of the installed huggingface_hub version.
    except Exception as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise WeightsError(
            f"cannot download {backbone.repository} ({reason}): without network access, run "
            f"{_format_download_command(backbone, 'DIR')} on another machine, copy DIR to this one and set "
            "semantic_folder=DIR"
        ) from error


def _read_verified_bytes(backbone: Backbone, weights_directory: str | None) -> bytes:
    path = find_weights(backbone, weights_directory)
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != backbone.sha256:
        raise WeightsError(
            f"{path} is corrupt or is not the pinned revision of {backbone.repository} (its SHA-256 "
            f"differs): run {_format_download_command(backbone, weights_directory)}"
        )
    return content


def _format_download_command(backbone: Backbone, weights_directory: str | None) -> str:
    arguments = ["stereosal", "download"]
    if backbone.name != DEFAULT_BACKBONE:
        arguments += ["--backbone", backbone.name]
    if weights_directory:
        arguments += ["--folder", weights_directory]
    return f"`{shlex.join(arguments)}`"
