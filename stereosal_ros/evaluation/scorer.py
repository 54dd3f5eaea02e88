"""Scores saliency maps from Python, with the data set in memory."""

from collections.abc import Iterable

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.evaluation.dataset.reader import Dataset
from stereosal_ros.evaluation.scoring.ground_truth import GroundTruth, select_best_blur_scores
from stereosal_ros.evaluation.scoring.metrics import FIXATION_METRICS
from stereosal_ros.evaluation.scoring.protocols import UEJIMA, Protocol


class Scorer:
    """`scorer.score(model(scene) for scene in scorer.scenes)` gives the means that `evaluate` prints.

    Args:
        dataset: The result of `read_dataset`. Its images with gaze are decoded at once.
        protocol: The evaluation protocol.

    Attributes:
        scenes: One `Stimulus` per image, downsampled to the protocol's size.

    Raises:
        StereosalError: The data set has no gaze, or a file cannot be read.
    """

    def __init__(self, dataset: Dataset, protocol: Protocol = UEJIMA) -> None:
        dataset = dataset.require_gaze()
        negatives = dataset.create_negatives()
        self.scenes = [entry.load_stimulus().downsample(protocol.downsample_factor) for entry in dataset]
        self.ground_truths = [
            GroundTruth(stimulus, protocol, negatives.get_pixel_indices(index, stimulus.shape))
            for index, stimulus in enumerate(self.scenes)
        ]

    def score(self, maps: Iterable[FloatArray]) -> dict[str, float]:
        """Score one saliency map per scene.

        Args:
            maps: Nonnegative H×W float32 arrays of any size, in the order of `scenes`.

        Returns:
            The mean of nss, cc, sim, kld, auc and sauc, each at its best blur; NaN if undefined.

        Raises:
            ValueError: The number of maps differs from the number of scenes.
        """
        sweeps = [
            ground_truth.score_map(saliency)
            for ground_truth, saliency in zip(self.ground_truths, maps, strict=True)
        ]
        means = np.mean(select_best_blur_scores(sweeps), axis=0)
        return dict(zip(FIXATION_METRICS.names, means.tolist(), strict=True))
