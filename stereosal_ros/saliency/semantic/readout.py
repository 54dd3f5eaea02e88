"""The readout file format: weights, backbone identity and the hashes of the training images."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import ReadoutError, require_extra
from stereosal_ros.saliency.semantic.backbones.registry import BACKBONES, Backbone

with require_extra("semantic"):
    import safetensors
    import safetensors.numpy

FORMAT_VERSION = 1
_METADATA_KEY = "stereosal_readout"
_TENSOR_NAMES = ("projection", "bias", "kernel", "offset")
_DEFAULT_READOUT_DIRECTORY = Path(__file__).with_name("readouts")
#: Of a hash's 256 bits, fewer than 20 differ for a resized or recompressed copy, and over 70 for another
#: image.
_MAX_HAMMING_DISTANCE = 32


class _Header(BaseModel):
    format_version: int
    backbone: str
    backbone_sha256: str
    credit: str
    images: dict[str, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]


@dataclass(frozen=True)
class Readout:
    """logits = conv₃ₓ₃(ReLU(Σ over levels of projection·features + bias)) + offset, at the finest level."""

    backbone: Backbone
    #: Hidden units × the channels of all levels.
    projection: FloatArray
    bias: FloatArray
    #: Hidden units × 3 × 3.
    kernel: FloatArray
    offset: FloatArray
    #: The perceptual hash of each training image, by name.
    images: dict[str, str]
    #: The attribution of the training data.
    credit: str = ""

    @classmethod
    def load(cls, name_or_path: str) -> "Readout":
        """Read a readout.

        Args:
            name_or_path: A backbone's name for its default readout, or a file from `stereosal train`.

        Raises:
            ReadoutError: The file is missing or corrupt, or has an unsupported version or backbone.
        """
        path = resolve_readout_path(name_or_path)
        try:
            with safetensors.safe_open(path, "numpy") as file:
                fields = json.loads((file.metadata() or {})[_METADATA_KEY])
                if fields["format_version"] != FORMAT_VERSION:
                    raise ReadoutError(
                        f"{path} has format version {fields['format_version']}, but this release reads "
                        f"version {FORMAT_VERSION}: run `stereosal train` again"
                    )
                header = _Header.model_validate(fields)
                tensors = {name: file.get_tensor(name) for name in _TENSOR_NAMES}
        except (safetensors.SafetensorError, json.JSONDecodeError, ValidationError, KeyError, TypeError):
            raise ReadoutError(
                f"{path} is not a readout file or is corrupt: create one with `stereosal train`"
            ) from None
        backbone = BACKBONES.get(header.backbone)
        if backbone is None or backbone.sha256 != header.backbone_sha256:
            raise ReadoutError(
                f"{path} was trained on weights of '{header.backbone}' that this release does not support: "
                "run `stereosal train` again"
            )
        _validate_tensors(tensors, backbone, path)
        parameters = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
        return cls(backbone, **parameters, images=header.images, credit=header.credit)

    def save(self, path: Path) -> None:
        """Write the readout to `path` in safetensors format."""
        header = _Header(
            format_version=FORMAT_VERSION,
            backbone=self.backbone.name,
            backbone_sha256=self.backbone.sha256,
            credit=self.credit,
            images=self.images,
        )
        tensors = {name: np.ascontiguousarray(getattr(self, name), np.float32) for name in _TENSOR_NAMES}
        path.write_bytes(safetensors.numpy.save(tensors, {_METADATA_KEY: header.model_dump_json()}))

    def is_training_image(self, image: NDArray[Any]) -> bool:
        """Return whether `image` was used in training, regardless of its name, size or compression."""
        image_hash = int(compute_perceptual_hash(image), 16)
        return any(
            (image_hash ^ int(training_hash, 16)).bit_count() <= _MAX_HAMMING_DISTANCE
            for training_hash in self.images.values()
        )


def _validate_tensors(tensors: dict[str, NDArray[Any]], backbone: Backbone, path: Path) -> None:
    unit_count = tensors["bias"].size
    expected_shapes = {
        "projection": (unit_count, sum(backbone.channel_counts)),
        "bias": (unit_count,),
        "kernel": (unit_count, 3, 3),
        "offset": (1,),
    }
    for name, tensor in tensors.items():
        if tensor.shape != expected_shapes[name]:
            raise ReadoutError(
                f"{path}: tensor '{name}' has shape {tensor.shape}, but {unit_count} hidden units require "
                f"{expected_shapes[name]}: run `stereosal train` again"
            )
        if not np.isfinite(tensor).all():
            raise ReadoutError(
                f"{path}: tensor '{name}' contains NaN or infinity: run `stereosal train` again"
            )


def resolve_readout_path(name_or_path: str) -> Path:
    """Return the file that a value of `semantic_readout` refers to.

    Raises:
        ReadoutError: `name_or_path` is neither a backbone's name nor a file.
    """
    if name_or_path in BACKBONES:
        return _DEFAULT_READOUT_DIRECTORY / f"{name_or_path}.safetensors"
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise ReadoutError(
            f"semantic_readout='{name_or_path}' is neither a file nor one of {', '.join(BACKBONES)}"
        )
    return path


def compute_perceptual_hash(image: NDArray[Any]) -> str:
    """Return the signs of the lowest 16×16 DCT coefficients of a thumbnail, as 64 hexadecimal digits."""
    thumbnail = cv2.resize(image.astype(np.float32), (64, 64), interpolation=cv2.INTER_AREA)
    gray = np.atleast_3d(thumbnail).mean(axis=2)
    return np.packbits(cv2.dct(gray)[:16, :16] > 0).tobytes().hex()
