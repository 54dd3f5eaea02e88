"""Independent motion, ids, memory and visual odometry on a moving robot."""

import math
from functools import partial
from itertools import chain, product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from stereosal_ros.benchmarks import kitti
from stereosal_ros.benchmarks.motion_trials import run_crossing, run_flicker, run_head_pan, run_static_drive
from stereosal_ros.benchmarks.options import BenchmarkOptions
from stereosal_ros.benchmarks.report import Table, format_successes
from stereosal_ros.config import Config
from stereosal_ros.geometry.transforms import invert_transform
from stereosal_ros.simulation import SimulatedRig

_DATASET_NAMES = "kitti_tracking", "kitti_odometry"


def measure_accuracy(options: BenchmarkOptions) -> list[Table]:
    table = options.presets.create_table("A moving robot", partial(_measure_preset, options), "{}")
    notes = [*table.notes, *options.describe_missing_datasets(*_DATASET_NAMES)]
    return [
        Table(
            table.title, table.columns, table.rows, ["Simulated at 640×480 and 15 Hz, without poses.", *notes]
        )
    ]


def _measure_preset(options: BenchmarkOptions, config: Config) -> dict[str, Any]:
    rig, seed = SimulatedRig(), options.seed
    rows = {
        **measure_static_drives(config, rig, seed),
        **measure_crossings(config, rig, seed),
        **measure_head_pans(config, rig, seed),
        **measure_flicker(config, rig, seed),
    }
    if directory := options.find_dataset("kitti_tracking"):
        rows["KITTI pedestrians: id switches"] = count_id_switches(config, directory)
    if directory := options.find_dataset("kitti_odometry"):
        rows |= measure_odometry(config, directory)
    return rows


def measure_static_drives(config: Config, rig: SimulatedRig, seed: int) -> dict[str, str]:
    speeds = enumerate([0.25, 0.5, 0.75, 1.0], seed)
    outcomes = chain(*(run_static_drive(config, rig, index, speed) for index, speed in speeds))
    return {"static corridor: frames with false motion": format_successes(outcomes)}


def measure_crossings(config: Config, rig: SimulatedRig, seed: int) -> dict[str, str]:
    cases = enumerate(product([0.0, 0.5, 1.0], [False, True] * 2), seed)
    runs = [run_crossing(config, rig, index, speed, is_dark) for index, (speed, is_dark) in cases]
    errors = [error for run in runs for error in run.speed_errors]
    return {
        "crossing person: is first": format_successes(chain(*(run.is_first for run in runs))),
        "crossing person: speed within 0.15 m/s": format_successes(error <= 0.15 for error in errors),
        "crossing person: median speed error": f"{median(errors or [math.nan]):.2f} m/s",
        "crossing person: one id of its own": format_successes(run.has_own_id for run in runs),
    }


def measure_head_pans(config: Config, rig: SimulatedRig, seed: int) -> dict[str, str]:
    runs = [run_head_pan(config, rig, index, speed) for index, speed in enumerate([120, 240] * 3, seed)]
    errors = [error for run in runs for error in run.position_errors]
    return {
        "head pan: same id after 10 s": format_successes(chain(*(run.has_same_id for run in runs))),
        "head pan: swapped ids": str(sum(run.swap_count for run in runs)),
        "head pan: remembered within 4 cm": format_successes(error <= 0.04 for error in errors),
        "head pan: median position error": f"{100 * median(errors or [math.nan]):.1f} cm",
    }


def measure_flicker(config: Config, rig: SimulatedRig, seed: int) -> dict[str, str]:
    switch_counts, has_motion = zip(
        *(run_flicker(config, rig, seed + index) for index in range(4)), strict=True
    )
    return {
        "flicker: target switches in 12 s": str(sum(switch_counts)),
        "flicker: frames with false motion": format_successes(chain(*has_motion)),
    }


def count_id_switches(config: Config, directory: Path) -> str:
    """As in CLEAR MOT, matches are one to one, and a person keeps the last id while its box overlaps."""
    labels, switch_count, match_count = kitti.read_street_labels(directory), 0, 0
    last_ids: dict[int, int] = {}
    for index, result in enumerate(kitti.iter_results(directory, config.replace(max_targets=16))):
        candidates = [
            (last_ids.get(label.track_id) == target.id, iou, label.track_id, target.id)
            for label, target in product(labels.get(index, []), result.targets)
            if target.box and (iou := kitti.compute_box_iou(target.box, label.box)) >= kitti.MIN_BOX_IOU
        ]
        matches: dict[int, int] = {}
        for *_, person, target_id in sorted(candidates, reverse=True):
            if person not in matches and target_id not in matches.values():
                matches[person] = target_id
                switch_count += last_ids.get(person, target_id) != target_id
        last_ids.update(matches)
        match_count += len(matches)
    return f"{switch_count} in {match_count} matches"


def measure_odometry(config: Config, directory: Path) -> dict[str, str]:
    """Drift is the position error of the last frame, divided by the length of the true path."""
    true_poses, results = kitti.read_true_poses(directory), list(kitti.iter_results(directory, config))
    first, last, drift = results[0].pose, results[-1].pose, math.nan
    if first is not None and last is not None:
        true_end, end = invert_transform(true_poses[0]) @ true_poses[-1], invert_transform(first) @ last
        path_length = np.linalg.norm(np.diff(true_poses[:, :3, 3], axis=0), axis=1).sum()
        drift = math.dist(end[:3, 3], true_end[:3, 3]) / path_length
    return {
        "KITTI odometry: drift": f"{drift:.2%}",
        "KITTI odometry: frames lost": format_successes(result.is_odometry_lost for result in results),
    }
