"""The scores of every model on one image, in the JSON form of a checkpoint."""

from collections.abc import Iterable
from typing import TypedDict

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.evaluation.dataset.stimulus import Stimulus
from stereosal_ros.evaluation.scoring.ground_truth import BlurSweep, GroundTruth
from stereosal_ros.evaluation.scoring.map_providers import CENTER, OBSERVERS
from stereosal_ros.evaluation.scoring.object_scores import InstanceScores, MaskScores
from stereosal_ros.evaluation.scoring.thumbnails import create_map_thumbnail, create_view_thumbnail


class ModelScores(TypedDict):
    #: Blurs × fixation metrics.
    sweep: list[list[float]]
    #: CC after each second of viewing.
    over_time: list[float]
    #: The thumbnail of the map.
    picture: str


class ImageScores(TypedDict, total=False):
    """It has `image`, and the keys for each kind of ground truth that the image has."""

    #: The image's name.
    image: str
    #: The thumbnails of the reference view and of the fixation density.
    view: str
    density: str
    #: The fixation scores. These and the object scores are keyed by the model's label.
    models: dict[str, ModelScores]
    masks: dict[str, MaskScores]
    mask_thumbnail: str
    instances: dict[str, InstanceScores]
    instance_thumbnail: str


def score_fixations(
    name: str, stimulus: Stimulus, ground_truth: GroundTruth, maps: Iterable[tuple[str, FloatArray]]
) -> ImageScores:
    """Score the labeled `maps`, the center baseline and the split-half baseline."""

    def create_model_scores(sweep: BlurSweep, saliency: FloatArray | None) -> ModelScores:
        return {
            "sweep": sweep.round(7).tolist(),
            "over_time": [] if saliency is None else ground_truth.score_viewing_times(saliency),
            "picture": "" if saliency is None else create_map_thumbnail(saliency),
        }

    models = {
        label: create_model_scores(ground_truth.score_map(saliency), saliency) for label, saliency in maps
    }
    models[CENTER] = create_model_scores(ground_truth.score_center_baseline(), ground_truth.center_weights)
    models[OBSERVERS] = create_model_scores(ground_truth.score_split_half(), None)
    view, density = create_view_thumbnail(stimulus.view), create_map_thumbnail(ground_truth.coarse_density)
    return {"image": name, "view": view, "density": density, "models": models}
