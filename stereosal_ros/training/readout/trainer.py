"""Trains the `semantic` preset's readout on a gaze data set."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import cv2
import numpy as np
from numpy.random import default_rng

from stereosal_ros.errors import ReadoutError
from stereosal_ros.evaluation.dataset.reader import Dataset
from stereosal_ros.saliency.semantic.backbones.onnx_builder import GraphBuilder
from stereosal_ros.saliency.semantic.backbones.registry import Backbone, standardize_input
from stereosal_ros.saliency.semantic.readout import Readout, compute_perceptual_hash
from stereosal_ros.saliency.semantic.weights import load_weights
from stereosal_ros.training.readout.augmentation import (
    TrainingImage,
    augment_stimulus,
    create_negative_example,
)
from stereosal_ros.training.readout.optimizer import ReadoutOptimizer, TrainingExample

#: Each step adds one example to a buffer of the most recent ones, and samples its batch from the buffer. So
#: the backbone runs once per step, and memory use is independent of the data set's size.
_BUFFER_SIZE, _BATCH_SIZE = 300, 8
#: One example in this many is a negative one.
_NEGATIVE_EXAMPLE_PERIOD = 4
#: In network input pixels: about a third of a degree.
_GAZE_BLUR_SIGMA = 3.0
_EXAMPLES_PER_THREAD = 8


def train_readout(
    dataset: Dataset,
    backbone: Backbone,
    *,
    step_count: int | None = None,
    seed: int = 0,
    thread_count: int = 2,
    weights_directory: str | None = None,
    credit: str = "",
    on_progress: Callable[[float], object] = lambda _fraction: None,
) -> Readout:
    """Train a readout. The result does not depend on `thread_count`.

    Args:
        dataset: Images with fixations or density maps.
        backbone: The frozen feature extractor.
        step_count: The number of optimizer steps. None: the backbone's default, and at least two per image.
        seed: Seeds initialization, sampling and augmentation.
        thread_count: The number of threads that run the backbone.
        weights_directory: The directory of the backbone's weights, or None for the Hugging Face cache.
        credit: The attribution of the data set, which is stored in the readout.
        on_progress: Called with the completed fraction, from 0 to 1.

    Raises:
        ReadoutError: `dataset` has no images.
        WeightsError: The backbone's weights are missing or corrupt.
    """
    if not len(dataset):
        raise ReadoutError(f"{dataset.directory} has no images to train on")
    generator = _ExampleGenerator(dataset, backbone, weights_directory, seed)
    step_count = step_count or max(backbone.default_step_count, 2 * len(dataset))
    buffer_size = min(_BUFFER_SIZE, step_count)
    examples = generator.iter_examples(buffer_size + step_count, thread_count, on_progress)
    buffer = deque(islice(examples, buffer_size), maxlen=buffer_size)

    rng = default_rng(seed)
    optimizer = ReadoutOptimizer(backbone, buffer, rng)
    for step, example in enumerate(examples):
        buffer.append(example)
        batch = [buffer[index] for index in rng.integers(len(buffer), size=_BATCH_SIZE)]
        optimizer.update_parameters(batch, step / step_count)
    return optimizer.create_readout(dict(sorted(generator.image_hashes.items())), credit)


class _ExampleGenerator:
    """A seeded sequence of examples that cycles through the shuffled data set."""

    def __init__(
        self, dataset: Dataset, backbone: Backbone, weights_directory: str | None, seed: int
    ) -> None:
        graph = GraphBuilder()
        feature_maps = backbone.build_graph(graph, load_weights(backbone, weights_directory))
        self._extract_features = graph.create_session(feature_maps)
        self._backbone, self._seed = backbone, seed
        self._entries = [dataset.entries[index] for index in default_rng(seed).permutation(len(dataset))]
        #: The perceptual hash of each image used so far, by name.
        self.image_hashes: dict[str, str] = {}

    def iter_examples(
        self, example_count: int, thread_count: int, on_progress: Callable[[float], object]
    ) -> Iterator[TrainingExample]:
        chunk_size = _EXAMPLES_PER_THREAD * thread_count
        with ThreadPoolExecutor(thread_count) as executor:
            for start in range(0, example_count, chunk_size):
                end = min(start + chunk_size, example_count)
                chunk = list(executor.map(self._create_example, range(start, end)))
                on_progress(end / example_count)
                yield from chunk

    def _create_example(self, index: int) -> TrainingExample:
        image = self._create_image(index)
        feature_maps = self._extract_features(standardize_input(image.planes))
        _, height, width = feature_maps[0].shape
        blurred_gaze = cv2.GaussianBlur(image.gaze, (0, 0), _GAZE_BLUR_SIGMA)
        target = cv2.resize(blurred_gaze, (width, height), interpolation=cv2.INTER_AREA)
        target /= target.mean() or 1
        left, top, right, bottom = image.crop_bounds
        positions = np.meshgrid(np.linspace(left, right, width), np.linspace(top, bottom, height))
        return TrainingExample(feature_maps, target, np.square(positions, dtype=np.float32))

    def _create_image(self, index: int) -> TrainingImage:
        rng = default_rng([self._seed, index])
        negative_count, index_in_period = divmod(index, _NEGATIVE_EXAMPLE_PERIOD)
        if index_in_period == _NEGATIVE_EXAMPLE_PERIOD - 1:
            return create_negative_example(self._backbone.get_input_shape((3, 4)), rng)
        entry = self._entries[(index - negative_count) % len(self._entries)]
        stimulus = entry.load_stimulus()
        if entry.name not in self.image_hashes:
            self.image_hashes[entry.name] = compute_perceptual_hash(stimulus.view)
        return augment_stimulus(stimulus, self._backbone.get_input_shape(stimulus.shape), rng)
