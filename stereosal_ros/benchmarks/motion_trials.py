"""One simulated run of each scene with a moving robot. The benchmark and the tests share them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.result import Result, Target
from stereosal_ros.simulation import SimulatedFrame, SimulatedRig, render_sequence
from stereosal_ros.simulation.scenes import (
    create_corridor_scene,
    create_head_pan_scene,
    create_tabletop_scene,
)

RATE = 15.0
#: Seconds that the crossing person is in view before frames count.
_SETTLING_TIME = 0.3
#: Seconds for which the head looks away from the table.
_ABSENCE_TIME = 10.0


class CrossingOutcome(NamedTuple):
    #: For each frame, whether the person is the target.
    is_first: list[bool]
    #: In m/s, for each frame in which the person is listed with a velocity.
    speed_errors: list[float]
    has_own_id: bool


class PanOutcome(NamedTuple):
    #: For each object that was listed before the pan.
    has_same_id: list[bool]
    swap_count: int
    #: In meters, of each object's remembered position just before the head returns.
    position_errors: list[float]


def iter_results(
    frames: Iterable[SimulatedFrame], config: Config, supply_pose: bool = False
) -> Iterator[tuple[SimulatedFrame, Result]]:
    core = StereoSaliency(config)
    for frame in frames:
        core.calibration = frame.calibration
        yield (
            frame,
            core.process(frame.left, frame.right, frame.stamp, pose=frame.pose if supply_pose else None),
        )


def run_static_drive(
    config: Config, rig: SimulatedRig, seed: int, speed: float, duration: float = 3
) -> list[bool]:
    """Return for each frame whether motion is the strongest conspicuity map, or a target `is_moving`."""
    outcomes = []
    for _, result in iter_results(
        render_sequence(create_corridor_scene(seed, speed), duration, RATE, rig), config
    ):
        peaks = {name: group.max() for name, group in result.groups.items()}
        is_dominant = max(peaks, key=peaks.__getitem__) == "motion"
        outcomes.append(is_dominant or any(target.is_moving for target in result.targets))
    return outcomes


def run_crossing(
    config: Config, rig: SimulatedRig, seed: int, speed: float, is_dark: bool
) -> CrossingOutcome:
    """A person crosses the corridor at 1.2 m/s, while the robot drives at `speed`."""
    scene = create_corridor_scene(seed, speed, has_person=True, has_dark_clothes=is_dark)
    is_first, speed_errors = [], []
    person_ids: set[int] = set()
    other_ids: set[int] = set()
    for frame, result in iter_results(render_sequence(scene, 2, RATE, rig), config):
        if frame.stamp < _SETTLING_TIME:
            continue
        is_first.append(result.target is not None and _get_name(frame, result.target) == "person")
        for target in result.targets:
            is_person = _get_name(frame, target) == "person"
            (person_ids if is_person else other_ids).add(target.id)
            if is_person and target.velocity is not None:
                true_speed = math.hypot(*frame.objects["person"].velocity)
                speed_errors.append(abs(math.hypot(*target.velocity) - true_speed))
    return CrossingOutcome(is_first, speed_errors, len(person_ids) == 1 and not person_ids & other_ids)


def run_head_pan(config: Config, rig: SimulatedRig, seed: int, degrees_per_second: float) -> PanOutcome:
    """The head pans 64° away from a table for 10 s, and returns. Only 0.4 s of that pause are rendered."""
    scene = create_head_pan_scene(
        seed, pan_speed=math.radians(degrees_per_second), start_stamp=0.4, hold_duration=_ABSENCE_TIME
    )
    half_time = 0.6 + 64 / degrees_per_second
    return_stamp = half_time + _ABSENCE_TIME - 0.4
    frames = chain(
        render_sequence(scene, half_time, RATE, rig),
        render_sequence(scene, half_time + 0.2, RATE, rig, return_stamp),
    )
    steps = list(iter_results(frames, config.replace(max_targets=8)))
    initial_frame, initial_result = steps[round(0.3 * RATE)]
    initial_ids, final_ids = _get_ids_by_name(initial_frame, initial_result), _get_ids_by_name(*steps[-1])
    names = {object_id: name for name, object_id in initial_ids.items()}
    swap_count = sum(names.get(object_id, name) != name for name, object_id in final_ids.items())
    remembered = next(result for frame, result in steps if frame.stamp >= return_stamp).objects
    position_errors = [
        math.dist(target.position, initial_frame.objects[names[target.id]].center)
        for target in remembered
        if target.id in names and target.position is not None
    ]
    has_same_id = [final_ids.get(name) == object_id for name, object_id in initial_ids.items()]
    return PanOutcome(has_same_id, swap_count, position_errors)


def run_flicker(config: Config, rig: SimulatedRig, seed: int, duration: float = 3) -> tuple[int, list[bool]]:
    """Under rolling flicker bands, return the target's switches, and for each frame whether any moves."""
    rig = replace(rig, flicker_amplitude=0.25, flicker_frequency=100.0)
    frames = render_sequence(create_tabletop_scene(seed, "textured"), duration, RATE, rig)
    results = [result for _, result in iter_results(frames, config)]
    ids = [result.target and result.target.id for result in results]
    has_motion = [any(target.is_moving for target in result.targets) for result in results]
    return sum(before != after for before, after in pairwise(ids)), has_motion


def _get_name(frame: SimulatedFrame, target: Target) -> str | None:
    return frame.get_object_name(target.u, target.v)


def _get_ids_by_name(frame: SimulatedFrame, result: Result) -> dict[str, int]:
    """An object that has several targets gets the id of the best."""
    return {name: target.id for target in reversed(result.targets) if (name := _get_name(frame, target))}
