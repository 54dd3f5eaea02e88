"""MobileNetV3-Large (Howard et al. 2019), from weights with timm's tensor names."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from stereosal_ros.common.arrays import FloatArray

if TYPE_CHECKING:
    from stereosal_ros.saliency.semantic.backbones.onnx_builder import GraphBuilder, Tensor

#: The block count, stride and activation of each stage after stage 0.
_STAGES = {
    1: (2, 2, "Relu"),
    2: (3, 2, "Relu"),
    3: (4, 2, "HardSwish"),
    4: (2, 1, "HardSwish"),
    5: (3, 2, "HardSwish"),
}
#: The last stages at strides 8, 16 and 32.
_OUTPUT_STAGES = (2, 4, 5)
_BATCH_NORM_EPSILON = 1e-5


def build_mobilenet_graph(graph: GraphBuilder, weights: dict[str, FloatArray]) -> list[Tensor]:
    """Add the backbone to `graph`, and return its feature maps at strides 8, 16 and 32."""
    layers = _LayerBuilder(graph, weights)
    x = graph.add_node("HardSwish", layers.add_conv_norm(graph.input_image, "conv_stem", "bn1", stride=2))
    depthwise = graph.add_node("Relu", layers.add_conv_norm(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    x = graph.add_node("Add", x, layers.add_conv_norm(depthwise, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))
    feature_maps = []
    for stage, (block_count, stride, activation) in _STAGES.items():
        x = layers.add_bottleneck(x, f"blocks.{stage}.0", activation, stride)
        for block in range(1, block_count):
            x = graph.add_node("Add", x, layers.add_bottleneck(x, f"blocks.{stage}.{block}", activation))
        if stage in _OUTPUT_STAGES:
            feature_maps.append(x)
    return feature_maps


class _LayerBuilder:
    def __init__(self, graph: GraphBuilder, weights: dict[str, FloatArray]) -> None:
        self._add_node, self._weights = graph.add_node, weights

    def add_bottleneck(self, x: Tensor, block: str, activation: str, stride: int = 1) -> Tensor:
        """Add expansion, depthwise convolution, optional squeeze-and-excitation, and projection."""
        x = self._add_node(activation, self.add_conv_norm(x, f"{block}.conv_pw", f"{block}.bn1"))
        x = self._add_node(activation, self.add_conv_norm(x, f"{block}.conv_dw", f"{block}.bn2", stride))
        if f"{block}.se.conv_reduce.weight" in self._weights:
            gate = self._add_node("GlobalAveragePool", x)
            gate = self._add_node("Relu", self._add_pointwise_conv(gate, f"{block}.se.conv_reduce"))
            gate = self._add_pointwise_conv(gate, f"{block}.se.conv_expand")
            x = self._add_node("Mul", x, self._add_node("HardSigmoid", gate, alpha=1 / 6))
        return self.add_conv_norm(x, f"{block}.conv_pwl", f"{block}.bn3")

    def add_conv_norm(self, x: Tensor, layer: str, norm: str, stride: int = 1) -> Tensor:
        """Add the convolution `layer`, with the batch normalization `norm` folded into its weights."""
        weights, kernel = self._weights, self._weights[f"{layer}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        return self._add_node(
            "Conv",
            x,
            kernel * gain[:, None, None, None],
            weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"],
            strides=[stride] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
            group=len(kernel) if layer.endswith("_dw") else 1,
        )

    def _add_pointwise_conv(self, x: Tensor, layer: str) -> Tensor:
        return self._add_node("Conv", x, self._weights[f"{layer}.weight"], self._weights[f"{layer}.bias"])
