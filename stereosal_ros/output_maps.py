"""A frame's saliency and depth bands at the input's size."""

from dataclasses import dataclass
from functools import cached_property

from stereosal_ros.attention.zero_plane import ZeroBand
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.saliency.base import SaliencyOutput
from stereosal_ros.saliency.upsampling import compute_bands, upsample_bands, upsample_saliency
from stereosal_ros.stereo.disparity_map import DisparityMap


@dataclass
class MapUsage:
    """Which float maps of a result its caller has read."""

    has_read_saliency: bool = False
    has_read_bands: bool = False


@dataclass(eq=False)
class OutputMaps:
    """Each map is upsampled once, on first access."""

    output: SaliencyOutput
    disparity_map: DisparityMap | None
    band: ZeroBand | None
    threads: int

    def prefetch_maps(self, usage: MapUsage) -> None:
        """Upsample the maps that `usage` names."""
        if usage.has_read_saliency:
            _ = self.saliency
        if usage.has_read_bands:
            _ = self.bands

    @cached_property
    def saliency(self) -> FloatArray:
        return upsample_saliency(self.output)

    @cached_property
    def coarse_bands(self) -> tuple[FloatArray, ...]:
        """Near, zero and far at the model's size; empty without depth."""
        if self.band is None or self.disparity_map is None:
            return ()
        return compute_bands(self.output, self.disparity_map, *self.band)

    @cached_property
    def bands(self) -> tuple[FloatArray | None, ...]:
        coarse = self.coarse_bands
        return upsample_bands(coarse, self.output.shape, self.threads) if coarse else (None, None, None)
