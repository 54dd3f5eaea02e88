"""Runs recordings through the node's pipeline, without ROS."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stereosal_ros.batch.checkpoints import Checkpoint, compute_fingerprint
from stereosal_ros.batch.jobs import Job, JobResult, run_jobs
from stereosal_ros.common.file_names import RUN_FILE
from stereosal_ros.errors import OutputError
from stereosal_ros.io.input_protection import check_outside_inputs
from stereosal_ros.io.output_lock import lock_directory
from stereosal_ros.offline.replay_job import ReplayJob
from stereosal_ros.offline.writers.writer_set import Extras
from stereosal_ros.pipeline.pipeline import split_settings
from stereosal_ros.recordings.bags.discovery import METADATA_FILE, is_bag
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.files.discovery import IMAGE_SUFFIXES
from stereosal_ros.recordings.files.video import VIDEO_SUFFIXES
from stereosal_ros.recordings.paths import create_unique_names, group_recordings, resolve_setting_paths
from stereosal_ros.recordings.source import list_input_files

__all__ = ["Extras", "Selection", "replay"]


def replay(
    sources: Iterable[Path | str] | Path | str,
    output_directory: Path | str,
    settings: Mapping[str, Any] | None = None,
    selection: Selection | None = None,
    extras: Extras | None = None,
    *,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> list[JobResult]:
    """Process recordings and write their results.

    Args:
        sources: Bags, videos or image directories.
        output_directory: Receives the results of one recording. With several, each gets a subdirectory
            that has the `name` of its result.
        settings: The node's parameters, including `preset`.
        selection: The streams and the time range to read.
        extras: The optional outputs.
        overwrite: Replace the results of an earlier run.
        jobs: The number of local processes; by default one per core.
        scheduler: The address of a Dask scheduler to use instead of local processes.
        progress: Show a progress bar on a terminal.

    Returns:
        One result for each recording, with either the content of its run.json as `result`, or an `error`.

    Raises:
        SettingsError: A setting is unknown or invalid.
        OutputError: `output_directory` contains a recording's data, or another run of several has locked it.
    """
    # Cluster workers have their own working directories, so all paths are made absolute.
    output_directory, extras = Path(output_directory).absolute(), extras or Extras()
    paths = [Path(path).absolute() for path in ([sources] if isinstance(sources, str | Path) else sources)]
    settings, setting_files = resolve_setting_paths(settings or {})
    config, stream_settings = split_settings(settings)
    layout = settings.get("layout")
    # An unset layout is detected, so it differs from the default layout. `threads` changes no result.
    effective_settings = {**config.model_dump(exclude={"threads"}), **dict(stream_settings), "layout": layout}
    recordings = group_recordings(list(dict.fromkeys(paths)), selection or Selection(), layout)
    stream_paths = _list_second_streams(recordings)
    check_outside_inputs(output_directory, stream_paths)
    files_by_recording = {path: list_input_files(path, each) for path, each in recordings.items()}
    names = create_unique_names(list(recordings))
    directories = [output_directory / name if len(recordings) > 1 else output_directory for name in names]
    for path, files in files_by_recording.items():
        _check_not_camera_directories([output_directory, *directories], path, files)
    # One recording can be among the results that another one's job replaces.
    source_files = [
        file
        for path, files in files_by_recording.items()
        if path.resolve().is_relative_to(output_directory.resolve())
        for file in files
    ]
    replay_jobs = []
    for name, path, directory in zip(names, recordings, directories, strict=True):
        parameters = {"source": path, **effective_settings, **recordings[path].model_dump(), **asdict(extras)}
        input_files = [*files_by_recording[path], *setting_files]
        checkpoint = Checkpoint(directory / RUN_FILE, compute_fingerprint(parameters, input_files))
        input_paths = [*stream_paths, *source_files, *filter(Path.is_file, input_files)]
        function = ReplayJob(path, recordings[path], settings, extras, checkpoint, overwrite, input_paths)
        is_output_missing = not all((directory / file).exists() for file in extras.files)
        replay_jobs.append(Job(name, function, checkpoint, force=is_output_missing))
    label = "Replaying" if progress else None
    # Each job also locks its own directory, because it can outlive this process.
    with lock_directory(output_directory) if len(recordings) > 1 else nullcontext():
        return run_jobs(
            replay_jobs, process_count=jobs, scheduler=scheduler, force=overwrite, progress_label=label
        )


def _list_second_streams(recordings: Mapping[Path, Selection]) -> list[Path]:
    """Return each second stream that the user named, since it can be outside its recording."""
    streams = [(path, selection.second_stream) for path, selection in recordings.items() if not is_bag(path)]
    return [path / stream.name for path, stream in streams if stream]


def _check_not_camera_directories(output_directories: list[Path], source: Path, files: list[Path]) -> None:
    """Results may have their own directory inside a recording, because discovery skips them there."""
    root = (source.parent if source.name == METADATA_FILE else source).resolve()
    media_directories = {
        file.parent for file in files if file.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES)
    }
    directories = {
        directory.resolve()
        for media_directory in media_directories
        for directory in (media_directory, *media_directory.parents)
        if directory.is_relative_to(source)
    }
    for output_directory in output_directories:
        if root.is_dir() and output_directory.resolve() in {root, *directories}:
            raise OutputError(
                f"the output directory {output_directory} is inside the input {source}, and contains its "
                "data: choose a new directory"
            )
