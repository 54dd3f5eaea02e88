"""Evaluates a recording against a table of stamped gaze, as a single job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.batch.checkpoints import Checkpoint, compute_fingerprint
from stereosal_ros.batch.executors import raise_if_cancelled
from stereosal_ros.batch.jobs import Job
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoFrame
from stereosal_ros.common.arrays import Shape
from stereosal_ros.config import Config
from stereosal_ros.errors import DatasetError, ImageError, SettingsError
from stereosal_ros.evaluation.dataset.fixations import Gaze
from stereosal_ros.evaluation.dataset.gaze_coordinates import (
    convert_to_pixels,
    report_excluded_points,
    validate_pixel_unit,
)
from stereosal_ros.evaluation.dataset.image_directory import ImageDirectory
from stereosal_ros.evaluation.dataset.metadata import DatasetMetadata
from stereosal_ros.evaluation.dataset.shuffle import ShuffledAucNegatives
from stereosal_ros.evaluation.dataset.stamped_gaze import read_gaze_by_frame
from stereosal_ros.evaluation.dataset.stimulus import Stimulus
from stereosal_ros.evaluation.runner.plan import Plan
from stereosal_ros.evaluation.runner.request import Request
from stereosal_ros.evaluation.runner.training_set_filter import TrainingSetFilter
from stereosal_ros.evaluation.scoring.dct_blur import PixelIndices
from stereosal_ros.evaluation.scoring.ground_truth import GroundTruth
from stereosal_ros.evaluation.scoring.image_scores import ImageScores, score_fixations
from stereosal_ros.evaluation.scoring.map_providers import (
    MapFileProvider,
    SpectralResidualProvider,
    iter_provider_maps,
)
from stereosal_ros.evaluation.scoring.protocols import Protocol
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.pipeline.pipeline import Pipeline, PipelineOutput, split_settings
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.paths import group_recordings, resolve_setting_paths
from stereosal_ros.recordings.source import Source, list_input_files, open_source


def plan_recording_job(request: Request, checkpoint_directory: Path) -> Plan:
    assert request.gaze is not None
    if request.half or request.match:
        raise SettingsError("--half and --match apply to data sets; trim a recording with --start and --end")
    shared_settings, setting_files = resolve_setting_paths(request.settings)
    shared_config, stream_settings = split_settings(shared_settings)
    configs = {}
    for variant in request.variants:
        for key in variant.settings:
            if key == "reference" or key in StreamSettings.model_fields:
                raise SettingsError(f"every model must process the same frames: give {key} with --set")
        settings, files = resolve_setting_paths({**request.merge_settings(variant), "preset": variant.preset})
        configs[variant.label] = split_settings(settings)[0]
        setting_files += files
    [(path, selection)] = group_recordings(
        [request.source.absolute()], request.selection, shared_settings.get("layout")
    ).items()
    metadata = DatasetMetadata(reference=shared_config.reference, **request.metadata_overrides)
    map_paths = {label: directory.resolve() for label, directory in request.maps}
    job = RecordingEvaluationJob(
        path,
        selection,
        stream_settings,
        request.gaze.resolve(),
        metadata,
        configs,
        map_paths,
        request.protocol,
    )
    input_paths = [*list_input_files(path, selection), job.gaze_path, *map_paths.values(), *setting_files]
    notes = ["Consecutive frames are not independent, so the tests overstate significance."]
    fingerprint = compute_fingerprint(asdict(job), input_paths)
    checkpoint = Checkpoint(checkpoint_directory / "recording.json", fingerprint)
    return Plan([Job("recording", partial(job.score_recording, checkpoint), checkpoint)], notes, input_paths)


@dataclass(frozen=True)
class RecordingEvaluationJob:
    """Runs each preset in the node's pipeline, at full size, on every frame in order."""

    path: Path
    selection: Selection
    stream_settings: StreamSettings
    gaze_path: Path
    metadata: DatasetMetadata
    #: Keyed by model label, as is `map_paths`.
    configs: dict[str, Config]
    map_paths: dict[str, Path]
    protocol: Protocol

    def score_recording(self, checkpoint: Checkpoint) -> Mapping[str, Any]:
        """Score every frame that has gaze, and report the progress in `checkpoint`."""
        frame_scores = []
        with open_source(self.path, self.selection, self.stream_settings) as source:
            gazes, notes = read_gaze_by_frame(self.gaze_path, self.metadata, self._read_frame_stamps(source))
            for scores in self._iter_frame_scores(source, gazes, notes):
                frame_scores.append(scores)
                checkpoint.write({"progress": len(frame_scores) / len(gazes)}, complete=False)
            notes += [*source.recording.notes, *source.recording.read_errors]
        if not frame_scores:
            raise DatasetError(f"no frame of {self.path} remains to score. {' '.join(notes)}")
        return {"rows": frame_scores, "notes": notes}

    def _read_frame_stamps(self, source: Source) -> NDArray[np.int64]:
        stream = source.create_stream()
        stamps = np.unique([frame.left.stamp_ns for frame in source.iter_stereo_frames(stream)])
        if not stamps.size:
            raise DatasetError(f"{self.path} has no synchronized frames: {stream.diagnose_sync_failure()}")
        return stamps

    def _iter_frame_scores(
        self, source: Source, gazes: dict[int, Gaze], notes: list[str]
    ) -> Iterator[ImageScores]:
        # Without presets, a default pipeline still provides the rectified view.
        configs = list(self.configs.values()) or [Config(reference=self.metadata.reference)]
        pipelines, training_filter = [Pipeline(config) for config in configs], TrainingSetFilter(self.configs)
        map_directories = {label: ImageDirectory(path) for label, path in self.map_paths.items()}
        pending_indices = {stamp: index for index, stamp in enumerate(gazes)}
        negatives = None
        for stamp, outputs in _iter_pipeline_outputs(source, pipelines, notes):
            if (index := pending_indices.pop(stamp, None)) is None:
                continue
            if negatives is None:
                # The image size and the rectification are known from the first frame on.
                shape = outputs[0].result.shape
                gazes = self._convert_gazes(pipelines[0], gazes, shape, notes)
                negatives = ShuffledAucNegatives.from_gazes(list(gazes.values()), [shape] * len(gazes))
            name, stimulus = str(stamp), self._create_stimulus(outputs[0], gazes[stamp])
            if len(stimulus.gaze) and not training_filter.should_exclude(name, stimulus.view):
                map_files = [
                    MapFileProvider(label, directory.require_file(name))
                    for label, directory in map_directories.items()
                ]
                stimulus = stimulus.downsample(self.protocol.downsample_factor)
                negative_pixels = negatives.get_pixel_indices(index, stimulus.shape)
                yield self._score_frame(name, stimulus, outputs, map_files, negative_pixels)
            if not pending_indices:
                break
        notes += training_filter.create_notes(len(gazes))

    def _score_frame(
        self,
        name: str,
        stimulus: Stimulus,
        outputs: Sequence[PipelineOutput],
        map_files: list[MapFileProvider],
        negatives: PixelIndices,
    ) -> ImageScores:
        maps = [(label, output.result.saliency) for label, output in zip(self.configs, outputs, strict=False)]
        maps += iter_provider_maps([*map_files, SpectralResidualProvider()], stimulus)
        ground_truth = GroundTruth(stimulus, replace(self.protocol, viewing_times=False), negatives)
        return score_fixations(name, stimulus, ground_truth, maps)

    def _convert_gazes(
        self, pipeline: Pipeline, gazes: dict[int, Gaze], shape: Shape, notes: list[str]
    ) -> dict[int, Gaze]:
        """Convert the gaze from the table's unit to the in-bounds pixels of the rectified views."""
        pixel_gazes = [convert_to_pixels(gaze, shape, self.metadata) for gaze in gazes.values()]
        if self.metadata.gaze_unit is None:
            # All frames count as one image, since they may show one static scene.
            validate_pixel_unit(self.gaze_path, [Gaze.concatenate(pixel_gazes)], [shape])
        rectified_gazes = [self._rectify_gaze(pipeline, gaze) for gaze in pixel_gazes]
        notes += report_excluded_points(self.gaze_path, rectified_gazes, [shape] * len(gazes))
        return {
            stamp: gaze.filter_in_bounds(shape) for stamp, gaze in zip(gazes, rectified_gazes, strict=True)
        }

    def _create_stimulus(self, output: PipelineOutput, gaze: Gaze) -> Stimulus:
        shape = output.result.shape
        gaze = gaze.filter_in_bounds(shape)
        if gaze.is_other_eye.any() and output.settings.has_right_view:
            if output.result.disparity is None:
                raise DatasetError("the other eye's gaze needs disparities: name a preset such as live first")
            gaze = gaze.map_to_reference_view(output.result.disparity, self.metadata.reference)
        return Stimulus(output.image, gaze=gaze, visual_angle=self.metadata.compute_visual_angle(shape))

    def _rectify_gaze(self, pipeline: Pipeline, gaze: Gaze) -> Gaze:
        """Convert the points from the pixels of the recorded images to those of the rectified views."""
        points = np.column_stack([gaze.x, gaze.y])
        is_finite = np.isfinite(points).all(axis=1)
        sides: tuple[Side, Side] = ("left", "right")
        for side in sides:
            side_mask = is_finite & (gaze.is_other_eye == (side != self.metadata.reference))
            if side_mask.any():
                points[side_mask] = pipeline.rectify_pixels(side, points[side_mask])
        x, y = points.T
        return replace(gaze, x=x, y=y)


def _iter_pipeline_outputs(
    source: Source, pipelines: Sequence[Pipeline], notes: list[str]
) -> Iterator[tuple[int, list[PipelineOutput]]]:
    """Yield each frame's stamp and outputs. Like the node, continue after a corrupt image."""
    has_corrupt_frame = False
    for frame in map(_cache_decoding, source.iter_stereo_frames()):
        raise_if_cancelled()
        stamp = frame.left.stamp_ns
        try:
            yield stamp, [pipeline.process(frame) for pipeline in pipelines]
        except ImageError as error:
            if not has_corrupt_frame:
                notes.append(f"Unreadable frames are excluded. The first is at {stamp}: {error}")
            has_corrupt_frame = True


def _cache_decoding(frame: StereoFrame) -> StereoFrame:
    """Decode each image once, although every preset's pipeline reads it."""
    left = replace(frame.left, decode=cache(frame.left.decode))
    right = frame.right and replace(frame.right, decode=cache(frame.right.decode))
    return replace(frame, left=left, right=right)
