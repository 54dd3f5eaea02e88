"""DINOv2 ViT-S/14 (Oquab et al. 2023), from weights with the tensor names of Hugging Face Transformers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from stereosal_ros.common.arrays import FloatArray

if TYPE_CHECKING:
    from stereosal_ros.saliency.semantic.backbones.onnx_builder import GraphBuilder, Tensor

PATCH_SIZE, EMBEDDING_SIZE = 14, 384
_HEAD_COUNT = 6
_HEAD_SIZE = EMBEDDING_SIZE // _HEAD_COUNT
#: The blocks whose outputs are the feature maps, numbered from 1.
_OUTPUT_BLOCKS = (6, 9, 12)


def build_dinov2_graph(graph: GraphBuilder, weights: dict[str, FloatArray]) -> list[Tensor]:
    """Add the backbone to `graph`, and return the patch tokens of `_OUTPUT_BLOCKS` as feature maps."""
    layers = _LayerBuilder(graph, weights)
    patches = layers.add_patch_embedding(graph.input_image)
    tokens = graph.add_node("Transpose", graph.add_node("Reshape", patches, [EMBEDDING_SIZE, -1]))
    class_token = weights["embeddings.cls_token"][0] + layers.position_embeddings[:1]
    tokens = graph.add_node("Concat", class_token, tokens, axis=0)
    feature_maps = []
    for block in range(max(_OUTPUT_BLOCKS)):
        tokens = layers.add_transformer_block(tokens, f"encoder.layer.{block}")
        if block + 1 in _OUTPUT_BLOCKS:
            patch_tokens = graph.add_node(
                "Slice", layers.add_layer_norm(tokens, "layernorm"), [1], [2**31], [0]
            )
            channels = graph.add_node("Transpose", patch_tokens)
            feature_maps.append(graph.add_node("Reshape", channels, graph.add_node("Shape", patches)))
    return feature_maps


class _LayerBuilder:
    def __init__(self, graph: GraphBuilder, weights: dict[str, FloatArray]) -> None:
        self._add_node, self._weights = graph.add_node, weights
        self.position_embeddings = weights["embeddings.position_embeddings"][0]

    def add_patch_embedding(self, image: Tensor) -> Tensor:
        """Add the patch projection, plus the position embeddings resized to the patch grid."""
        projection = self._get_parameters("embeddings.patch_embeddings.projection")
        patches = self._add_node("Conv", image, *projection, strides=[PATCH_SIZE] * 2)
        grid_side = math.isqrt(len(self.position_embeddings))
        position_grid = self.position_embeddings[1:].T.reshape(1, EMBEDDING_SIZE, grid_side, grid_side)
        patch_grid_shape = self._add_node("Shape", patches)
        positions = self._add_node("Resize", position_grid, "", "", patch_grid_shape, mode="cubic")
        return self._add_node("Add", patches, positions)

    def add_transformer_block(self, x: Tensor, block: str) -> Tensor:
        attention = self._add_attention(self.add_layer_norm(x, f"{block}.norm1"), f"{block}.attention")
        x = self._add_scaled_residual(x, attention, f"{block}.layer_scale1")
        hidden = self._add_gelu(
            self._add_linear(self.add_layer_norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        )
        mlp_output = self._add_linear(hidden, f"{block}.mlp.fc2")
        return self._add_scaled_residual(x, mlp_output, f"{block}.layer_scale2")

    def add_layer_norm(self, x: Tensor, layer: str) -> Tensor:
        return self._add_node("LayerNormalization", x, *self._get_parameters(layer), epsilon=1e-6)

    def _add_scaled_residual(self, x: Tensor, residual: Tensor, layer: str) -> Tensor:
        return self._add_node("Add", x, self._add_node("Mul", residual, self._weights[f"{layer}.lambda1"]))

    def _add_attention(self, x: Tensor, layer: str) -> Tensor:
        """Add softmax(QKᵀ/√d)·V for each head, and the output projection."""

        def project_heads(projection_name: str, axis_order: list[int]) -> Tensor:
            projected = self._add_linear(x, f"{layer}.attention.{projection_name}")
            heads = self._add_node("Reshape", projected, [-1, _HEAD_COUNT, _HEAD_SIZE])
            return self._add_node("Transpose", heads, perm=axis_order)

        scores = self._add_node("MatMul", project_heads("query", [1, 0, 2]), project_heads("key", [1, 2, 0]))
        attention_weights = self._add_node("Softmax", self._add_node("Mul", scores, _HEAD_SIZE**-0.5))
        values = self._add_node("MatMul", attention_weights, project_heads("value", [1, 0, 2]))
        values = self._add_node("Transpose", values, perm=[1, 0, 2])
        concatenated = self._add_node("Reshape", values, [-1, EMBEDDING_SIZE])
        return self._add_linear(concatenated, f"{layer}.output.dense")

    def _add_gelu(self, x: Tensor) -> Tensor:
        """Add x·(erf(x/√2) + 1)/2, in the operator order that ONNX Runtime fuses."""
        gate = self._add_node("Add", self._add_node("Erf", self._add_node("Div", x, math.sqrt(2))), 1.0)
        return self._add_node("Mul", self._add_node("Mul", x, gate), 0.5)

    def _add_linear(self, x: Tensor, layer: str) -> Tensor:
        return self._add_node("Gemm", x, *self._get_parameters(layer), transB=1)

    def _get_parameters(self, layer: str) -> tuple[FloatArray, FloatArray]:
        return self._weights[f"{layer}.weight"], self._weights[f"{layer}.bias"]
