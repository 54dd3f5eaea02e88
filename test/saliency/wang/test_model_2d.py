"""The three 2D models."""

import cv2
import numpy as np
import pytest
from skimage import data as sample_images
from support.search_displays import SEARCH_CONDITIONS, Item, create_singleton_display
from support.stimuli import add_gaussian_noise

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.saliency.wang import aim, itti
from stereosal_ros.saliency.wang.basis import load_basis
from stereosal_ros.saliency.wang.spectral_residual import compute_spectral_residual

POP_OUT_CONDITIONS = {
    "wang-itti": ["color", "blue-yellow", "intensity", "orientation", "tilt", "oblique", "size"],
    "wang-aim": ["color", "blue-yellow", "intensity", "orientation", "tilt", "oblique", "intersection"],
    "wang-hou": ["orientation", "curve", "intersection", "density"],
}
LAYOUTS = [{}, {"grid": (6, 6), "shape": (300, 300), "background": 40}, {"grid": (7, 9), "jitter": 0.05}]


def process_image(preset, image, **settings):
    return StereoSaliency(Config.preset(preset, **settings)).process(image)


@pytest.mark.parametrize(
    ("preset", "condition"),
    [(preset, condition) for preset in POP_OUT_CONDITIONS for condition in POP_OUT_CONDITIONS[preset]],
)
def test_singleton_has_maximum_saliency(preset, condition):
    for seed, layout in enumerate(LAYOUTS):
        image, is_peak_on_singleton = create_singleton_display(*SEARCH_CONDITIONS[condition], seed, **layout)
        result = process_image(preset, image)
        assert is_peak_on_singleton(result.saliency), layout
        assert result.target is not None


@pytest.mark.parametrize("preset", POP_OUT_CONDITIONS)
def test_dark_singleton_on_light_background_has_maximum_saliency(preset):
    image, is_peak_on_singleton = create_singleton_display(*SEARCH_CONDITIONS["orientation"], seed=3)
    assert is_peak_on_singleton(process_image(preset, 255 - image).saliency)


def test_itti_finds_color_singleton_in_noise():
    image, is_peak_on_singleton = create_singleton_display(
        *SEARCH_CONDITIONS["color"], seed=4, background=60, noise_sigma=25
    )
    assert is_peak_on_singleton(process_image("wang-itti", image).saliency)


def test_aim_finds_cross_among_bars_but_not_bar_among_crosses():
    def is_singleton_found(singleton_glyph, distractor_glyph):
        image, is_peak_on_singleton = create_singleton_display(
            Item(singleton_glyph), Item(distractor_glyph), seed=5
        )
        return is_peak_on_singleton(process_image("wang-aim", image).saliency)

    assert is_singleton_found("cross", "bar")
    assert not is_singleton_found("bar", "cross")


def test_itti_orientation_is_higher_on_texture_than_on_uniform_region():
    image = sample_images.camera()
    orientation = process_image("wang-itti", image).groups["orientation"]
    row_count, column_count = orientation.shape
    sky, tripod = (
        np.s_[3 : row_count // 5, -column_count // 4 : -3],
        np.s_[row_count // 3 : -3, column_count // 2 : -column_count // 4],
    )
    assert orientation[tripod].mean() > 3 * orientation[sky].mean()


def test_itti_normalization_scales_by_mean_of_other_maxima():
    peaks = np.zeros((30, 40), np.float32)
    peaks[5, 5], peaks[15, 20], peaks[25, 30] = 8, 2, 4
    np.testing.assert_allclose(itti.normalize_feature_map(peaks), peaks / 8 * (1 - 0.375) ** 2, rtol=1e-6)


def test_itti_misses_color_singleton_with_zero_color_weight():
    image, is_peak_on_singleton = create_singleton_display(*SEARCH_CONDITIONS["color"], seed=0)
    assert not is_peak_on_singleton(process_image("wang-itti", image, color_weight=0).saliency)


def test_aim_saliency_matches_self_information_of_filter_responses():
    planes = (
        cv2.resize(sample_images.coffee(), (90, 60), interpolation=cv2.INTER_AREA).transpose(2, 0, 1) / 255
    )
    planes, filters = np.ascontiguousarray(planes, np.float32), load_basis(None)
    expected = np.zeros((60, 90))
    for weights in filters:
        response = sum(
            cv2.filter2D(plane, -1, plane_weights, borderType=cv2.BORDER_REPLICATE)
            for plane, plane_weights in zip(planes, weights, strict=True)
        )
        counts, edges = np.histogram(response, 80)
        expected -= np.log(counts[np.digitize(response, edges[1:-1])])
    expected = cv2.GaussianBlur(expected, (0, 0), 2, borderType=cv2.BORDER_REFLECT)
    assert np.corrcoef(aim.compute_aim_saliency(planes, filters, 2).ravel(), expected.ravel())[0, 1] > 0.999


def test_spectral_residual_matches_equations_in_paper():
    gray = cv2.resize(sample_images.camera(), (64, 48), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    spectrum = np.fft.fft2(gray)
    log_amplitude = np.log(np.abs(spectrum))
    residual = log_amplitude - cv2.blur(log_amplitude, (3, 3), borderType=cv2.BORDER_REPLICATE)
    energy = np.abs(np.fft.ifft2(np.exp(residual + 1j * np.angle(spectrum)))) ** 2
    expected = cv2.GaussianBlur(energy, (0, 0), 2.5, borderType=cv2.BORDER_CONSTANT)
    assert np.corrcoef(compute_spectral_residual(gray).ravel(), expected.ravel())[0, 1] > 0.97


@pytest.mark.parametrize("preset", POP_OUT_CONDITIONS)
@pytest.mark.parametrize("level", [0, 90, 255])
def test_uniform_view_gives_no_target(preset, level):
    uniform_image, rng = np.full((120, 160, 3), level, np.uint8), np.random.default_rng(0)
    core = StereoSaliency(Config.preset(preset))
    result = core.process(uniform_image, uniform_image)
    assert result.target is None
    assert not result.saliency.any()
    assert (
        core.process(add_gaussian_noise(uniform_image, rng), add_gaussian_noise(uniform_image, rng)).target
        is None
    )
