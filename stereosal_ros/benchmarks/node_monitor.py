"""Observes a node in another process: its maps, diagnostics, memory and CPU time. Needs ROS 2 and Linux."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Image

from stereosal_ros.benchmarks.process_usage import read_cpu_seconds, read_resident_mb
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.ros.messages import SERIALIZED_STAMP
from stereosal_ros.ros.saliency_node.diagnostics import STATISTICS_WINDOW, parse_diagnostic_values
from stereosal_ros.ros.tools.fault_injection import SimulatedCamera
from stereosal_ros.ros.tools.sandbox import ChildProcess, Sandbox

_MAP_NAMES = ("saliency", "near", "zero", "far")


@dataclass(frozen=True)
class NodeMeasurements:
    """The results of one run of the node."""

    #: From process start to the first output, with a warm kernel cache.
    startup_seconds: float
    #: Pairs that were published, paired by the node, processed, and answered with all four maps.
    sent_count: int
    paired_count: int
    processed_count: int
    delivered_count: int
    #: From a pair's arrival to its last output. The 95th percentile is that of the node's worst full window.
    latency_median_ms: float
    latency_p95_ms: float
    #: From publishing a pair to receiving its last map.
    round_trip_median_ms: float
    round_trip_p95_ms: float
    #: Resident memory: the peak, and the median of the run's last quarter minus that of its second.
    peak_memory_mb: float
    memory_growth_mb: float
    #: Of all threads of the node's process, the middleware's included.
    cpu_seconds: float
    cores: float

    def format_cells(self) -> dict[str, str]:
        """Return the text of each table row, by label."""
        processed_fraction = self.processed_count / max(1, self.paired_count)
        cpu_ms_per_pair = 1e3 * self.cpu_seconds / max(1, self.processed_count)
        return {
            "start to first output": f"{self.startup_seconds:.2f} s",
            "pairs received": f"{self.paired_count} of {self.sent_count}",
            "processed": f"{self.processed_count}, {processed_fraction:.1%} of those",
            "all four maps delivered": f"{self.delivered_count}",
            "arrival to last output, median and p95": (
                f"{self.latency_median_ms:.1f} and {self.latency_p95_ms:.1f} ms"
            ),
            "round trip, median and p95": (
                f"{self.round_trip_median_ms:.1f} and {self.round_trip_p95_ms:.1f} ms"
            ),
            "memory, peak and growth": f"{self.peak_memory_mb:.0f} and {self.memory_growth_mb:+.1f} MB",
            "CPU": f"{self.cores:.2f} cores, {cpu_ms_per_pair:.1f} ms a processed pair",
        }


class NodeMonitor:
    """Starts a node with `parameters`, and subscribes to its four maps."""

    def __init__(self, sandbox: Sandbox, camera: SimulatedCamera, parameters: Mapping[str, Any]) -> None:
        self._sandbox, self._camera = sandbox, camera
        self._reports = sandbox.collect_messages(DiagnosticArray, "/diagnostics")
        #: By stamp, for the pairs whose maps have not all arrived.
        self._pending_map_counts: Counter[int] = Counter()
        self._round_trip_times: list[float] = []
        for name in _MAP_NAMES:
            # The maps stay serialized, because this process shares the node's cores.
            sandbox.node.create_subscription(Image, f"stereosal/{name}", self._on_map, 10, raw=True)
        # An unmeasured first run fills the kernel cache, so that the startup time excludes compilation.
        warmup_node, _ = self._start_node(parameters)
        camera.publish_frames(2)
        warmup_node.stop()
        sandbox.spin_for(1)
        self.process, self._startup_seconds = self._start_node(parameters)
        camera.publish_frames(1)

    def measure_run(self, duration: float, run_step: Callable[[], object]) -> NodeMeasurements:
        """Repeat `run_step`, which publishes frames, for `duration` seconds."""
        initial_values, initial_sent_count = self._wait_for_idle_values(), self._camera.sent_count
        self._reports.clear()
        self._round_trip_times.clear()
        memory_samples: list[float] = []
        start_time, start_cpu_seconds = time.monotonic(), read_cpu_seconds(self.process.pid)
        while not memory_samples or time.monotonic() - start_time < duration:
            run_step()
            memory_samples.append(read_resident_mb(self.process.pid))
        cpu_seconds = read_cpu_seconds(self.process.pid) - start_cpu_seconds
        elapsed = time.monotonic() - start_time
        final_values = self._wait_for_idle_values()
        window_latencies = [
            values["latency_p95_ms"]
            for values in map(parse_diagnostic_values, self._reports)
            if values["processed"] - initial_values["processed"] >= STATISTICS_WINDOW
        ]
        quarter_length = max(1, len(memory_samples) // 4)
        second_quarter = memory_samples[: 2 * quarter_length][-quarter_length:]
        median_ms, p95_ms = np.percentile(self._round_trip_times or [np.nan], [50, 95]) * 1e3
        return NodeMeasurements(
            self._startup_seconds,
            sent_count=self._camera.sent_count - initial_sent_count,
            paired_count=int(final_values["paired"] - initial_values["paired"]),
            processed_count=int(final_values["processed"] - initial_values["processed"]),
            delivered_count=len(self._round_trip_times),
            latency_median_ms=final_values["latency_median_ms"],
            latency_p95_ms=max(window_latencies, default=final_values["latency_p95_ms"]),
            round_trip_median_ms=median_ms,
            round_trip_p95_ms=p95_ms,
            peak_memory_mb=max(memory_samples),
            memory_growth_mb=np.median(memory_samples[-quarter_length:]) - np.median(second_quarter),
            cpu_seconds=cpu_seconds,
            cores=cpu_seconds / elapsed,
        )

    def _start_node(self, parameters: Mapping[str, Any]) -> tuple[ChildProcess, float]:
        """Return the process, and the seconds until its first map."""
        self._pending_map_counts.clear()
        self._round_trip_times.clear()
        start_time = time.monotonic()
        node = self._sandbox.start_node("saliency", parameters)
        self._sandbox.retry_until(
            lambda: self._camera.publish_frames(0),
            lambda: self._pending_map_counts or self._round_trip_times,
            "the first map",
            period=0,
        )
        return node, time.monotonic() - start_time

    def _wait_for_idle_values(self) -> dict[str, float]:
        """Return the values of the next report in which the node's input and output rates are 0."""
        initial_report_count = len(self._reports)

        def get_idle_values() -> dict[str, float] | None:
            if len(self._reports) == initial_report_count:
                return None
            values = parse_diagnostic_values(self._reports[-1])
            return None if values["input_rate_hz"] or values["output_rate_hz"] else values

        return self._sandbox.wait_until(get_idle_values, "the node's diagnostics")

    def _on_map(self, serialized_image: bytes) -> None:
        sec, nanosec = SERIALIZED_STAMP.unpack_from(serialized_image)
        stamp_ns, send_times = sec * NANOSECONDS_PER_SECOND + nanosec, self._camera.send_times
        self._pending_map_counts[stamp_ns] += 1
        if self._pending_map_counts[stamp_ns] == len(_MAP_NAMES) and stamp_ns in send_times:
            del self._pending_map_counts[stamp_ns]
            self._round_trip_times.append(time.monotonic() - send_times.pop(stamp_ns))
