"""Wrong points and diagnostics with a frozen camera, stamp skew, and swapped cameras with a cx offset."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import product

from stereosal_ros.benchmarks.options import BenchmarkOptions
from stereosal_ros.benchmarks.report import Table, count_successes
from stereosal_ros.benchmarks.rig_fault_trials import (
    FrameOutcome,
    freeze_camera,
    process_frames,
    swap_cameras,
)
from stereosal_ros.camera import diagnostic_codes
from stereosal_ros.config import Config
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.simulation import Scene, SimulatedFrame, SimulatedRig, render_frame, scenes

_RATE, _FRAME_COUNT, _FIRST_FROZEN_INDEX = 15, 10, 3
_SIDES: tuple[Side, Side] = ("left", "right")
#: The outcomes of each case, by its label and the diagnostic code that it should give.
_Cases = dict[tuple[str, str | None], list[FrameOutcome]]


def measure_accuracy(options: BenchmarkOptions) -> list[Table]:
    """Return one table for each preset."""
    columns = {
        "case": "",
        "frames": "{}",
        "points": "{}",
        "wrong points": "{}",
        "expected diagnostic": "{:.0%}",
        "other diagnostic": "{}",
    }
    note = f"Simulated at 640×480 and {_RATE} Hz. A point is wrong if its range is more than 10% off."
    tables = []
    for name, config in options.presets.configs.items():
        cases = _run_frozen_cases(config, options.seed) | _run_skew_cases(config, options.seed)
        cases |= _run_swap_cases(config, options.seed)
        rows = [
            [
                label,
                len(outcomes),
                sum(outcome.point_count for outcome in outcomes),
                sum(outcome.wrong_point_count for outcome in outcomes),
                count_successes([code in outcome.codes for outcome in outcomes]) if code else None,
                sum(bool(outcome.codes - {code}) for outcome in outcomes),
            ]
            for (label, code), outcomes in cases.items()
        ]
        tables.append(Table(f"Rig faults: {name}", columns, rows, [note]))
    return tables


def _create_pan_scene(seed: int, degrees_per_second: float) -> Scene:
    return scenes.create_head_pan_scene(seed, pan_speed=math.radians(degrees_per_second), start_stamp=0.14)


def _render_frames(scene: Scene, rig: SimulatedRig, start_stamp: float = 0) -> list[SimulatedFrame]:
    return [render_frame(scene, start_stamp + index / _RATE, rig) for index in range(_FRAME_COUNT)]


def _run_frozen_cases(config: Config, seed: int) -> _Cases:
    cases: _Cases = defaultdict(list)
    rig = SimulatedRig()
    sequences = {
        "pan": _render_frames(_create_pan_scene(seed, 30), rig),
        "drive": _render_frames(scenes.create_corridor_scene(seed), rig),
        "person": _render_frames(scenes.create_corridor_scene(seed, speed=0, has_person=True), rig, 0.5),
    }
    for name, frames in sequences.items():
        cases["no fault", None] += process_frames(frames, config)
        for side, noise_sigma in product(_SIDES, (0, 2)):
            outcomes = process_frames(freeze_camera(frames, side, _FIRST_FROZEN_INDEX, noise_sigma), config)
            cases[f"frozen camera, {name}", diagnostic_codes.FROZEN_CAMERA] += outcomes[_FIRST_FROZEN_INDEX:]
    cases["no fault", None] += process_frames(
        _render_frames(scenes.create_tabletop_scene(seed, "plain"), rig), config
    )
    return dict(cases)


def _run_skew_cases(config: Config, seed: int) -> _Cases:
    cases: _Cases = defaultdict(list)
    for skew in (0.014, -0.014, 0.003):
        rig = SimulatedRig(skew=skew)
        sequences = {
            "pan of 120°/s": _render_frames(_create_pan_scene(seed, 120), rig),
            "pan of 10°/s": _render_frames(_create_pan_scene(seed, 10), rig),
            "person": _render_frames(scenes.create_corridor_scene(seed, speed=0, has_person=True), rig, 0.5),
            "static": _render_frames(scenes.create_tabletop_scene(seed, "plain"), rig),
        }
        for name, frames in sequences.items():
            label = f"skew of {1000 * abs(skew):g} ms, {name}"
            cases[label, diagnostic_codes.STAMP_SKEW] += process_frames(frames, config)
    return dict(cases)


def _run_swap_cases(config: Config, seed: int) -> _Cases:
    cases: _Cases = defaultdict(list)
    rig = SimulatedRig()
    for scene_seed, offset in enumerate((30, 45, 60), seed):
        offset_rig = replace(rig, calibration=replace(rig.calibration, cx_right=rig.calibration.cx + offset))
        for scene in (
            scenes.create_wall_scene(scene_seed, "box", 80),
            scenes.create_wall_scene(scene_seed, "sphere", 40, is_textured=False),
            scenes.create_tabletop_scene(scene_seed, "textured"),
            scenes.create_person_scene(scene_seed, "lamp"),
            scenes.create_corridor_scene(scene_seed),
        ):
            frame = render_frame(scene, 0, offset_rig)
            cases["cx offset, swapped", diagnostic_codes.SWAPPED_VIEWS] += process_frames(
                [swap_cameras(frame)], config
            )
            cases["cx offset, not swapped", None] += process_frames([frame], config)
    return dict(cases)
