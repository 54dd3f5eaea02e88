"""Writes one file for each map of each frame."""

import math
from collections.abc import Sequence
from functools import partial
from io import BytesIO

import numpy as np
from numpy.lib import format as npy_format

from stereosal_ros.common.file_names import MAP_DIRECTORY
from stereosal_ros.io.images import encode_image
from stereosal_ros.io.output_directory import OutputDirectory
from stereosal_ros.kernels.threads import run_parallel
from stereosal_ros.offline.writers.base import Writer
from stereosal_ros.pipeline.pipeline import PipelineOutput

#: Attributes of `Result`.
MAP_NAMES = ("saliency", "object_saliency", "near", "zero", "far", "disparity", "labels")


def get_map_suffix(name: str, map_encoding: str) -> str:
    """Return ".npy" for a map that is stored exactly, and ".png" for one that is quantized to 8 bits."""
    return ".npy" if name in ("disparity", "labels") or map_encoding == "32FC1" else ".png"


def encode_map(output: PipelineOutput, name: str) -> tuple[str, bytes] | None:
    """Return the suffix and the content of a map's file; None if `output` has no such map."""
    suffix = get_map_suffix(name, output.settings.map_encoding)
    if suffix == ".png":
        levels = output.result.get_uint8_map(name)
        return None if levels is None else (suffix, encode_image(levels, suffix))
    if (values := getattr(output.result, name)) is None:
        return None
    # np.save copies the values several times, and its error for a full disk has no errno.
    values = np.ascontiguousarray(values)
    npy_format.write_array_header_1_0(header := BytesIO(), npy_format.header_data_from_array_1_0(values))
    return suffix, b"".join([header.getvalue(), values.data])


class MapWriter(Writer):
    def __init__(self, directory: OutputDirectory, map_names: Sequence[str]) -> None:
        self._directory, self._map_names = directory, map_names
        self._row_index = 0
        (directory.path / MAP_DIRECTORY).mkdir(exist_ok=True)

    def write(self, output: PipelineOutput) -> None:
        self.reserved_bytes = 0
        tasks = [partial(encode_map, output, name) for name in self._map_names]
        for name, encoded in zip(self._map_names, run_parallel(tasks, output.config.threads), strict=True):
            if encoded:
                suffix, content = encoded
                # The stamp alone is not unique in a recording that loops.
                file_name = f"{MAP_DIRECTORY}/{name}/{self._row_index:06}_{output.stamp_ns}{suffix}"
                self._directory.write_file(file_name, content)
                self.reserved_bytes += len(content) if suffix == ".npy" else math.prod(output.result.shape)
        self._row_index += 1

    def close(self) -> None:
        """No file stays open between frames."""
