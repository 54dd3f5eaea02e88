"""Objects on simulated scenes, through the public interface."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.stimuli import add_gaussian_noise

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.evaluation.scoring.object_metrics import compute_iou
from stereosal_ros.simulation import (
    SceneObject,
    SimulatedRig,
    create_box,
    create_camera_pose,
    create_noise_material,
    create_plain_material,
    create_pose,
    render_frame,
    render_sequence,
)
from stereosal_ros.simulation.scenes import (
    create_corridor_scene,
    create_empty_room_scene,
    create_person_scene,
    create_sign_scene,
    create_tabletop_scene,
    create_wall_scene,
)
from stereosal_ros.simulation.scenes.components import TABLE_HEIGHT
from stereosal_ros.simulation.scenes.robot_tour import TABLE_ITEM_NAMES, create_robot_tour_scene

SMALL_RIG, VGA_RIG = SimulatedRig.from_shape((240, 320)), SimulatedRig()
SENSORS = "stereo", "depth"


def process_frame(frame, sensor="stereo", preset="live", **settings):
    core = StereoSaliency(Config(preset, **settings), None if sensor == "uncalibrated" else frame.calibration)
    if sensor == "depth":
        return core.process(frame.left, depth=frame.depth.astype(np.float32))
    return core.process(frame.left, None if sensor == "single" else frame.right)


def get_target_names(frame, result):
    return [frame.get_object_name(target.u, target.v) for target in result.targets]


def compute_target_iou(frame, result, target):
    return compute_iou(result.labels == target.id, frame.get_mask(frame.get_object_name(target.u, target.v)))


def create_boxes_on_table(*boxes):
    """Each box is its center relative to the table's, its size, and its color."""
    objects = {
        f"box_{index}": SceneObject(
            [create_box(center, size, create_noise_material(color, index, texel_size=0.002))],
            create_pose((0, 0, TABLE_HEIGHT)),
        )
        for index, (center, size, color) in enumerate(boxes)
    }
    return replace(create_tabletop_scene(0), objects=objects)


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("style", ["textured", "cluttered", "plain"])
def test_each_tabletop_object_is_one_target_with_its_mask_and_extent(style, sensor):
    frame = render_frame(create_tabletop_scene(1, style), 0.0)
    result = process_frame(frame, sensor)
    assert sorted(get_target_names(frame, result)) == sorted(frame.objects)
    height_errors, center_errors = [], []
    for target, name in zip(result.targets, get_target_names(frame, result), strict=True):
        assert result.labels[round(target.v), round(target.u)] == target.id
        assert compute_target_iou(frame, result, target) > 0.5
        if target.point is not None:
            height_errors.append(abs(target.size[1] / frame.objects[name].size[1] - 1))
            center_errors.append(np.linalg.norm(target.center - frame.objects[name].center))
    assert np.median(height_errors) < 0.15
    assert np.median(center_errors) < 0.03


@pytest.mark.parametrize("sensor", SENSORS)
def test_boxes_side_by_side_at_one_depth_are_separate_targets(sensor):
    scene = create_boxes_on_table(
        ((0, 0.05, 0.08), (0.1, 0.1, 0.16), (200, 60, 50)),
        ((0, -0.05, 0.06), (0.1, 0.1, 0.12), (60, 90, 200)),
    )
    frame = render_frame(scene, 0.0)
    result = process_frame(frame, sensor)
    assert sorted(get_target_names(frame, result)) == ["box_0", "box_1"]
    assert min(compute_target_iou(frame, result, target) for target in result.targets) > 0.7


def test_stacked_boxes_of_one_color_are_separated_at_their_crease():
    color = 200, 60, 50
    scene = create_boxes_on_table(
        ((0, 0, 0.03), (0.2, 0.2, 0.06), color), ((0, 0, 0.11), (0.08, 0.08, 0.1), color)
    )
    frame = render_frame(scene, 0.0)
    result = process_frame(frame, "depth")
    assert sorted(get_target_names(frame, result)) == ["box_0", "box_1"]


