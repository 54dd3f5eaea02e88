"""Timing steps that each process the next pair of a clip."""

from collections.abc import Callable
from itertools import count, cycle

import cv2

from stereosal_ros.benchmarks.clips import Clip
from stereosal_ros.benchmarks.opencv_baseline import HAS_BASELINE, FullSizeBaseline, OpenCvBaseline
from stereosal_ros.benchmarks.timing import Step
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.sample_data.synthetic import Image

BASELINE, FULL_SIZE_BASELINE = "baseline", "full-size baseline"
#: The first pair loads the kernels, and the second is the first that has a history.
_WARMUP_PAIR_COUNT = 2


def create_frame_step(
    clip: Clip, process_pair: Callable[[Image, Image, float], float | None], thread_count: int
) -> Step:
    """Return a warmed-up step that passes the next left view, right view and stamp to `process_pair`."""
    pairs, stamps = cycle(clip.ping_pong_pairs), count(1, clip.period)
    opencv_thread_count = min(thread_count, cv2.getNumberOfCPUs())

    def run_step() -> float | None:
        cv2.setNumThreads(opencv_thread_count)  # It is global, and interleaved cases may differ.
        return process_pair(*next(pairs), next(stamps))

    for _ in range(_WARMUP_PAIR_COUNT):
        run_step()
    return run_step


def create_core_step(clip: Clip, config: Config) -> Step:
    """Return a step that calls `process` and reads all four maps and the targets."""
    core = StereoSaliency(config, clip.calibration)

    def process_pair(left: Image, right: Image, stamp: float) -> float:
        result = core.process(left, right, stamp)
        _ = result.saliency, result.near, result.zero, result.far, result.targets
        return result.reused

    return create_frame_step(clip, process_pair, config.threads)


def create_baseline_cases(clip: Clip, thread_count: int, include_full_size: bool = False) -> dict[str, Step]:
    """Return the steps of `BASELINE` and optionally `FULL_SIZE_BASELINE`; none without `cv2.saliency`."""
    if not HAS_BASELINE:
        return {}
    _, width = clip.shape

    def create_baseline_step(baseline: OpenCvBaseline | FullSizeBaseline) -> Step:
        def process_pair(left: Image, right: Image, _stamp: float) -> None:
            baseline.compute_maps(left, right)

        return create_frame_step(clip, process_pair, thread_count)

    cases = {BASELINE: create_baseline_step(OpenCvBaseline(width))}
    if include_full_size:
        cases[FULL_SIZE_BASELINE] = create_baseline_step(FullSizeBaseline(width))
    return cases
