from dataclasses import replace

import numpy as np
import pytest

from stereosal_ros.result import Target
from stereosal_ros.visualization.overlay import draw_overlay, format_target_label

VIEW = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
RAMP = np.tile(np.linspace(0, 1, 160, dtype=np.float32), (120, 1))


def create_target(u, v):
    return Target(u, v, 10.0, 1.0, 7, None, np.array([0.0, 0.0, 2.0]))


def test_heat_map_increases_with_saliency_and_keeps_view_visible():
    dark, light = (draw_overlay(np.full_like(VIEW, level), RAMP, [])[0].astype(int) for level in (0, 255))
    assert dark[0].tolist() == [0, 0, 0]
    assert (np.diff(dark[::8].sum(axis=1)) > 0).all()
    assert (light - dark).min() > 80


@pytest.mark.parametrize("view", [VIEW.astype(np.uint16) * 257, VIEW / 255, np.asfortranarray(VIEW)])
def test_overlay_is_independent_of_view_dtype_and_order(view):
    np.testing.assert_array_equal(draw_overlay(view, RAMP, []), draw_overlay(VIEW, RAMP, []))


@pytest.mark.parametrize("position", [(80, 60), (0, 0), (159, 119)])
def test_target_is_drawn_at_its_position_without_modifying_view(position):
    gray = VIEW[..., 0].copy()
    changed_mask = (draw_overlay(gray, RAMP, [create_target(*position)]) != draw_overlay(gray, RAMP, [])).any(
        axis=2
    )
    assert changed_mask[position[::-1]]
    assert np.abs(np.argwhere(changed_mask) - position[::-1]).max() < 80
    np.testing.assert_array_equal(gray, VIEW[..., 0])


@pytest.mark.parametrize("left", [0, 30])
def test_outline_follows_mask_of_target(left):
    labels = np.zeros(RAMP.shape, np.int32)
    labels[20:100, left:130], labels[:10] = 7, 8
    targets = [replace(create_target(80, 50), box=(left, 20, 129, 99))]
    changed_mask = (draw_overlay(VIEW, RAMP, targets, labels) != draw_overlay(VIEW, RAMP, targets)).any(
        axis=2
    )
    assert changed_mask[[20, 99], left:130].all()
    assert not changed_mask[:17].any()
    assert not changed_mask[23:97, left + 3 : 127].any()


def test_label_gives_euclidean_distance():
    assert format_target_label(replace(create_target(0, 0), point=np.array([3.0, 0, 4]))) == "#7  5.00 m"