@pytest.mark.parametrize("sensor", [*SENSORS, "uncalibrated"])
@pytest.mark.parametrize("light_source", ["lamp", "window"])
def test_person_in_dark_clothes_is_one_target_ranked_above_a_light(light_source, sensor):
    frame = render_frame(create_person_scene(0, light_source), 0.0)
    result = process_frame(frame, sensor)
    names = get_target_names(frame, result)
    assert names[0] == "person"
    assert "person" not in names[1:]
    assert compute_target_iou(frame, result, result.target) > 0.6
    assert np.median(result.object_saliency[frame.get_mask("person")]) > 0.6
    assert np.median(result.object_saliency[frame.labels == 0]) < 0.2


def test_two_people_shoulder_to_shoulder_are_separate_targets():
    scene = create_person_scene(0)
    parts = scene.objects["person"].parts
    people = {
        name: SceneObject(parts, create_pose((3, y, 0), np.pi)) for name, y in (("a", 0.27), ("b", -0.27))
    }
    frame = render_frame(replace(scene, objects=people), 0.0)
    assert sorted(get_target_names(frame, process_frame(frame))) == ["a", "b"]


@pytest.mark.parametrize("sensor", [*SENSORS, "single"])
def test_flat_sign_is_the_target(sensor):
    frame = render_frame(create_sign_scene(2), 0.0, SMALL_RIG)
    result = process_frame(frame, sensor)
    assert get_target_names(frame, result)[0] == "sign"
    assert compute_target_iou(frame, result, result.target) > 0.5


def test_center_of_a_flat_sign_is_not_behind_its_wall():
    frame = render_frame(create_sign_scene(2), 0.0, SMALL_RIG)
    target = process_frame(frame, "depth").target
    assert target.center == pytest.approx(frame.objects["sign"].center, abs=0.05)
    assert target.size[2] < 0.1


@pytest.mark.parametrize("sensor", [*SENSORS, "uncalibrated"])
@pytest.mark.parametrize("seed", range(3))
def test_empty_room_has_no_target(seed, sensor):
    result = process_frame(render_frame(create_empty_room_scene(seed), 0.0, SMALL_RIG), sensor)
    assert result.targets == []
    assert not result.labels.any()
    assert not result.object_saliency.any()


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("side", [-1, 1])
def test_object_cut_by_the_image_border_is_the_target(side, sensor):
    box = create_box((0, 0, 0.5), (0.3, 0.6, 1.0), create_plain_material((60, 110, 190)))
    scene = replace(
        create_empty_room_scene(0), objects={"box": SceneObject([box], create_pose((3, side * 1.8, 0)))}
    )
    frame = render_frame(scene, 0.0, SMALL_RIG, create_camera_pose((0, 0, 1)))
    assert frame.get_mask("box")[:, [0, -1]].any()
    assert get_target_names(frame, process_frame(frame, sensor))[:1] == ["box"]


@pytest.mark.parametrize("is_textured", [False, True])
@pytest.mark.parametrize(("kind", "width_pixels"), [("square", 14), ("pole", 8), ("bar", 12)])
def test_small_or_thin_object_is_the_target(kind, width_pixels, is_textured):
    frame = render_frame(create_wall_scene(0, kind, width_pixels, is_textured=is_textured), 0.0)
    assert get_target_names(frame, process_frame(frame))[:1] == ["object"]


def test_sensor_noise_changes_neither_pixels_nor_order_of_the_targets():
    scene = create_tabletop_scene(3)
    core = StereoSaliency(Config(incremental=False), SMALL_RIG.calibration)
    results = [
        core.process(frame.left, frame.right, frame.stamp)
        for frame in render_sequence(scene, 0.5, 15, SMALL_RIG)
    ]
    assert len({(result.target.id, result.target.u, result.target.v) for result in results}) == 1
    scores = [result.target.score for result in results]
    assert min(scores) > 0.8 * max(scores)


