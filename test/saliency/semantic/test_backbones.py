"""The ONNX graphs reproduce the published networks."""

import numpy as np
import pytest
from skimage import data as sample_images
from support.semantic import require_weights

from stereosal_ros.features.views import View
from stereosal_ros.saliency.semantic.backbones.onnx_builder import GraphBuilder
from stereosal_ros.saliency.semantic.backbones.registry import BACKBONES, standardize_input
from stereosal_ros.saliency.semantic.weights import load_weights

#: ImageNet class indices.
CAT_CLASSES, ESPRESSO_CLASSES = (281, 282, 285), (967,)


def apply_hard_swish(x):
    return x * np.clip(x / 6 + 0.5, 0, 1)


@pytest.mark.parametrize(
    ("load_image", "expected_classes"),
    [(sample_images.chelsea, CAT_CLASSES), (sample_images.coffee, ESPRESSO_CLASSES)],
)
def test_mobilenet_features_give_correct_imagenet_class(load_image, expected_classes):
    require_weights()
    backbone, graph = BACKBONES["mobilenetv3"], GraphBuilder()
    weights = load_weights(backbone)
    extract_features = graph.create_session(backbone.build_graph(graph, weights))
    feature_maps = extract_features(standardize_input(View(load_image(), 255).to_planar_float((224, 288))))
    assert [feature_map.shape for feature_map in feature_maps] == [(40, 28, 36), (112, 14, 18), (160, 7, 9)]

    x = feature_maps[-1].reshape(160, -1).T @ weights["blocks.6.0.conv.weight"][:, :, 0, 0].T
    norm = {
        key: weights[f"blocks.6.0.bn1.{key}"] for key in ("weight", "bias", "running_mean", "running_var")
    }
    x = apply_hard_swish(
        (x - norm["running_mean"]) / norm["running_var"] ** 0.5 * norm["weight"] + norm["bias"]
    )
    x = apply_hard_swish(weights["conv_head.weight"][:, :, 0, 0] @ x.mean(axis=0) + weights["conv_head.bias"])
    odds = np.exp(weights["classifier.weight"] @ x + weights["classifier.bias"])
    assert odds[list(expected_classes)].sum() / odds.sum() > 0.6


@pytest.mark.parametrize("backbone", BACKBONES.values(), ids=BACKBONES)
@pytest.mark.parametrize("shape", [(32, 32), (480, 640), (1080, 1920), (32, 512), (512, 32)])
def test_input_shape_has_constant_area_and_keeps_aspect_ratio(backbone, shape):
    height, width = backbone.get_input_shape(shape)
    assert height % backbone.stride == width % backbone.stride == 0
    assert height * width == pytest.approx(backbone.input_area, rel=0.15)
    assert height / width == pytest.approx(shape[0] / shape[1], rel=0.15)
