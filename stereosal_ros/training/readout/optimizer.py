"""The readout's loss gradient and optimizer, in NumPy: the model is too small to require a framework."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.saliency.semantic.backbones.registry import Backbone
from stereosal_ros.saliency.semantic.network import compute_gaze_density
from stereosal_ros.saliency.semantic.readout import Readout

_HIDDEN_UNIT_COUNT = 32
_DROPOUT_RATE = 0.3
_LEARNING_RATE = 0.008
_WEIGHT_DECAY = 2.0
#: The center prior must converge first, or the readout would learn the center bias.
_PRIOR_LEARNING_RATE_MULTIPLIER = 10
_ADAM_BETAS = 0.9, 0.99

Parameters = dict[str, FloatArray]


@dataclass(frozen=True)
class TrainingExample:
    """The readout's input and target for one image."""

    #: The backbone's outputs, each C×h×w, finest first.
    feature_maps: list[FloatArray]
    #: The gaze density on the finest grid. Its mean is 1, or 0 in a negative example.
    target: FloatArray
    #: 2×h×w: each cell's squared distance from the center of the stimulus, along x and along y.
    eccentricity: FloatArray


class ReadoutOptimizer:
    """AdamW on the cross-entropy between the target and `compute_gaze_density`.

    A center prior is trained jointly and then discarded, so that the readout has no center bias.

    Args:
        backbone: The source of the feature maps.
        examples: Used to estimate each channel's mean and standard deviation.
        rng: For initialization and dropout.
    """

    def __init__(self, backbone: Backbone, examples: Sequence[TrainingExample], rng: Generator) -> None:
        self._backbone, self._rng = backbone, rng
        self._channel_mean = _compute_channel_moment(examples, 1)
        variance = np.maximum(_compute_channel_moment(examples, 2) - self._channel_mean**2, 0)
        self._channel_std = np.sqrt(variance + 1e-4)
        channel_count = len(self._channel_mean)
        initial_values = {
            "projection": rng.normal(0, 0.5 / channel_count**0.5, (_HIDDEN_UNIT_COUNT, channel_count)),
            "bias": np.zeros(_HIDDEN_UNIT_COUNT),
            "kernel": rng.normal(0, 0.03, (_HIDDEN_UNIT_COUNT, 3, 3)),
            "offset": np.zeros(1),
            "prior": np.zeros(2),
        }
        self.parameters: Parameters = {
            name: value.astype(np.float32) for name, value in initial_values.items()
        }
        self._adam_moments = {
            name: np.zeros((2, *value.shape), np.float32) for name, value in initial_values.items()
        }
        self._step_count = 0

    def update_parameters(self, batch: Sequence[TrainingExample], progress: float) -> None:
        """Apply one AdamW step, with cosine learning rate decay as `progress` goes from 0 to 1."""
        keep_masks = self._rng.random((len(batch), len(self._channel_mean))) >= _DROPOUT_RATE
        dropout_masks = keep_masks.astype(np.float32) / (1 - _DROPOUT_RATE)
        batch_gradients = [
            self.compute_logits_and_gradients(example, mask)[1]
            for example, mask in zip(batch, dropout_masks, strict=True)
        ]
        self._step_count += 1
        learning_rate = _LEARNING_RATE * (1 + np.cos(np.pi * progress)) / 2
        beta1, beta2 = _ADAM_BETAS
        for name, value in self.parameters.items():
            gradient = np.mean([gradients[name] for gradients in batch_gradients], axis=0)
            first_moment, second_moment = self._adam_moments[name]
            first_moment += (1 - beta1) * (gradient - first_moment)
            second_moment += (1 - beta2) * (gradient**2 - second_moment)
            if name in ("projection", "kernel"):
                value *= 1 - learning_rate * _WEIGHT_DECAY
            gradient_rms = np.sqrt(second_moment / (1 - beta2**self._step_count)) + 1e-8
            learning_rate_multiplier = _PRIOR_LEARNING_RATE_MULTIPLIER if name == "prior" else 1
            step_size = learning_rate_multiplier * learning_rate
            value -= step_size * first_moment / (1 - beta1**self._step_count) / gradient_rms

    def create_readout(self, image_hashes: dict[str, str], credit: str = "") -> Readout:
        """Return the current parameters, without the prior, as a readout of unstandardized feature maps."""
        projection, bias = self._fold_standardization(1 / self._channel_std)
        kernel, offset = self.parameters["kernel"], self.parameters["offset"]
        return Readout(self._backbone, projection, bias, kernel, offset, image_hashes, credit)

    def compute_logits_and_gradients(
        self, example: TrainingExample, dropout_mask: FloatArray
    ) -> tuple[FloatArray, Parameters]:
        """Return the logits l, and the gradients of log(mean(eˡ) + 1) − mean(target·l) by parameter name.

        `dropout_mask` multiplies each channel.
        """
        height, width = example.target.shape
        channel_gain = dropout_mask / self._channel_std
        projection, bias = self._fold_standardization(channel_gain)
        kernel = self.parameters["kernel"].reshape(_HIDDEN_UNIT_COUNT, 9)
        feature_matrices = [features.reshape(len(features), -1) for features in example.feature_maps]
        upsamplers = [
            (
                _get_upsampling_matrix(features.shape[1], height),
                _get_upsampling_matrix(features.shape[2], width),
            )
            for features in example.feature_maps
        ]
        row_shifts, column_shifts = _get_shift_matrices(height)[:, None], _get_shift_matrices(width)[None]

        hidden = np.zeros((_HIDDEN_UNIT_COUNT, height, width), np.float32) + bias[:, None, None]
        for weights, features, (row_upsampler, column_upsampler) in zip(
            self._backbone.split_by_level(projection, axis=1), feature_matrices, upsamplers, strict=True
        ):
            projected = (weights @ features).reshape(_HIDDEN_UNIT_COUNT, -1, column_upsampler.shape[1])
            hidden += row_upsampler @ projected @ column_upsampler.T
        activations = np.maximum(hidden, 0).reshape(_HIDDEN_UNIT_COUNT, -1)
        taps = (kernel.T @ activations).reshape(3, 3, height, width)
        logits = (row_shifts @ taps @ column_shifts.swapaxes(2, 3)).sum(axis=(0, 1)) + self.parameters[
            "offset"
        ]
        logits -= np.tensordot(self.parameters["prior"], example.eccentricity, 1)

        d_logits = (compute_gaze_density(logits) - example.target) / logits.size
        d_taps = (row_shifts.swapaxes(2, 3) @ d_logits @ column_shifts).reshape(9, -1)
        d_hidden = ((kernel @ d_taps) * (activations > 0)).reshape(hidden.shape)
        d_bias = d_hidden.sum(axis=(1, 2))
        d_projection = np.hstack(
            [
                (row_upsampler.T @ d_hidden @ column_upsampler).reshape(_HIDDEN_UNIT_COUNT, -1) @ features.T
                for features, (row_upsampler, column_upsampler) in zip(
                    feature_matrices, upsamplers, strict=True
                )
            ]
        )
        return logits, {
            "projection": (d_projection - np.outer(d_bias, self._channel_mean)) * channel_gain,
            "bias": d_bias,
            "kernel": (activations @ d_taps.T).reshape(_HIDDEN_UNIT_COUNT, 3, 3),
            "offset": d_logits.sum(keepdims=True)[0],
            "prior": -np.tensordot(example.eccentricity, d_logits),
        }

    def _fold_standardization(self, channel_gain: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the projection and the bias with (x − mean)·channel_gain folded in."""
        projection = self.parameters["projection"] * channel_gain
        return projection, self.parameters["bias"] - projection @ self._channel_mean


def _compute_channel_moment(examples: Sequence[TrainingExample], order: int) -> FloatArray:
    """Return the mean of x**order for each channel of all feature maps."""
    moments = [
        np.concatenate([(features**order).mean(axis=(1, 2)) for features in example.feature_maps])
        for example in examples
    ]
    return np.mean(moments, axis=0)


def _create_interpolation_matrix(positions: FloatArray, length: int) -> FloatArray:
    """Return the matrix that interpolates `length` samples linearly at the clamped `positions`."""
    distances = np.abs(np.clip(positions, 0, length - 1)[..., None] - np.arange(length))
    return np.maximum(1 - distances, 0).astype(np.float32)


@lru_cache
def _get_upsampling_matrix(length: int, new_length: int) -> FloatArray:
    """Return the new_length×length matrix of ONNX's linear, asymmetric Resize."""
    positions = np.arange(new_length, dtype=np.float32) * length / np.float32(new_length)
    return _create_interpolation_matrix(positions, length)


@lru_cache
def _get_shift_matrices(length: int) -> FloatArray:
    """Return the 3×length×length matrices that shift by −1, 0 and 1."""
    return _create_interpolation_matrix(np.add.outer([-1, 0, 1], np.arange(length)), length)
