"""The image topics: maps, labels, disparity and the overlay."""

from typing import Any

import cv2
import numpy as np

from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.topics.factory import MessageFactory
from stereosal_ros.visualization.overlay import draw_result


def build_map(name: str, output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    """`name` is the attribute of `Result`."""
    if output.settings.map_encoding == "mono8":
        image, pixels = factory.allocate_image(header, output.result.shape, np.uint8)
        return None if output.result.get_uint8_map(name, pixels) is None else image
    values = getattr(output.result, name)
    return None if values is None else factory.create_image(header, values)


def build_labels(output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    return factory.create_image(header, output.result.labels)


def build_disparity(output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    """As DisparityImage specifies: minus the principal point offset; below min_disparity if unknown."""
    if (disparity := output.result.disparity) is None:
        return None
    calibration, config, (height, width) = output.calibration, output.config, disparity.shape
    offset = calibration.disparity_at_infinity if calibration else 0.0
    # The range comes from the settings, so that a viewer's colors are stable, unless a value exceeds it.
    min_disparity = np.fmin.reduce(disparity, None, initial=config.min_disparity or min(0, offset)) - offset
    max_disparity = np.fmax.reduce(disparity, None, initial=config.max_disparity or width / 5) - offset
    image, adjusted = factory.allocate_image(header, disparity.shape, np.float32)
    np.subtract(disparity, np.float32(offset), out=adjusted)
    cv2.patchNaNs(adjusted, float(min_disparity) - 1)
    return factory.create(
        "stereo_msgs/DisparityImage",
        header=header,
        image=image,
        f=float(calibration.fx) if calibration else 0.0,
        t=float(calibration.baseline or 0) if calibration else 0.0,
        valid_window=factory.create_roi(width, height),
        min_disparity=float(min_disparity),
        max_disparity=float(max_disparity),
        delta_d=1 / 16,
    )


def build_overlay(output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    image, pixels = factory.allocate_image(header, (*output.result.shape, 3), np.uint8)
    draw_result(output.image, output.result, pixels)
    return image
