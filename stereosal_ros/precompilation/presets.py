"""Fills the kernel cache for a preset, by running it on simulated input."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from stereosal_ros.config import Config
from stereosal_ros.errors import StereosalError
from stereosal_ros.io.images import write_image
from stereosal_ros.kernels.cache import list_cache_directories
from stereosal_ros.offline.single_pair import InputFiles, process_files
from stereosal_ros.offline.writers.maps import MAP_NAMES
from stereosal_ros.offline.writers.single_pair import write_result
from stereosal_ros.pipeline.pipeline import Pipeline
from stereosal_ros.precompilation.warmup_frames import process_warmup_frames
from stereosal_ros.precompilation.workers import compile_in_parallel
from stereosal_ros.simulation import render_sequence
from stereosal_ros.simulation.scenes import create_tabletop_scene
from stereosal_ros.visualization.overlay import draw_overlay


def compile_presets(
    names: Sequence[str] = ("live",), on_compile: Callable[[], object] = lambda: None
) -> Path:
    """Compile what `stereosal image`, `replay` and the node need for presets, and return the cache directory.

    Raises:
        StereosalError: A preset is unknown or lacks its extra, or the cache directory is not writable.
    """
    pipelines = [Pipeline(Config(name)) for name in names]
    directory = list_cache_directories()[0]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=directory).close()
    except OSError as error:
        raise StereosalError(
            f"the kernel cache {directory} is not writable ({error.strerror}); set NUMBA_CACHE_DIR"
        ) from None
    with compile_in_parallel(is_stream=True, on_compile=on_compile):
        for pipeline in pipelines:
            process_simulated_pair({"preset": pipeline.config.preset_name})
            for layout in ("stereo", "depth", "disparity", "single"):
                process_simulated_stream(pipeline, layout)
    return directory


def process_simulated_pair(settings: Mapping[str, object]) -> None:
    """Do what `stereosal image` does with color files. Odd dimensions take other resampling kernels."""
    frame = next(render_sequence(create_tabletop_scene(), 1))
    with TemporaryDirectory() as name:
        files = InputFiles(Path(name, "left.bmp"), Path(name, "right.bmp"))
        for height, width in ((480, 640), (371, 463)):
            for path, image in zip(files.paths.values(), (frame.left, frame.right), strict=True):
                write_image(path, image[:height, :width])
            write_result(Path(name), process_files(files, settings))


def process_simulated_stream(pipeline: Pipeline, layout: str) -> None:
    """Process the node's warm-up frames, and compute the outputs that are deferred until they are read."""
    pipeline.core.reset()
    for output in process_warmup_frames(pipeline, layout):
        result = output.result
        for name in (*MAP_NAMES, "objects"):
            getattr(result, name)
        draw_overlay(output.image, result.saliency, output.targets, result.labels)
