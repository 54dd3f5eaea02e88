"""Masks, sizes and the choice of the target, on public data and in simulation."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import get_args

import numpy as np

from stereosal_ros.benchmarks import kitti
from stereosal_ros.benchmarks.options import BenchmarkOptions
from stereosal_ros.benchmarks.report import Table, format_successes
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.evaluation.dataset.reader import read_dataset
from stereosal_ros.evaluation.dataset.stimulus import Stimulus
from stereosal_ros.evaluation.scoring import object_metrics
from stereosal_ros.evaluation.scoring.object_metrics import INSTANCE_MAX_TARGETS, MATCH_IOU, compute_iou
from stereosal_ros.evaluation.scoring.object_scores import ObjectPrediction, score_instances, score_mask
from stereosal_ros.result import Result
from stereosal_ros.simulation import Scene, SimulatedFrame, render_frame
from stereosal_ros.simulation.scenes import (
    create_empty_room_scene,
    create_person_scene,
    create_sign_scene,
    create_tabletop_scene,
)
from stereosal_ros.simulation.scenes.rooms import LightSource
from stereosal_ros.simulation.scenes.tabletop import TabletopStyle

_SCENE_COUNT = 8
#: In meters: a target while driving is at most this far ahead, and this far above the camera.
_MAX_DRIVING_RANGE, _MAX_DRIVING_HEIGHT = 50.0, 1.5


def measure_accuracy(options: BenchmarkOptions) -> list[Table]:
    table = options.presets.create_table("Objects", partial(_measure_preset, options), "{}")
    notes = [
        "salient_objects and tabletop are scored on their odd half, which no parameter was tuned on.",
        f"Recall and precision are at max_targets={INSTANCE_MAX_TARGETS}.",
        *options.describe_missing_datasets(*_DATASET_MEASUREMENTS),
    ]
    return [replace(table, notes=[*table.notes, *notes])]


def _measure_preset(options: BenchmarkOptions, config: Config) -> dict[str, str]:
    config, seeds = (
        config.replace(max_targets=INSTANCE_MAX_TARGETS),
        range(options.seed, options.seed + _SCENE_COUNT),
    )
    rows = measure_simulated_tabletops(config, seeds) | measure_rooms(config, seeds)
    for name, measure_dataset in _DATASET_MEASUREMENTS.items():
        if directory := options.find_dataset(name):
            rows |= measure_dataset(config, directory)
    return rows


def measure_simulated_tabletops(config: Config, seeds: range) -> dict[str, str]:
    rows, height_errors, center_errors = {}, [], []
    for style in get_args(TabletopStyle):
        outcomes = []
        for seed in seeds:
            frame, result = _process_scene(config, create_tabletop_scene(seed, style))
            for name, truth in frame.objects.items():
                mask = frame.get_mask(name)
                matches = (
                    each for each in result.targets if compute_iou(result.labels == each.id, mask) > MATCH_IOU
                )
                target = next(matches, None)
                outcomes.append(target is not None)
                if target and target.size is not None and target.center is not None:
                    height_errors.append(abs(target.size[1] / truth.size[1] - 1))
                    center_errors.append(float(np.linalg.norm(target.center - truth.center)))
        rows[f"simulated tabletop, {style}: recall"] = format_successes(outcomes)
    return rows | {
        "simulated tabletop: median height error": f"{median(height_errors or [np.nan]):.1%}",
        "simulated tabletop: median center error": f"{1000 * median(center_errors or [np.nan]):.0f} mm",
    }


def measure_rooms(config: Config, seeds: range) -> dict[str, str]:
    def get_target_name(scene: Scene) -> str | None:
        frame, result = _process_scene(config, scene)
        target = result.target
        return (frame.get_object_name(target.u, target.v) or "background") if target else None

    people = (create_person_scene(*case) for case in product(seeds, get_args(LightSource)))
    cases = (
        ("a person in dark clothes is first, against a light", people, "person"),
        ("a flat sign is the target", map(create_sign_scene, seeds), "sign"),
        ("an empty room has no target", map(create_empty_room_scene, seeds), None),
    )
    return {
        label: format_successes([get_target_name(scene) == expected for scene in scenes])
        for label, scenes, expected in cases
    }


def measure_salient_objects(config: Config, directory: Path) -> dict[str, str]:
    scores = [
        score_mask(ObjectPrediction.from_result(result), stimulus.mask)
        for stimulus, result in _iter_held_out_results(config, directory)
        if stimulus.mask is not None
    ]
    max_f = object_metrics.compute_max_f([each["f_curve"] for each in scores])
    return {
        "RGB-D salient objects: hit rate": f"{fmean(each['is_hit'] for each in scores):.3f}",
        "RGB-D salient objects: max F": f"{max_f:.3f}",
        "RGB-D salient objects: IoU": f"{fmean(each['iou'] for each in scores):.3f}",
    }


def measure_real_tabletops(config: Config, directory: Path) -> dict[str, str]:
    counts = [
        score_instances(result, stimulus, stimulus.instances)["counts"]
        for stimulus, result in _iter_held_out_results(config, directory)
        if stimulus.instances is not None
    ]
    found_count, object_count, correct_count, target_count = np.sum(counts, axis=0)
    return {
        "real tabletops: recall": f"{found_count / object_count:.3f}",
        "real tabletops: precision": f"{correct_count / max(target_count, 1):.3f}",
    }


def measure_driving(config: Config, directory: Path) -> dict[str, str]:
    targets = [result.target for result in kitti.iter_results(directory, config)]
    points = [target.point if target else None for target in targets]
    outcomes = [
        point is not None and bool(point[2] <= _MAX_DRIVING_RANGE and -point[1] <= _MAX_DRIVING_HEIGHT)
        for point in points
    ]
    return {"KITTI driving: the target is ranged, near and low": format_successes(outcomes)}


def measure_street_boxes(config: Config, directory: Path) -> dict[str, str]:
    labels = kitti.read_street_labels(directory)
    outcomes = [
        any(
            kitti.compute_box_iou(target.box, label.box) >= kitti.MIN_BOX_IOU
            for target in result.targets
            if target.box
        )
        for index, result in enumerate(kitti.iter_results(directory, config))
        for label in labels[index]
    ]
    return {"KITTI pedestrians and cyclists: box recall": format_successes(outcomes)}


_DATASET_MEASUREMENTS = {
    "salient_objects": measure_salient_objects,
    "tabletop": measure_real_tabletops,
    "kitti_odometry": measure_driving,
    "kitti_tracking": measure_street_boxes,
}


def _process_scene(config: Config, scene: Scene) -> tuple[SimulatedFrame, Result]:
    frame = render_frame(scene, 0.0)
    return frame, StereoSaliency(config, frame.calibration).process(frame.left, frame.right)


def _iter_held_out_results(config: Config, directory: Path) -> Iterator[tuple[Stimulus, Result]]:
    core = StereoSaliency(config)
    for entry in read_dataset(directory).half("odd"):
        stimulus = entry.load_stimulus()
        core.calibration = stimulus.calibration
        yield stimulus, core.process(stimulus.left, depth=stimulus.depth, disparity=stimulus.disparity)
