"""A backbone and its readout as one network that predicts the gaze density of a view."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.features.views import Views
from stereosal_ros.saliency.semantic.backbones.onnx_builder import GraphBuilder, Tensor
from stereosal_ros.saliency.semantic.backbones.registry import standardize_input
from stereosal_ros.saliency.semantic.readout import Readout, resolve_readout_path
from stereosal_ros.saliency.semantic.weights import find_weights, load_weights


class GazeNetwork:
    """A stateless network, which streams and threads may share.

    Args:
        readout: The readout, which selects the backbone.
        weights_directory: The directory of the backbone's weights, or None for the Hugging Face cache.

    Raises:
        WeightsError: The backbone's weights are missing or corrupt.
    """

    def __init__(self, readout: Readout, weights_directory: str | None = None) -> None:
        graph = GraphBuilder()
        self._backbone = readout.backbone
        feature_maps = self._backbone.build_graph(graph, load_weights(self._backbone, weights_directory))
        self._run_inference = graph.create_session([_build_readout_graph(graph, feature_maps, readout)])

    def predict_density(self, views: Views) -> FloatArray:
        """Return the reference view's gaze density: 1 is uniform, and it tends to 0 in an empty scene."""
        planes = views.to_planar_float(self._backbone.get_input_shape(views.shape))
        (logits,) = self._run_inference(standardize_input(planes))
        return compute_gaze_density(logits[0])


def compute_gaze_density(logits: FloatArray) -> FloatArray:
    """Compute eˡ/(mean(eˡ) + 1): a softmax over the cells and an additional "no target" class."""
    max_logit = max(float(logits.max()), 0.0)
    odds: FloatArray = np.exp(logits - max_logit)
    odds /= np.float32(odds.mean() + np.exp(-max_logit))
    return odds


def get_cached_network(name_or_path: str, weights_directory: str | None) -> GazeNetwork:
    """Return the network of a readout. It is reloaded only if the readout or weights file has changed.

    Args:
        name_or_path: A backbone's name for its default readout, or a file from `stereosal train`.
        weights_directory: The directory of the backbone's weights, or None for the Hugging Face cache.

    Raises:
        ReadoutError: The readout is missing or invalid.
        WeightsError: The backbone's weights are missing or corrupt.
    """
    backbone = Readout.load(name_or_path).backbone
    paths = resolve_readout_path(name_or_path), find_weights(backbone, weights_directory)
    return _load_network(name_or_path, weights_directory, tuple(map(_get_file_signature, paths)))


def _get_file_signature(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns


@lru_cache(maxsize=2)
def _load_network(name_or_path: str, weights_directory: str | None, _file_signatures: object) -> GazeNetwork:
    """`_file_signatures` only extends the cache key."""
    return GazeNetwork(Readout.load(name_or_path), weights_directory)


def _build_readout_graph(graph: GraphBuilder, feature_maps: list[Tensor], readout: Readout) -> Tensor:
    """Add the readout's layers to `graph`, and return the logits."""
    finest_projection, *coarse_projections = readout.backbone.split_by_level(
        readout.projection[:, :, None, None], axis=1
    )
    hidden = graph.add_node("Conv", feature_maps[0], finest_projection, readout.bias)
    hidden_shape = graph.add_node("Shape", hidden)
    for feature_map, projection in zip(feature_maps[1:], coarse_projections, strict=True):
        projected = graph.add_node("Conv", feature_map, projection)
        # A strided convolution centers its cell i on input cell 2i, which ONNX calls asymmetric.
        upsampled = graph.add_node(
            "Resize",
            projected,
            "",
            "",
            hidden_shape,
            mode="linear",
            coordinate_transformation_mode="asymmetric",
        )
        hidden = graph.add_node("Add", hidden, upsampled)
    padded = graph.add_node("Pad", graph.add_node("Relu", hidden), [0, 0, 1, 1] * 2, mode="edge")
    return graph.add_node("Conv", padded, readout.kernel[None], readout.offset)
