"""Copies, statistics and normalization of the padded planes from `separable.allocate_planes`."""

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, maximum, reduce_max, reduce_sum, splat, store


@kernel
def copy_plane(
    sources: FloatArray, source: int, outputs: FloatArray, output: int, height: int, width: int, gain: float
) -> None:
    """outputs[output] = gain · sources[source]. Either array may be unpadded, and `width` ≥ `LANES`."""
    for y in range(height):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            store(outputs, (output, y, x), load(sources, (source, y, x)) * gain)


@kernel
def measure_plane(planes: FloatArray, plane: int, height: int, width: int) -> tuple[float, float]:
    """Return the mean and the maximum of a rectified plane, whose rows are padded with zeros."""
    sums = peaks = splat(0)
    for y in range(height):
        row_sums = splat(0)
        for x in range(0, width, LANES):
            values = load(planes, (plane, y, x))
            row_sums, peaks = row_sums + maximum(values, 0), maximum(peaks, values)
        sums += row_sums
    return reduce_sum(sums) / (height * width), reduce_max(peaks)


@kernel
def compute_sparsity_weight(mean: float, peak: float) -> float:
    """Return (1 − mean/peak)⁴. Unlike the published N, it is continuous in the map's values."""
    contrast = 1 - mean / peak if peak > 0 else 0.0
    return contrast * contrast * contrast * contrast


@kernel
def compute_conspicuity_gain(
    planes: FloatArray, plane: int, height: int, width: int, semisaturation: float
) -> float:
    """Return the gain that scales a single peak to 1, and multiple peaks to less.

    A peak equal to `semisaturation` is halved.
    """
    mean, peak = measure_plane(planes, plane, height, width)
    return compute_sparsity_weight(mean, peak) / (peak + semisaturation)
