"""Readout training: the optimizer, augmentation and `stereosal train`."""

from dataclasses import replace

import numpy as np
import pytest
from skimage import data as sample_images
from support.gaze_datasets import create_disc_map, create_disc_pair, write_csv, write_dataset, write_images
from support.semantic import require_weights
from typer.testing import CliRunner

from stereosal_ros.cli.main import app
from stereosal_ros.evaluation.dataset.reader import read_dataset
from stereosal_ros.features.views import ViewValidator
from stereosal_ros.saliency.semantic.backbones.onnx_builder import GraphBuilder
from stereosal_ros.saliency.semantic.backbones.registry import BACKBONES, standardize_input
from stereosal_ros.saliency.semantic.network import GazeNetwork, compute_gaze_density
from stereosal_ros.saliency.semantic.readout import Readout
from stereosal_ros.saliency.semantic.weights import load_weights
from stereosal_ros.training.readout.augmentation import augment_stimulus
from stereosal_ros.training.readout.optimizer import ReadoutOptimizer, TrainingExample
from stereosal_ros.training.readout.trainer import train_readout

MOBILENET = BACKBONES["mobilenetv3"]
SMALL_BACKBONE = replace(MOBILENET, channel_counts=(3, 4, 5))


def create_views(image):
    return ViewValidator().create_views(image, None, None, "left", None)


def create_random_example(rng, target=None):
    feature_maps = [
        rng.normal(size=(channel_count, 8 >> level, 12 >> level))
        for level, channel_count in enumerate(SMALL_BACKBONE.channel_counts)
    ]
    target = rng.random((8, 12)) if target is None else target
    positions = np.meshgrid(np.linspace(-1, 1, 12), np.linspace(-1, 1, 8))
    return TrainingExample(feature_maps, target / target.mean(), np.square(positions))


def invoke_train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)])


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    example, dropout_mask = create_random_example(rng), rng.random(12)
    optimizer = ReadoutOptimizer(SMALL_BACKBONE, [example], rng)
    initial_parameters = {
        name: rng.normal(0, 0.3, value.shape) for name, value in optimizer.parameters.items()
    }

    def compute_loss(**perturbations):
        optimizer.parameters = {
            name: value + perturbations.get(name, 0) for name, value in initial_parameters.items()
        }
        logits = optimizer.compute_logits_and_gradients(example, dropout_mask)[0]
        return np.log(np.exp(logits).mean() + 1) - (example.target * logits).mean()

    compute_loss()
    for name, gradient in optimizer.compute_logits_and_gradients(example, dropout_mask)[1].items():
        perturbation = rng.normal(0, 1e-4, gradient.shape)
        finite_difference = (compute_loss(**{name: perturbation}) - compute_loss(**{name: -perturbation})) / 2
        assert finite_difference == pytest.approx(np.vdot(gradient, perturbation), rel=0.02), name


def test_center_bias_is_learned_by_prior_even_if_features_encode_position():
    rng = np.random.default_rng(0)
    squared_distance = create_random_example(rng).eccentricity.sum(axis=0)
    examples = [create_random_example(rng, np.exp(-squared_distance)) for _ in range(20)]
    for example in examples:
        example.feature_maps[0][0] += squared_distance
    optimizer = ReadoutOptimizer(SMALL_BACKBONE, examples, rng)
    for step in range(200):
        optimizer.update_parameters([examples[step % 20]], step / 200)
    assert optimizer.parameters["prior"] == pytest.approx([1, 1], abs=0.15)


@pytest.mark.slow
def test_onnx_network_matches_optimizer_forward_pass():
    require_weights()
    graph, views = GraphBuilder(), create_views(sample_images.chelsea())
    extract_features = graph.create_session(MOBILENET.build_graph(graph, load_weights(MOBILENET)))
    feature_maps = extract_features(
        standardize_input(views.to_planar_float(MOBILENET.get_input_shape(views.shape)))
    )
    example = TrainingExample(
        feature_maps, np.zeros(feature_maps[0].shape[1:]), np.zeros((2, *feature_maps[0].shape[1:]))
    )
    optimizer = ReadoutOptimizer(MOBILENET, [example], np.random.default_rng(0))
    expected_density = compute_gaze_density(
        optimizer.compute_logits_and_gradients(example, np.ones(sum(MOBILENET.channel_counts)))[0]
    )
    assert GazeNetwork(optimizer.create_readout({})).predict_density(views) == pytest.approx(
        expected_density, rel=1e-3
    )


def test_augmentation_keeps_gaze_aligned_with_image(tmp_path):
    stimulus = read_dataset(write_dataset(tmp_path)).entries[1].load_stimulus()
    for seed in range(20):
        image = augment_stimulus(stimulus, (96, 128), np.random.default_rng(seed))
        gray = image.planes.mean(axis=0)
        assert np.average(gray, weights=image.gaze) > 1.4 * np.median(gray[24:72, 32:96])


@pytest.mark.slow
def test_command_learns_fixated_region(tmp_path):
    require_weights()
    output_path = tmp_path / "new" / "readout.safetensors"
    result = invoke_train(
        write_dataset(tmp_path, 8), "-o", output_path, "--half", "even", "--steps", 40, "--credit", "Test lab"
    )
    assert f"semantic_readout={output_path}" in result.stdout
    readout = Readout.load(str(output_path))
    assert (list(readout.images), readout.credit) == (["00.png", "02.png", "04.png", "06.png"], "Test lab")
    density = GazeNetwork(readout).predict_density(create_views(create_disc_pair(3)[0]))
    row, column = np.unravel_index(density.argmax(), density.shape)
    assert create_disc_map(3)[round(row * 120 / 32), column * 4] > 0.3


@pytest.mark.slow
def test_readout_depends_on_seed_but_not_thread_count(tmp_path):
    require_weights()
    dataset = read_dataset(write_dataset(tmp_path))
    baseline_projection, same_seed_projection, other_seed_projection = (
        train_readout(dataset, MOBILENET, step_count=5, seed=seed, thread_count=thread_count).projection
        for seed, thread_count in ((0, 1), (0, 3), (1, 1))
    )
    assert np.array_equal(baseline_projection, same_seed_projection)
    assert not np.allclose(baseline_projection, other_seed_projection)


@pytest.mark.slow
def test_training_stays_finite_if_crop_excludes_all_gaze(tmp_path):
    require_weights()
    write_images(tmp_path / "stimuli", {"gray.png": sample_images.camera()})
    write_csv(tmp_path / "fixations.csv", "image,x,y", [("gray.png", 5, 5)])
    assert np.isfinite(train_readout(read_dataset(tmp_path), MOBILENET, step_count=5).projection).all()


def test_augmentation_accepts_density_map_without_fixations(tmp_path):
    write_images(tmp_path / "stimuli", {"a.png": create_disc_pair(1)[0]})
    write_images(tmp_path / "density", {"a.png": (255 * create_disc_map(1)).astype(np.uint8)})
    image = augment_stimulus(
        read_dataset(tmp_path).entries[0].load_stimulus(), (96, 128), np.random.default_rng(0)
    )
    assert image.planes.mean(axis=0).flat[image.gaze.argmax()] > 2 * np.median(image.planes[:, 24:72, 32:96])


def test_command_does_not_overwrite_existing_output(tmp_path):
    (tmp_path / "existing").write_text("existing content")
    assert "pass --overwrite" in str(
        invoke_train(write_dataset(tmp_path), "-o", tmp_path / "existing").exception
    )
    assert "is a directory" in str(invoke_train(tmp_path, "-o", tmp_path, "--overwrite").exception)
    assert (tmp_path / "existing").read_text() == "existing content"
