"""What the core returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.errors import ImageError
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.objects.detection import ObjectMask
from stereosal_ros.objects.upsampling import upsample_labels
from stereosal_ros.output_maps import MapUsage, OutputMaps
from stereosal_ros.saliency.normalization import normalize_min_max
from stereosal_ros.saliency.upsampling import (
    upsample_disparity,
    upsample_map,
    upsample_to_uint8,
)
from stereosal_ros.target import Target

__all__ = ["Result", "Target"]

_UINT8_MAP_NAMES = ("near", "zero", "far", "saliency", "object_saliency")


@dataclass(frozen=True)
class DeferredOutputs:
    """The sources of the outputs that are computed when they are first read."""

    maps: OutputMaps
    #: The core reads it, to upsample the same maps of the next frame in advance.
    usage: MapUsage
    #: The mask of each listed target, by id.
    masks: dict[int, ObjectMask]
    compute_object_saliency: Callable[[], FloatArray]
    list_objects: Callable[[], list[Target]]


@dataclass(eq=False)
class Result:
    """One pair's maps and targets. It stays valid after later frames. Maps are upsampled when first read."""

    #: At most `max_targets`, with `target` first.
    targets: list[Target]
    #: 4×4, from the optical frame to the world frame; None if unknown.
    pose: Transform | None
    #: Whether the world frame is that of the supplied poses. Otherwise it is the first frame's optical frame.
    is_world_supplied: bool
    #: Whether visual odometry runs, and has no pose for this frame.
    is_odometry_lost: bool
    #: False while points and positions are withheld because of a fault.
    is_range_valid: bool
    #: The conditions of this frame, each with a `code` and a `message`.
    diagnostics: tuple[Diagnostic, ...]
    #: The fraction of the saliency channels, stereo matching included, that came from earlier frames.
    reused: float
    _deferred: DeferredOutputs = field(repr=False)
    #: The previous frame's stamp in seconds and its `pose`; None if it had none, or after a reset.
    previous_pose: tuple[float, Transform] | None = None

    @property
    def shape(self) -> Shape:
        """The input's height and width."""
        return self._deferred.maps.output.shape

    @property
    def target(self) -> Target | None:
        """The object to look at; None if no object stands out and passes the filters."""
        return self.targets[0] if self.targets else None

    @property
    def zero_disparity(self) -> float | None:
        """The zero plane in pixels; None without depth."""
        return self._deferred.maps.band.disparity if self._deferred.maps.band else None

    @property
    def zero_halfwidth(self) -> float | None:
        """Half the zero band's width in pixels; None without depth."""
        return self._deferred.maps.band.halfwidth if self._deferred.maps.band else None

    @cached_property
    def objects(self) -> list[Target]:
        """Every remembered object that passes the filters, in view or not. `targets` come first."""
        return self._deferred.list_objects()

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """H×W: each listed target's `id` on its mask, and 0 elsewhere."""
        return upsample_labels(self._deferred.masks, self.shape)

    @cached_property
    def object_saliency(self) -> FloatArray:
        """H×W in [0, 1]: high over the whole of each salient object."""
        return upsample_map(self._deferred.compute_object_saliency(), self.shape)

    @cached_property
    def groups(self) -> dict[str, FloatArray]:
        """The conspicuity maps by name, at the model's own size."""
        return {name: group.copy() for name, group in self._deferred.maps.output.groups.items()}

    @cached_property
    def saliency(self) -> FloatArray:
        """H×W in [0, 1]: the predicted fixation map."""
        self._deferred.usage.has_read_saliency = True
        return self._deferred.maps.saliency

    @cached_property
    def disparity(self) -> FloatArray | None:
        """H×W in pixels, NaN where unknown; None without depth."""
        disparity_map = self._deferred.maps.disparity_map
        return None if disparity_map is None else upsample_disparity(disparity_map, self.shape)

    @property
    def near(self) -> FloatArray | None:
        """H×W in [0, 1]: what lies in front of the zero band; None without depth."""
        return self._read_band(0)

    @property
    def zero(self) -> FloatArray | None:
        """H×W in [0, 1]: what lies inside the zero band; None without depth."""
        return self._read_band(1)

    @property
    def far(self) -> FloatArray | None:
        """H×W in [0, 1]: what lies behind the zero band; None without depth."""
        return self._read_band(2)

    def get_uint8_map(self, name: str, out: NDArray[np.uint8] | None = None) -> NDArray[np.uint8] | None:
        """Return a map as H×W levels from 0 to 255, which is faster than converting the float map.

        Args:
            name: saliency, object_saliency, near, zero or far. The last three are None without depth.
            out: A contiguous H×W uint8 array to write into.

        Raises:
            SettingsError: `name` is unknown.
            ImageError: `out` has another shape, type or layout.
        """
        if name not in _UINT8_MAP_NAMES:
            raise create_unknown_name_error("map", name, _UINT8_MAP_NAMES)
        out = np.empty(self.shape, np.uint8) if out is None else out
        if (
            out.shape != self.shape
            or out.dtype != np.uint8
            or not (out.flags.c_contiguous and out.flags.writeable)
        ):
            raise ImageError(f"out must be a writable, contiguous uint8 array of shape {self.shape}")
        if name == "saliency":
            return upsample_to_uint8(normalize_min_max(self._deferred.maps.output.saliency), out)
        if name == "object_saliency":
            return upsample_to_uint8(self._deferred.compute_object_saliency(), out)
        bands = self._deferred.maps.coarse_bands
        return upsample_to_uint8(bands[_UINT8_MAP_NAMES.index(name)], out) if bands else None

    def _read_band(self, index: int) -> FloatArray | None:
        self._deferred.usage.has_read_bands = True
        return self._deferred.maps.bands[index]
