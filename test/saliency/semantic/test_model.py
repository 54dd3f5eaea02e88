"""The `semantic` preset, with the pretrained backbone."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from skimage import data as sample_images
from support.semantic import require_weights
from support.stimuli import (
    add_gaussian_noise,
    compute_correlation,
    compute_pixel_distance,
    create_hidden_disc,
    create_search_display,
)

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.evaluation.dataset.reader import read_dataset
from stereosal_ros.evaluation.scorer import Scorer
from stereosal_ros.evaluation.scoring.map_providers import SpectralResidualProvider
from stereosal_ros.saliency.semantic.network import GazeNetwork

ASTRONAUT, FACE_CENTER = sample_images.astronaut(), (224, 120)
RED, GREEN, BLACK = (220, 30, 30), (30, 200, 30), (0, 0, 0)


def create_core(**settings):
    require_weights(settings.get("semantic_readout", "mobilenetv3"))
    return StereoSaliency(Config.preset("semantic", **settings))


@pytest.mark.parametrize("readout", ["mobilenetv3", "dinov2"])
@pytest.mark.parametrize("image", [ASTRONAUT, ASTRONAUT[..., 1]], ids=["color", "gray"])
def test_target_is_on_face(readout, image):
    assert (
        compute_pixel_distance(create_core(semantic_readout=readout).process(image).target, FACE_CENTER) < 45
    )


@pytest.mark.slow
def test_pan_runs_the_network_on_key_frames_and_the_density_follows_the_face():
    core, live_core, network_reuse = create_core(), StereoSaliency(), []
    for index in range(6):
        view = ASTRONAUT[:, 12 * index : 12 * index + 440]
        result, live_result = (each.process(view, stamp=index / 30) for each in (core, live_core))
        network_reuse.append(10 * result.reused - 9 * live_result.reused)  # `live` has 9 channels here.
        expected = create_core().process(view)
        assert compute_correlation(result.groups["semantic"], expected.groups["semantic"]) > 0.95
    assert network_reuse == pytest.approx([0, 1, 0, 1, 0, 1], abs=1e-6)


@pytest.mark.parametrize("corner", [(0, 0), (0, 540), (370, 0), (370, 540)])
def test_face_in_corner_is_selected_over_cluttered_center(corner):
    image, (top, left) = cv2.resize(sample_images.stereo_motorcycle()[0], (640, 480)), corner
    image[top : top + 110, left : left + 100] = cv2.resize(ASTRONAUT[35:200, 150:300], (100, 110))
    assert compute_pixel_distance(create_core().process(image).target, (left + 50, top + 55)) < 40


@pytest.mark.parametrize(("dataset_name", "min_ratio"), [("osie", 2), ("scenes", 1.2)])
@pytest.mark.slow
def test_nss_exceeds_spectral_residual_on_held_out_images(data_directory, dataset_name, min_ratio):
    dataset, core = read_dataset(data_directory / dataset_name), create_core()
    scorer = Scorer(dataset.half("odd") if dataset_name == "osie" else dataset)
    semantic_scores = scorer.score(core.process(stimulus.view).saliency for stimulus in scorer.scenes)
    baseline_scores = scorer.score(
        next(SpectralResidualProvider().compute_maps(stimulus))[1] for stimulus in scorer.scenes
    )
    assert semantic_scores["nss"] >= min_ratio * baseline_scores["nss"]


@pytest.mark.parametrize("seed", range(4))
def test_random_dot_disc_and_singletons_are_selected(seed):
    core = create_core()
    views, center, radius, _ = create_hidden_disc(seed)
    assert compute_pixel_distance(core.process(*views).target, center) < radius
    for singleton, distractor in (((RED, None), (GREEN, None)), ((BLACK, 90), (BLACK, 0))):
        image, center = create_search_display(singleton, distractor, 128, seed)
        assert compute_pixel_distance(core.process(image).target, center) < 40


def test_color_singleton_is_ranked_above_face():
    gray = cv2.cvtColor(ASTRONAUT[..., 1], cv2.COLOR_GRAY2RGB)
    result = create_core().process(cv2.circle(gray, (100, 400), 25, RED, -1))
    assert compute_pixel_distance(result.targets[0], (100, 400)) < 25
    assert compute_pixel_distance(result.targets[1], FACE_CENTER) < 45


def test_moving_patch_is_selected_over_face():
    core = create_core()
    patch = np.random.default_rng(0).integers(0, 255, (10, 10, 1), np.uint8).repeat(5, 0).repeat(5, 1)
    for frame_index in range(8):
        image = ASTRONAUT.copy()
        image[400:450, 100 + 6 * frame_index : 150 + 6 * frame_index] = patch
        target = core.process(image, stamp=frame_index / 30).target
    assert compute_pixel_distance(target, (125 + 6 * frame_index, 425)) < 40


@pytest.mark.parametrize("color", [0, 20, 128, 255, (200, 180, 150)])
@pytest.mark.parametrize("noise_sigma", [0, 2])
def test_uniform_view_gives_no_target(color, noise_sigma):
    image, rng = np.full((240, 320, 3), color), np.random.default_rng(0)
    assert (
        create_core()
        .process(add_gaussian_noise(image, rng, noise_sigma), add_gaussian_noise(image, rng, noise_sigma))
        .target
        is None
    )


def test_network_runs_only_when_view_changes(monkeypatch):
    calls, predict_density = [], GazeNetwork.predict_density
    monkeypatch.setattr(
        GazeNetwork, "predict_density", lambda *arguments: calls.append(1) or predict_density(*arguments)
    )
    core, rng = create_core(), np.random.default_rng(0)
    for frame_index in range(4):
        assert (
            compute_pixel_distance(
                core.process(add_gaussian_noise(ASTRONAUT, rng), stamp=frame_index / 30).target, FACE_CENTER
            )
            < 45
        )
    assert len(calls) == 1
    mirrored_map = core.process(ASTRONAUT[:, ::-1], stamp=1).groups["semantic"]
    assert mirrored_map == pytest.approx(
        create_core().process(ASTRONAUT[:, ::-1]).groups["semantic"], abs=0.02
    )


def test_zero_semantic_weight_equals_live_preset():
    result = create_core(semantic_weight=0, color_weight=3).process(ASTRONAUT)
    assert np.array_equal(result.saliency, StereoSaliency(Config(color_weight=3)).process(ASTRONAUT).saliency)


@pytest.mark.slow
def test_single_thread_uses_one_core_and_live_does_not_import_onnxruntime():
    require_weights()
    script = """if True:
        import sys, time
        import numpy as np
        from stereosal_ros import Config, StereoSaliency
        image = np.random.default_rng(0).integers(0, 255, (240, 320), np.uint8)
        StereoSaliency().process(image)
        assert not {"onnxruntime", "huggingface_hub"} & set(sys.modules)
        core = StereoSaliency(Config.preset("semantic", threads=1))
        core.process(image)
        process_start, thread_start = time.process_time(), time.thread_time()
        for _ in range(10):
            core.process(image)
        assert time.process_time() - process_start < 1.2 * (time.thread_time() - thread_start)
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=600)
