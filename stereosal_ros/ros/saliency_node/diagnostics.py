"""Reports the node's status to the log and /diagnostics."""

import time
import traceback
from collections import Counter, deque
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.errors import StereosalError
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.ros.managed_node import ManagedNode
from stereosal_ros.ros.saliency_node.subscriptions import CameraSubscriptions
from stereosal_ros.ros.timers import create_steady_timer
from stereosal_ros.ros.transform_listener import MISSING_TF_HINT

#: Periods and timeouts are in seconds.
_REPORT_PERIOD = 1.0
#: The time without a pair after which the status is ERROR.
_STALL_TIMEOUT = 3.0
_LOG_REPEAT_PERIOD = 30.0
_LOG_THROTTLE_PERIOD = 3.0
#: The number of latest pairs over which latency and reuse are computed.
STATISTICS_WINDOW = 300
_STREAM_DROP_CAUSES = ("unpaired", "zero_stamp", "repeated_stamp", "frame_skip", "max_rate")


class _FrameStatistics(NamedTuple):
    latency: float
    reused: float


class DiagnosticsPublisher:
    """The worker thread calls the `record_*` methods; the others run on the executor's thread."""

    def __init__(self, node: ManagedNode, subscriptions: CameraSubscriptions) -> None:
        #: The reason for missing outputs while the worker warms up.
        self.startup_status: str | None = None
        #: Drops after synchronization. `busy` and `error` count pairs; `unsent` counts messages.
        self.drop_counts = Counter(busy=0, error=0, unsent=0)
        self._node, self._subscriptions, self._logger = node, subscriptions, node.get_logger()
        self._frame_statistics: deque[_FrameStatistics] = deque(maxlen=STATISTICS_WINDOW)
        self._processed_count = self._reported_count = self._pair_count = 0
        self._last_report_time = self._last_pair_time = self._last_stall_log_time = time.monotonic()
        self._problem: str | None = None
        self._error_message: str | None = None
        self._stall_key: str | None = None
        self._missing_pose_count = 0
        #: Since the last report: why a frame had no pose, and why a command was rejected.
        self._pose_message: str | None = None
        self._rejection_message: str | None = None
        self.timer = create_steady_timer(node, _REPORT_PERIOD, self._publish_report)

    def record_output(
        self, output: PipelineOutput, latency: float, pose_diagnostic: Diagnostic | None
    ) -> None:
        self._frame_statistics.append(_FrameStatistics(latency, output.result.reused))
        self._processed_count += 1
        if pose_diagnostic:
            self._missing_pose_count += 1
            self._pose_message = message = pose_diagnostic.message + MISSING_TF_HINT
            self._logger.warning(message, throttle_duration_sec=_LOG_REPEAT_PERIOD)
        if output.problem != self._problem:
            self._problem = output.problem
            if output.problem:
                self._logger.warning(output.problem)
            else:
                self._logger.info("stereo check passed")

    def record_rejection(self, message: str) -> None:
        self._rejection_message = message
        self._logger.warning(message, throttle_duration_sec=_LOG_THROTTLE_PERIOD)

    def record_error(self, error: Exception) -> None:
        is_expected = isinstance(error, StereosalError)
        self._error_message = str(error) if is_expected else repr(error)
        details = self._error_message if is_expected else "".join(traceback.format_exception(error))
        self._logger.error(f"dropped a message: {details}", throttle_duration_sec=_LOG_THROTTLE_PERIOD)

    def _publish_report(self) -> None:
        now, stream = time.monotonic(), self._subscriptions.stream
        elapsed, self._last_report_time = now - self._last_report_time, now
        counts = self._subscriptions.get_counts()
        new_pair_count, self._pair_count = counts["paired"] - self._pair_count, counts["paired"]
        if new_pair_count:
            self._last_pair_time = now
        new_output_count = self._processed_count - self._reported_count
        self._reported_count += new_output_count
        latencies, reused = np.transpose(list(self._frame_statistics) or [_FrameStatistics(np.nan, np.nan)])
        values = {
            "input_rate_hz": f"{new_pair_count / elapsed:.1f}",
            "output_rate_hz": f"{new_output_count / elapsed:.1f}",
            "latency_median_ms": f"{1e3 * np.median(latencies):.1f}",
            "latency_p95_ms": f"{1e3 * np.percentile(latencies, 95):.1f}",
            "skew_ms": f"{1e3 * stream.skew:.3f}",
            "reused": f"{reused.mean():.2f}",
            **{key: counts[key] for key in ("received_left", "received_right", "paired")},
            "processed": self._reported_count,
            "missing_poses": self._missing_pose_count,
            "restarts": counts["restarts"],
            **{f"dropped_{cause}": 0 for cause in _STREAM_DROP_CAUSES},
            **{f"dropped_{cause}": count for cause, count in self.drop_counts.items()},
            **{key: count for key, count in counts.items() if key.startswith("dropped_")},
        }
        level, message = self._get_status(now, has_output=new_output_count > 0)
        self._node.publish_status("pipeline", level, message, values)

    def _get_status(self, now: float, has_output: bool) -> tuple[bytes, str]:
        error, self._error_message = self._error_message, None
        warnings = list(filter(None, (self._problem, self._pose_message, self._rejection_message)))
        self._pose_message = self._rejection_message = None
        if pause_reason := self._node.pause_reason:
            self._last_pair_time = now
            return DiagnosticStatus.OK, f"paused: {pause_reason}"
        if self.startup_status:
            return DiagnosticStatus.WARN, self.startup_status
        if now - self._last_pair_time >= _STALL_TIMEOUT:
            return DiagnosticStatus.ERROR, self._diagnose_stall(now)
        self._stall_key = None
        if error:
            return DiagnosticStatus.WARN if has_output else DiagnosticStatus.ERROR, error
        if warnings:
            return DiagnosticStatus.WARN, "; ".join(warnings)
        return (
            (DiagnosticStatus.OK, "running")
            if self._subscriptions.stream.pair_count
            else (DiagnosticStatus.WARN, "waiting for images")
        )

    def _diagnose_stall(self, now: float) -> str:
        explanation = self._subscriptions.diagnose_sync_failure()
        stall_key = "".join(filter(str.isalpha, explanation))  # Changed counts are not logged.
        if stall_key != self._stall_key or now - self._last_stall_log_time >= _LOG_REPEAT_PERIOD:
            self._stall_key, self._last_stall_log_time = stall_key, now
            self._logger.warning(explanation)
        return explanation


def parse_diagnostic_values(report: DiagnosticArray) -> dict[str, float]:
    """Return the numeric values of one of the node's reports, by key."""
    return {entry.key: float(entry.value) for entry in report.status[0].values}
