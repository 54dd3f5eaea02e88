"""Top-down inputs to attention: exclusion masks and a bias map."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.attention.bias import ANCHOR_RETENTION_TIME, BiasMap
from stereosal_ros.attention.settings import AttentionSettings
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import ImageError
from stereosal_ros.frame import FrameContext
from stereosal_ros.io.masks import read_mask


class TopDownInputs:
    """The images that a controller has set. Each covers the whole view, at any size."""

    def __init__(self) -> None:
        self._mask: NDArray[np.bool_] | None = None
        self._body_mask: tuple[str, NDArray[np.bool_]] | None = None
        self._bias: BiasMap | None = None

    def set_mask(self, mask: NDArray[Any] | None) -> None:
        self._mask = None if mask is None else _convert_to_single_channel(mask, "mask") != 0

    def set_bias(self, bias: NDArray[Any] | None, stamp: float | None = None) -> None:
        """White is 1 in a float or boolean image, 65535 in uint16 and otherwise 255."""
        if bias is None:
            self._bias = None
            return
        if stamp is not None and not math.isfinite(stamp):
            raise ImageError(f"the bias's stamp must be a finite number of seconds, not {stamp}")
        bias = _convert_to_single_channel(bias, "bias")
        white_level = 1 if bias.dtype.kind in "fb" else 65535 if bias.dtype == np.uint16 else 255
        brightness = np.clip(bias / np.float32(white_level), 0, 1, dtype=np.float32)
        # A controller repeats its map to keep it active, which must not move it to the new view.
        if not (self._bias and self._bias.is_in_view and np.array_equal(brightness, self._bias.brightness)):
            self._bias = BiasMap(brightness)
        self._bias.start_time, self._bias.overtime = math.inf if stamp is None else stamp, 0.0

    def apply_bias(
        self, saliency: FloatArray, settings: AttentionSettings, frame: FrameContext
    ) -> FloatArray:
        """Return saliency × (1 + bias_gain × brightness) until the bias expires. Only stamps age it."""
        bias, stamp = self._bias, frame.stamp
        if bias is None:
            return saliency
        if stamp is not None:
            # A controller's clock may be ahead of the camera's, which must not prolong its bias.
            bias.start_time = min(bias.start_time, stamp)
            bias.update_rotation(frame)
            bias.overtime = stamp - bias.start_time - settings.bias_timeout
        if bias.overtime > 0:
            self._bias = bias if bias.overtime < ANCHOR_RETENTION_TIME else None
            return saliency
        is_anchored = stamp is not None and settings.bias_anchor == "scene"
        brightness = bias.render_brightness(saliency.shape, frame, is_anchored)
        return saliency * (1 + np.float32(settings.bias_gain) * brightness)

    def get_masks(self, settings: AttentionSettings) -> list[NDArray[np.bool_]]:
        masks = [] if self._mask is None else [self._mask]
        if path := settings.body_mask:
            if self._body_mask is None or self._body_mask[0] != path:
                self._body_mask = path, read_mask(path)
            masks.append(self._body_mask[1])
        return masks


def _convert_to_single_channel(image: NDArray[Any], name: str) -> NDArray[Any]:
    image = np.asarray(image)
    if image.ndim not in (2, 3) or not image.size or image.dtype.kind not in "buif":
        raise ImageError(f"the {name} must be an image, not an array of {image.dtype} shaped {image.shape}")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise ImageError(f"the {name} contains NaN or infinity")
    return image if image.ndim == 2 else np.maximum.reduce([*np.moveaxis(image[..., :3], 2, 0)])