@pytest.mark.slow
@pytest.mark.parametrize("has_dark_clothes", [False, True])
def test_crossing_person_is_one_target_ranked_first(has_dark_clothes):
    scene = create_corridor_scene(
        1, speed=0, has_person=True, has_dark_clothes=has_dark_clothes, crossing_stamp=0.5
    )
    core = StereoSaliency(Config(), VGA_RIG.calibration)
    for frame in render_sequence(scene, 0.8, 15):
        names = get_target_names(frame, core.process(frame.left, frame.right, frame.stamp))
        if frame.stamp > 0.3:
            assert names[0] == "person"
            assert "person" not in names[1:]


def test_mask_over_a_part_of_an_object_moves_its_pixel_to_the_rest():
    frame = render_frame(create_person_scene(0), 0.0, SMALL_RIG)
    core = StereoSaliency(Config(), frame.calibration)
    target = core.process(frame.left, frame.right).target
    mask = np.zeros(frame.labels.shape, bool)
    mask[round(target.v) - 15 : round(target.v) + 15] = True
    core.set_mask(mask)
    moved = core.process(frame.left, frame.right).target
    assert frame.get_object_name(moved.u, moved.v) == "person"
    assert not mask[round(moved.v), round(moved.u)]


@pytest.mark.parametrize("name", ["object_0", "object_2", "object_4"])
def test_bias_on_an_object_makes_it_the_target(name):
    frame = render_frame(create_tabletop_scene(1), 0.0, SMALL_RIG)
    core = StereoSaliency(Config(), frame.calibration)
    core.set_bias(cv2.dilate(frame.get_mask(name).astype(np.float32), np.ones((9, 9))))
    assert get_target_names(frame, core.process(frame.left, frame.right))[0] == name


def test_single_view_gives_a_textured_figure_one_whole_mask():
    rng, figure = np.random.default_rng(0), np.zeros((240, 320), np.uint8)
    cv2.ellipse(figure, (190, 130), (60, 45), 20, 0, 360, 1, cv2.FILLED)
    stripes = np.where(np.arange(240)[:, None, None] // 15 % 2, (210, 70, 40), (230, 180, 40))
    result = StereoSaliency().process(
        add_gaussian_noise(np.where(figure[..., None], stripes, (70, 110, 90)), rng)
    )
    assert compute_iou(result.labels == result.target.id, figure > 0) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["paper-a", "wang-hou"])
def test_published_preset_gives_each_peak_the_mask_under_it(preset):
    frame = render_frame(create_tabletop_scene(1), 0.0, SMALL_RIG)
    result = process_frame(frame, preset=preset)
    assert result.saliency[round(result.target.v), round(result.target.u)] > 0.98
    for target in result.targets:
        assert result.labels[round(target.v), round(target.u)] == target.id
    on_objects = [each for each in result.targets if frame.get_object_name(each.u, each.v)]
    assert np.median([compute_target_iou(frame, result, target) for target in on_objects]) > 0.5


@pytest.mark.parametrize("sensor", SENSORS)
def test_items_on_a_distant_table_are_separate_from_it(sensor):
    frame = render_frame(
        create_robot_tour_scene(0), 0.0, VGA_RIG, create_camera_pose((0.6, 0, 1.25), 0.5, 0.2)
    )
    result = process_frame(frame, sensor, max_targets=4)
    assert sorted(get_target_names(frame, result)) == sorted(TABLE_ITEM_NAMES)
    assert compute_target_iou(frame, result, result.target) > 0.5


@pytest.mark.parametrize("shape", [(32, 32), (32, 512), (512, 32), (47, 61)])
@pytest.mark.parametrize("has_depth", [False, True])
def test_smallest_and_narrowest_views_give_pixels_on_their_masks(shape, has_depth):
    y, x = np.indices(shape)
    is_object = np.hypot(x - shape[1] / 2, y - shape[0] / 2) < 7
    image = np.where(is_object[..., None], (220, 40, 40), (90, 110, 100)).astype(np.uint8)
    depth = np.where(is_object, 1, 2).astype(np.float32) if has_depth else None
    result = StereoSaliency().process(image, depth=depth)
    assert is_object[round(result.target.v), round(result.target.u)]
    assert compute_iou(result.labels == result.target.id, is_object) > 0.5
