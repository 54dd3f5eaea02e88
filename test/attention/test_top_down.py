"""Top-down inputs and the zero plane, through the public interface."""

import numpy as np
import pytest
from support.attention_trials import is_target_near, process_sequence
from support.stimuli import create_disc_mask, create_stereogram

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.errors import CalibrationError, ImageError, SettingsError
from stereosal_ros.io.images import write_image

CALIBRATION = Calibration(400, 400, 320, 240, baseline=0.1)
#: A bright disc at 1 m and a dim one at 2 m, in front of a wall at 4 m.
BRIGHT_DISC, DIM_DISC, RADIUS = (200, 200), (470, 300), 40
LEFT_HALF_MASK = np.array([[255, 0]], np.uint8)


def render_views(wall_disparity=10):
    disparity, views = np.full((480, 640), wall_disparity), []
    discs = (BRIGHT_DISC, 40, (130, 130, -60)), (DIM_DISC, 20, (45, 45, 45))
    for center, shift, _ in discs:
        disparity[create_disc_mask(center, RADIUS)] = shift
    for is_right, dot_image in enumerate(create_stereogram(disparity, dot_size=3)):
        views.append(np.dstack([80 + dot_image // 6] * 3).astype(int))
        for (u, v), shift, tint in discs:
            views[-1][create_disc_mask((u - is_right * shift, v), RADIUS)] += tint
    return tuple(view.astype(np.uint8) for view in views)


VIEWS = render_views()


def create_core(**settings):
    return StereoSaliency(Config(**settings), CALIBRATION)


def find_selected_disc(core, stamp=None):
    result = core.process(*VIEWS, stamp)
    return next((disc for disc in (BRIGHT_DISC, DIM_DISC) if is_target_near(result, disc, RADIUS)), None)


@pytest.mark.parametrize(
    ("min_range", "max_range", "disc"),
    [(None, None, BRIGHT_DISC), (1.5, None, DIM_DISC), (1.5, 3, DIM_DISC), (None, 1.5, BRIGHT_DISC)],
)
def test_range_limits_apply_to_every_target(min_range, max_range, disc):
    core = create_core(min_range=min_range, max_range=max_range)
    assert find_selected_disc(core) == disc
    if min_range or max_range:
        assert all(
            (min_range or 0) <= target.point[2] <= (max_range or 99)
            for target in core.process(*VIEWS).targets
        )


def test_range_limits_that_exclude_all_objects_give_no_target():
    assert not create_core(max_range=0.5).process(*VIEWS).targets


def test_mask_applies_on_the_next_frame_until_cleared():
    core = create_core()
    assert find_selected_disc(core, 0) == BRIGHT_DISC
    core.set_mask(LEFT_HALF_MASK)
    assert find_selected_disc(core, 0.1) == DIM_DISC
    assert all(target.u > 319 for target in core.process(*VIEWS, 0.2).targets)
    core.set_mask(np.ones((3, 3), bool))
    assert not core.process(*VIEWS, 0.3).targets
    core.set_mask(None)
    assert find_selected_disc(core, 0.4) == BRIGHT_DISC


def test_body_mask_file_is_applied_and_an_unreadable_one_is_rejected(tmp_path):
    write_image(tmp_path / "body.png", np.dstack([0 * LEFT_HALF_MASK, 0 * LEFT_HALF_MASK, LEFT_HALF_MASK]))
    assert find_selected_disc(create_core(body_mask=str(tmp_path / "body.png"))) == DIM_DISC
    (tmp_path / "text.png").write_text("no image")
    for name, reason in (("text.png", "not an image"), ("missing.png", "No such file")):
        with pytest.raises(SettingsError, match=f"body_mask.*{reason}"):
            Config(body_mask=str(tmp_path / name))


@pytest.mark.parametrize("white_level", [np.uint8(255), np.uint16(65535), np.float32(1), True])
@pytest.mark.parametrize("bias_stamp", [None, 10.0, 1e9])
def test_bias_selects_the_target_until_its_timeout(white_level, bias_stamp):
    core = create_core(bias_timeout=0.5)
    core.set_bias((LEFT_HALF_MASK == 0) * white_level, bias_stamp)
    assert [find_selected_disc(core, stamp) for stamp in (10.0, 10.4, 10.6, None)] == [
        DIM_DISC,
        DIM_DISC,
        BRIGHT_DISC,
        BRIGHT_DISC,
    ]


def test_bias_on_a_uniform_image_gives_no_target():
    core = create_core()
    core.set_bias(LEFT_HALF_MASK)
    assert not process_sequence(lambda _: np.full((480, 640), 100, np.uint8), 0.03, core=core)[0][1].targets


@pytest.mark.parametrize("image", [np.zeros(4), np.zeros((0, 4)), np.full((4, 4), np.nan), "a.png"])
def test_invalid_mask_or_bias_raises_image_error(image):
    with pytest.raises(ImageError, match="the mask"):
        create_core().set_mask(image)
    with pytest.raises(ImageError, match="the bias"):
        create_core().set_bias(image)


@pytest.mark.parametrize("setting", ["max_range", "fixation_distance"])
def test_metric_setting_without_a_baseline_raises_calibration_error(setting):
    with pytest.raises(CalibrationError, match=setting):
        StereoSaliency(Config(**{setting: 2})).process(*VIEWS)


@pytest.mark.parametrize(
    ("settings", "disparity", "bands"),
    [
        ({}, 10, "near near zero"),
        ({"zero_disparity": 20}, 20, "near zero far"),
        ({"fixation_distance": 2}, 20, "near zero far"),
        ({"zero_plane": "target"}, 40, "zero far far"),
        ({"zero_disparity": 15, "zero_halfwidth": 9}, 15, "near zero zero"),
    ],
)
def test_zero_plane_follows_its_settings(settings, disparity, bands):
    result = create_core(**settings).process(*VIEWS)
    assert result.zero_disparity == pytest.approx(disparity, abs=1)
    for (u, v), band in zip((BRIGHT_DISC, DIM_DISC, (330, 80)), bands.split(), strict=True):
        assert getattr(result, band)[v, u] > 0.5


@pytest.mark.parametrize("rate", [5, 60])
def test_zero_plane_converges_to_a_new_target_with_the_same_time_constant_at_any_rate(rate):
    core = create_core(zero_plane="target", vergence_time=0.3)
    core.process(*VIEWS, 0)
    core.set_mask(LEFT_HALF_MASK)
    for stamp, result in process_sequence(lambda _: VIEWS, 0.6, rate, core=core, start_stamp=1 / rate):
        assert result.zero_disparity == pytest.approx(20 + 20 * np.exp(-stamp / 0.3), abs=1)


def test_zero_plane_is_held_while_the_lens_is_covered_and_reset_by_a_time_jump_or_size_change():
    core, black_view = create_core(), np.zeros_like(VIEWS[0])
    initial_disparity = core.process(*VIEWS, 1).zero_disparity
    assert core.process(black_view, black_view, 2).zero_disparity == initial_disparity
    assert core.process(*render_views(wall_disparity=16), 0).zero_disparity == pytest.approx(16, abs=1)
    half_size_views = (view[::2, ::2] for view in render_views(wall_disparity=16))
    assert core.process(*half_size_views, 0.03).zero_disparity == pytest.approx(8, abs=1)
