"""A long run of the node with poses, a moving person, faults, commands and parameter changes."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from stereosal_ros.benchmarks.camera_streams import CameraStream
from stereosal_ros.benchmarks.node_monitor import NodeMeasurements, NodeMonitor
from stereosal_ros.benchmarks.presets import PresetSet, convert_to_parameters
from stereosal_ros.benchmarks.report import Table
from stereosal_ros.config import Config
from stereosal_ros.ros.messages import INSTALLED_TOPICS, get_message_class
from stereosal_ros.ros.tools.command_injection import COMMANDS, INHIBIT_DURATION, NodeCommander
from stereosal_ros.ros.tools.fault_injection import FAULTS, SimulatedCamera
from stereosal_ros.ros.tools.sandbox import Sandbox
from stereosal_ros.ros.tools.simulated_odometry import POSE_FAULTS, POSE_TOPIC, SimulatedOdometry

#: In seconds.
_FAULT_DURATION = 1.0


@dataclass
class Outcomes:
    """The number of trials, and the failed ones by name."""

    count: int = 0
    failures: Counter[str] = field(default_factory=Counter)

    def add_outcome(self, name: str, is_successful: bool) -> None:
        self.count += 1
        self.failures.update([] if is_successful else [name])

    def __str__(self) -> str:
        failures = "".join(f"; {name} failed {count}×" for name, count in self.failures.items())
        return f"{self.count - self.failures.total()} of {self.count}{failures}"


@dataclass
class SoakResult:
    #: Whether positions were published again in the second after each fault and a second to recover.
    recoveries: Outcomes = field(default_factory=Outcomes)
    commands: Outcomes = field(default_factory=Outcomes)
    #: Of the frames after the faults: all, and those with a moving target.
    frame_count: int = 0
    mover_frame_count: int = 0
    #: The lines of the node's log that report an exception other than a rejected input.
    traceback_count: int = 0

    def format_cells(self) -> dict[str, str]:
        """Return the text of each table row, by label."""
        return {
            "faults recovered from": str(self.recoveries),
            "commands obeyed": str(self.commands),
            "frames with a moving target": f"{self.mover_frame_count} of {self.frame_count}",
            "tracebacks in the log": str(self.traceback_count),
        }


def measure_soak(presets: PresetSet, stream: CameraStream, duration: float, rate: float) -> Table:
    """Return a table with one run of `run_soak` for each preset."""

    def measure_preset(config: Config) -> dict[str, str]:
        measurements, result = run_soak(stream, duration, rate, convert_to_parameters(config))
        return measurements.format_cells() | result.format_cells()

    title = f"The node at {rate:g} Hz for {duration:g} s, with faults and commands: {stream.label}"
    return presets.create_table(title, measure_preset, "")


def run_soak(
    stream: CameraStream, duration: float, rate: float, parameters: Mapping[str, Any]
) -> tuple[NodeMeasurements, SoakResult]:
    """Alternate between a fault and a command, with every topic subscribed. `stream` must have poses."""
    result, commands = SoakResult(), itertools.cycle(COMMANDS.items())
    parameters = {
        **parameters,
        **stream.parameters,
        "pose_topic": POSE_TOPIC,
        "inhibit_duration": INHIBIT_DURATION,
    }
    with Sandbox() as sandbox:
        camera = SimulatedCamera(sandbox, stream.clip.pairs, stream.cameras, rate)
        faults = itertools.cycle(_list_faults(camera, SimulatedOdometry(camera, stream.poses)))
        commander = NodeCommander(camera)
        for name, topic in INSTALLED_TOPICS.items():
            message_class = get_message_class(topic.type)
            sandbox.node.create_subscription(message_class, f"stereosal/{name}", lambda _: None, 1, raw=True)
        monitor = NodeMonitor(sandbox, camera, parameters)

        def run_step() -> None:
            fault_name, inject_fault = next(faults)
            inject_fault(_FAULT_DURATION)
            frames = commander.observe_targets()
            result.recoveries.add_outcome(
                fault_name, any(np.isfinite(each["position_x"]).any() for each in frames)
            )
            result.frame_count += len(frames)
            result.mover_frame_count += sum(bool(each["is_moving"].any()) for each in frames)
            if last_target := commander.get_last_target():
                command_name, run_command = next(commands)
                result.commands.add_outcome(command_name, run_command(commander, *last_target))

        measurements = monitor.measure_run(duration, run_step)
        result.traceback_count = monitor.process.log.count("Traceback")
    return measurements, result


def _list_faults(
    camera: SimulatedCamera, odometry: SimulatedOdometry
) -> list[tuple[str, Callable[[float], object]]]:
    return [
        *((name, partial(inject_fault, camera)) for name, inject_fault in FAULTS.items()),
        *((name, partial(odometry.inject_fault, name)) for name in POSE_FAULTS),
    ]
