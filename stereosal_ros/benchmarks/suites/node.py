"""The rate and latency of the node as a separate process whose inputs arrive over DDS."""

from collections.abc import Mapping
from typing import Any

from stereosal_ros.benchmarks.camera_streams import CameraStream
from stereosal_ros.benchmarks.node_monitor import NodeMeasurements, NodeMonitor
from stereosal_ros.benchmarks.presets import PresetSet, convert_to_parameters
from stereosal_ros.benchmarks.report import Table
from stereosal_ros.config import Config
from stereosal_ros.ros.tools.fault_injection import SimulatedCamera
from stereosal_ros.ros.tools.sandbox import Sandbox


def measure_node(presets: PresetSet, stream: CameraStream, duration: float, rate: float) -> Table:
    """Return a table with one run of `run_node_benchmark` for each preset."""

    def measure_preset(config: Config) -> dict[str, str]:
        return run_node_benchmark(stream, duration, rate, convert_to_parameters(config)).format_cells()

    return presets.create_table(
        f"The node at {rate:g} Hz for {duration:g} s: {stream.label}", measure_preset, ""
    )


def run_node_benchmark(
    stream: CameraStream, duration: float, rate: float, parameters: Mapping[str, Any]
) -> NodeMeasurements:
    """Publish `stream` in a loop to a node whose four maps are subscribed.

    Args:
        stream: The input pairs.
        duration: Of the measurement, in seconds.
        rate: Pairs per second.
        parameters: The node's parameters.
    """
    with Sandbox() as sandbox:
        camera = SimulatedCamera(sandbox, stream.clip.pairs, stream.cameras, rate)
        monitor = NodeMonitor(sandbox, camera, {**parameters, **stream.parameters})
        return monitor.measure_run(duration, lambda: camera.publish_frames(1))
