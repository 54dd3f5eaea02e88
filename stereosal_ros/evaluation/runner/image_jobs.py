"""Plans the evaluation of a data set directory, with one job per image."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from stereosal_ros.batch.checkpoints import Checkpoint, compute_fingerprint
from stereosal_ros.batch.jobs import Job
from stereosal_ros.common.subprocesses import count_available_cores
from stereosal_ros.errors import DatasetError, SettingsError, StereosalError
from stereosal_ros.evaluation.dataset.entry import DatasetEntry
from stereosal_ros.evaluation.dataset.image_directory import ImageDirectory
from stereosal_ros.evaluation.dataset.name_index import NameIndex
from stereosal_ros.evaluation.dataset.reader import Dataset, read_dataset
from stereosal_ros.evaluation.runner.image_scorer import ImageScorer
from stereosal_ros.evaluation.runner.plan import Plan
from stereosal_ros.evaluation.runner.request import Request, Variant
from stereosal_ros.evaluation.runner.training_set_filter import TrainingSetFilter
from stereosal_ros.evaluation.scoring.map_providers import (
    MapFileProvider,
    MapProvider,
    PresetProvider,
    SpectralResidualProvider,
    WangAblationProvider,
)
from stereosal_ros.evaluation.scoring.object_metrics import INSTANCE_MAX_TARGETS
from stereosal_ros.evaluation.scoring.protocols import WANG, Protocol
from stereosal_ros.io.images import read_image
from stereosal_ros.recordings.base import Selection


def plan_image_jobs(request: Request, checkpoint_directory: Path) -> Plan:
    if request.selection != Selection():
        raise SettingsError("the options that select a recording's streams and time range need --gaze")
    dataset = read_dataset(request.source.resolve(), **request.metadata_overrides)
    has_gaze = any(entry.has_gaze for entry in dataset)
    if dataset.has_role("instances") and not (request.variants or has_gaze or dataset.has_role("masks")):
        raise SettingsError("instances are scored on the targets' masks, which --maps lack: give --preset")
    downsample_factor = request.protocol.downsample_factor
    presets = _create_presets(request, dataset, downsample_factor)
    providers: list[MapProvider] = [*presets]
    ablation_preset = None
    if request.tables and request.protocol.name == WANG.name and dataset.has_depth and has_gaze:
        ablation_preset = _create_preset_provider(
            request, Variant("", "wang-hou"), dataset, downsample_factor
        )
        providers.append(WangAblationProvider(ablation_preset))
    map_directories = {label: ImageDirectory(path.resolve()) for label, path in request.maps}

    name_index = NameIndex(dataset.directory / "stimuli", [entry.name for entry in dataset])
    if request.half:
        dataset = dataset.half(request.half)
    dataset = _exclude_training_images(dataset, presets)
    if not dataset.entries:
        raise DatasetError(f"no image of {dataset.directory} remains to score. {' '.join(dataset.notes)}")
    negatives = dataset.create_negatives()
    scorer = ImageScorer(request.protocol, providers, _create_presets(request, dataset, 1), negatives)
    shared_settings = {
        "protocol": request.protocol.to_json(),
        "models": repr((providers, scorer.object_presets)),
        "negatives": _hash_arrays(negatives.y, negatives.x, negatives.image_indices),
    }

    names = [entry.name for entry in dataset]
    map_paths = {label: directory.require_files(names) for label, directory in map_directories.items()}

    jobs = []
    for index, entry in enumerate(dataset):
        if request.match:
            entry = _remove_supplied_depth(entry)
        map_files = [MapFileProvider(label, paths[entry.name]) for label, paths in map_paths.items()]
        image_settings = {
            "image": repr((index, map_files, entry.files, entry.metadata)),
            "gaze": _hash_arrays(*vars(entry.gaze).values()),
        }
        input_paths = [*entry.files.values(), *(map_file.path for map_file in map_files)]
        fingerprint = compute_fingerprint({**shared_settings, **image_settings}, input_paths)
        function = partial(scorer.score_entry, entry, index, [*map_files, SpectralResidualProvider()])
        checkpoint = Checkpoint(checkpoint_directory / f"{entry.name}.json", fingerprint)
        jobs.append(Job(entry.name, function, checkpoint))
    notes = [*dataset.notes, *_describe_missing_data(dataset, request.protocol, presets)]
    input_directories = {
        dataset.directory / path.relative_to(dataset.directory).parts[0]
        for entry in dataset
        for path in entry.files.values()
    }
    return Plan(
        jobs,
        notes,
        sorted(input_directories),
        ablation_preset.config if ablation_preset else None,
        name_index,
    )


def _create_presets(request: Request, dataset: Dataset, downsample_factor: int) -> list[PresetProvider]:
    """Return each variant, followed by its depth ablation if the data set gives it depth."""
    presets = []
    for variant in request.variants:
        presets.append(preset := _create_preset_provider(request, variant, dataset, downsample_factor))
        if request.depth_ablation and dataset.has_role(*preset.depth_roles) and not preset.requires_depth:
            presets.append(preset.create_depth_ablation())
    return presets


def _create_preset_provider(
    request: Request, variant: Variant, dataset: Dataset, downsample_factor: int
) -> PresetProvider:
    metadata = dataset.entries[0].metadata
    settings = {"reference": metadata.reference, **metadata.settings, **request.merge_settings(variant)}
    if dataset.has_role("instances"):
        settings.setdefault("max_targets", INSTANCE_MAX_TARGETS)
    if settings["reference"] != metadata.reference:
        raise SettingsError(
            f"reference={settings['reference']}, but the gaze is in the {metadata.reference} view: "
            "only the key 'reference' of dataset.yaml changes that"
        )
    return PresetProvider.from_settings(variant.label, variant.preset, settings, downsample_factor)


def _remove_supplied_depth(entry: DatasetEntry) -> DatasetEntry:
    if "right" not in entry.files:
        raise DatasetError("--match needs a directory 'right'")
    return replace(
        entry, files={role: path for role, path in entry.files.items() if role not in ("depth", "disparity")}
    )


def _exclude_training_images(dataset: Dataset, presets: Sequence[PresetProvider]) -> Dataset:
    training_filter = TrainingSetFilter(
        {preset.label: preset.config for preset in presets if not preset.is_depth_ablation}
    )
    if not training_filter:
        return dataset

    def should_keep(entry: DatasetEntry) -> bool:
        try:
            view = read_image(entry.files[entry.metadata.reference])
        except StereosalError:
            return True  # Its job reports the error.
        return not training_filter.should_exclude(entry.name, view)

    with ThreadPoolExecutor(count_available_cores()) as executor:
        entries = tuple(compress(dataset, executor.map(should_keep, dataset)))
    return Dataset(dataset.directory, entries, (*dataset.notes, *training_filter.create_notes(len(dataset))))


def _describe_missing_data(
    dataset: Dataset, protocol: Protocol, presets: Sequence[PresetProvider]
) -> list[str]:
    notes, gazes = [], [entry.gaze for entry in dataset if entry.has_gaze]
    if not dataset.has_depth:
        notes.append("The data set is not stereoscopic, so every model runs without depth.")
    elif labels := [p.label for p in presets if p.depth_roles and not dataset.has_role(*p.depth_roles)]:
        notes.append(f"There are no right views, so these models run without depth: {', '.join(labels)}.")
    if not gazes:
        return notes
    if not any(map(len, gazes)):
        notes.append("NSS, the AUCs and the observers baseline need fixation points, and there are none.")
    elif not any(gaze.observer.any() for gaze in gazes):
        notes.append("The observers baseline needs two or more names in the column 'observer'.")
    if protocol.viewing_times and all(np.isnan([gaze.onset, gaze.duration]).all() for gaze in gazes):
        notes.append("Scores against viewing time need a column 'time_ms' or 'duration_ms'.")
    return notes


def _hash_arrays(*arrays: Any) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
