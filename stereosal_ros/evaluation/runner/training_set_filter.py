"""Excludes the training images of a learned model from the scores of all models, so that they compare."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from stereosal_ros.config import Config
from stereosal_ros.evaluation.dataset.notes import abbreviate_names


class TrainingSetFilter:
    """Falsy if none of `configs`, which are keyed by model label, is a learned model."""

    def __init__(self, configs: Mapping[str, Config]) -> None:
        self._readouts = {}
        self._excluded_names: list[str] = []
        for label, config in configs.items():
            if config.family == "semantic":
                from stereosal_ros.saliency.semantic.readout import Readout

                self._readouts[label] = Readout.load(config.semantic_readout)

    def __bool__(self) -> bool:
        return bool(self._readouts)

    def should_exclude(self, name: str, image: NDArray[Any]) -> bool:
        """Recognize a training image by its perceptual hash, and record `name` for `create_notes`."""
        is_training_image = any(readout.is_training_image(image) for readout in self._readouts.values())
        if is_training_image:
            self._excluded_names.append(name)
        return is_training_image

    def create_notes(self, image_count: int) -> list[str]:
        if not self._excluded_names:
            return []
        return [
            f"{len(self._excluded_names)} of {image_count} images were used in training "
            f"{' or '.join(self._readouts)}, and are excluded for every model: "
            f"{abbreviate_names(sorted(self._excluded_names))}."
        ]
