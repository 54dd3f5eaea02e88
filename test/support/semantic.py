"""Skip conditions for tests of the `semantic` preset and its training."""

import pytest

from stereosal_ros.errors import WeightsError
from stereosal_ros.saliency.semantic.backbones.registry import BACKBONES


def pytest_collect_file():
    """Skip a directory whose conftest.py imports this hook if an optional dependency is missing."""
    for module in ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "skimage"):
        pytest.importorskip(module, reason="these tests require the extra 'test'")


def require_weights(backbone_name="mobilenetv3"):
    """Return the path of the backbone's weights, or skip the test if they have not been downloaded."""
    # Imported here, because it requires the dependencies that the hook above checks for.
    from stereosal_ros.saliency.semantic.weights import find_weights

    try:
        return find_weights(BACKBONES[backbone_name])
    except WeightsError as error:
        pytest.skip(str(error))
