import math

import numpy as np
import pytest

from stereosal_ros.errors import SettingsError
from stereosal_ros.simulation import SimulatedRig, render_frame
from stereosal_ros.simulation.scenes import (
    create_corridor_scene,
    create_empty_room_scene,
    create_head_pan_scene,
    create_person_scene,
    create_sign_scene,
    create_tabletop_scene,
    create_wall_scene,
)

RIG = SimulatedRig.from_shape((120, 160))


@pytest.mark.parametrize(
    "create_scene", [create_wall_scene, create_tabletop_scene, create_person_scene, create_corridor_scene]
)
def test_seed_determines_the_scene(create_scene):
    first, repeated, other = (render_frame(create_scene(seed), rig=RIG) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.left, repeated.left)
    assert (first.labels != other.labels).any()


@pytest.mark.parametrize(
    ("kind", "height", "width"),
    [("square", 20, 20), ("sphere", 20, 20), ("chessboard", 20, 20), ("pole", 120, 20), ("bar", 20, 160)],
)
def test_wall_object_has_the_requested_size_and_distance(kind, height, width):
    frame = render_frame(create_wall_scene(0, kind, 20, focal_length=RIG.calibration.fx), rig=RIG)
    mask = frame.get_mask("object")
    assert (mask.any(axis=1).sum(), mask.any(axis=0).sum()) == pytest.approx((height, width), abs=2)
    assert frame.depth[mask].min() == pytest.approx(2, abs=0.002)
    assert frame.depth[~mask] == pytest.approx(8)


@pytest.mark.parametrize("seed", range(4))
def test_tabletop_objects_are_visible_at_1_m_with_the_same_geometry_in_each_style(seed):
    frame, *others = (
        render_frame(create_tabletop_scene(seed, style), rig=RIG)
        for style in ("textured", "cluttered", "plain")
    )
    for name, truth in frame.objects.items():
        assert frame.get_mask(name).sum() > 25
        assert 0.8 < truth.center[2] < 1.2
        assert 0.06 <= truth.dimensions.min() <= truth.dimensions.max() <= 0.22
        assert truth.position[2] - truth.dimensions[2] / 2 == pytest.approx(0.75)
    for other in others:
        np.testing.assert_array_equal(other.labels, frame.labels)


@pytest.mark.parametrize("seed", range(4))
def test_head_pans_until_the_objects_are_out_of_view_and_returns(seed):
    before, away, after = (render_frame(create_head_pan_scene(seed), stamp, RIG) for stamp in (1, 2.5, 4.07))
    assert math.degrees(math.atan2(away.pose[1, 2], away.pose[0, 2])) == pytest.approx(64)
    assert away.pose[:3, 3] == pytest.approx(before.pose[:3, 3])
    assert not away.labels.any()
    np.testing.assert_array_equal(before.labels, after.labels)


@pytest.mark.parametrize("light_source", ["lamp", "window"])
def test_person_is_dark_and_the_light_source_is_saturated(light_source):
    frame = render_frame(create_person_scene(0, light_source), rig=RIG)
    assert np.median(frame.left[frame.get_mask("person")]) < 55
    assert np.median(frame.depth[frame.get_mask("person")]) == pytest.approx(3, abs=0.25)
    assert np.median(frame.left[frame.get_mask(light_source)]) == 255


def test_sign_is_red_and_flat_on_the_wall_of_a_closed_room():
    empty, frame = (
        render_frame(create_scene(3), rig=RIG)
        for create_scene in (create_empty_room_scene, create_sign_scene)
    )
    red, green, blue = np.median(frame.left[frame.get_mask("sign")], axis=0)
    assert red > 4 * max(green, blue)
    assert empty.depth.max() < 6
    assert frame.depth == pytest.approx(empty.depth, abs=0.01)


def test_person_crosses_the_corridor_ahead_of_the_driving_camera():
    frame = render_frame(create_corridor_scene(0, 0.8, has_person=True, crossing_stamp=2), 2, RIG)
    person = frame.objects.pop("person")
    assert frame.pose[:3, 3] == pytest.approx((1.6, 0, 1))
    assert person.center[[0, 2]] == pytest.approx((0, 3.5), abs=0.03)
    assert np.abs(person.velocity) == pytest.approx((0, 1.2, 0))
    assert frame.labels[50, 80] == person.label
    assert not any(truth.velocity.any() for truth in frame.objects.values())


@pytest.mark.parametrize("create_scene", [create_wall_scene, create_tabletop_scene, create_person_scene])
def test_unknown_variant_is_rejected(create_scene):
    with pytest.raises(SettingsError, match=r"unknown .* 'fog'"):
        create_scene(0, "fog")
