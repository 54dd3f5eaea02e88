"""Runs every model on one image of a data set, and scores it against each kind of ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stereosal_ros.evaluation.dataset.entry import DatasetEntry
from stereosal_ros.evaluation.dataset.shuffle import ShuffledAucNegatives
from stereosal_ros.evaluation.dataset.stimulus import Stimulus
from stereosal_ros.evaluation.scoring.ground_truth import GroundTruth, get_center_weights
from stereosal_ros.evaluation.scoring.image_scores import ImageScores, score_fixations
from stereosal_ros.evaluation.scoring.map_providers import (
    CENTER,
    MapProvider,
    PresetProvider,
    iter_provider_maps,
)
from stereosal_ros.evaluation.scoring.object_scores import ObjectPrediction, score_instances, score_mask
from stereosal_ros.evaluation.scoring.protocols import Protocol
from stereosal_ros.evaluation.scoring.thumbnails import create_label_thumbnail


@dataclass(frozen=True)
class ImageScorer:
    """What all images of a run have in common."""

    protocol: Protocol
    #: The presets and Wang's ablations, configured for the protocol's image size.
    fixation_providers: Sequence[MapProvider]
    #: The presets, configured for the full image size.
    object_presets: Sequence[PresetProvider]
    negatives: ShuffledAucNegatives

    def score_entry(
        self, entry: DatasetEntry, image_index: int, map_providers: Sequence[MapProvider]
    ) -> dict[str, Any]:
        """Return the result of the image's job. `map_providers` are the models that have only a map."""
        stimulus = entry.load_stimulus()
        scores: ImageScores = {"image": entry.name}
        if entry.has_gaze:
            small_stimulus = stimulus.downsample(self.protocol.downsample_factor)
            negatives = self.negatives.get_pixel_indices(image_index, small_stimulus.shape)
            maps = iter_provider_maps([*self.fixation_providers, *map_providers], small_stimulus)
            ground_truth = GroundTruth(small_stimulus, self.protocol, negatives)
            scores = score_fixations(entry.name, small_stimulus, ground_truth, maps)
        if stimulus.mask is not None or stimulus.instances is not None:
            self._add_object_scores(scores, stimulus, map_providers)
        return {"rows": [scores]}

    def _add_object_scores(
        self, scores: ImageScores, stimulus: Stimulus, map_providers: Sequence[MapProvider]
    ) -> None:
        results = {preset.label: preset.process_stimulus(stimulus) for preset in self.object_presets}
        if (mask := stimulus.mask) is not None:
            predictions = {label: ObjectPrediction.from_result(result) for label, result in results.items()}
            center_map = CENTER, get_center_weights(stimulus.shape, stimulus.shape)
            for label, saliency in (*iter_provider_maps(map_providers, stimulus), center_map):
                predictions[label] = ObjectPrediction.from_map(saliency, stimulus)
            scores["masks"] = {label: score_mask(each, mask) for label, each in predictions.items()}
            scores["mask_thumbnail"] = create_label_thumbnail(stimulus.view, mask)
        if (instances := stimulus.instances) is not None:
            scores["instances"] = {
                label: score_instances(result, stimulus, instances) for label, result in results.items()
            }
            scores["instance_thumbnail"] = create_label_thumbnail(stimulus.view, instances)
