"""The frozen backbones: their sources, inputs and outputs. Both are licensed under Apache-2.0."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.saliency.semantic.backbones import dinov2, mobilenet

if TYPE_CHECKING:
    from stereosal_ros.saliency.semantic.backbones.onnx_builder import GraphBuilder, Tensor

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


@dataclass(frozen=True)
class Backbone:
    """A pretrained feature extractor, pinned to one weights file."""

    name: str
    #: The Hugging Face repository.
    repository: str
    revision: str
    sha256: str
    #: Adds the layers with the given weights to a graph, and returns the feature maps, finest first.
    build_graph: Callable[[GraphBuilder, dict[str, FloatArray]], list[Tensor]]
    #: One per feature map.
    channel_counts: tuple[int, ...]
    #: The approximate number of input pixels.
    input_area: int
    #: The input's height and width are multiples of this.
    stride: int
    #: Chosen so that training takes a few minutes at most.
    default_step_count: int

    def get_input_shape(self, image_shape: Shape) -> Shape:
        """Return the network's input (height, width), in about the aspect ratio of `image_shape`."""
        scale = (self.input_area / (image_shape[0] * image_shape[1])) ** 0.5 / self.stride
        height, width = (max(1, round(side * scale)) * self.stride for side in image_shape)
        return height, width

    def split_by_level(self, values: FloatArray, axis: int = 0) -> list[FloatArray]:
        """Split `axis`, which indexes the channels of all feature maps, into one array per feature map."""
        return np.split(values, np.cumsum(self.channel_counts[:-1]), axis)


BACKBONES = {
    backbone.name: backbone
    for backbone in (
        Backbone(
            name="mobilenetv3",
            repository="timm/mobilenetv3_large_100.ra_in1k",
            revision="96f46a1c52932f27492dff66c72378eb99b443a7",
            sha256="f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
            build_graph=mobilenet.build_mobilenet_graph,
            channel_counts=(40, 112, 160),
            input_area=320 * 256,
            stride=32,
            default_step_count=1500,
        ),
        Backbone(
            name="dinov2",
            repository="facebook/dinov2-small",
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
            sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            build_graph=dinov2.build_dinov2_graph,
            channel_counts=(dinov2.EMBEDDING_SIZE,) * 3,
            input_area=392 * 294,
            stride=dinov2.PATCH_SIZE,
            default_step_count=400,
        ),
    )
}
DEFAULT_BACKBONE = "mobilenetv3"


def standardize_input(planes: FloatArray) -> FloatArray:
    """Convert a 1×H×W or 3×H×W image in [0, 1] to 3×H×W, standardized with ImageNet's statistics."""
    return (planes - _IMAGENET_MEAN) / _IMAGENET_STD


def get_backbone(name: str) -> Backbone:
    """Return the backbone `name`.

    Raises:
        SettingsError: `name` is not in `BACKBONES`.
    """
    if name not in BACKBONES:
        raise create_unknown_name_error("backbone", name, BACKBONES)
    return BACKBONES[name]
