"""The topics of the current targets, in the optical frame."""

from functools import cache
from typing import Any

import numpy as np

from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.target_fields import TARGET_CLOUD_DTYPE, targets_to_array
from stereosal_ros.pipeline.topics.factory import MessageFactory

#: The datatype constants of sensor_msgs/PointField.
_POINT_FIELD_DATATYPES = {"uint32": 6, "float32": 7}


def build_salient_point(output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    if output.target is None or output.target.point is None:
        return None
    return _create_point_stamped(factory, header, output.target.point)


def build_salient_pixel(output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    if (target := output.target) is None:
        return None
    return _create_point_stamped(factory, header, (target.u, target.v, target.disparity))


def build_gaze_direction(output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    if output.target is None or output.target.direction is None:
        return None
    vector = factory.create_xyz("geometry_msgs/Vector3", output.target.direction)
    return factory.create("geometry_msgs/Vector3Stamped", header=header, vector=vector)


def build_targets(output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    points = targets_to_array(output.targets)
    return factory.create(
        "sensor_msgs/PointCloud2",
        header=header,
        height=1,
        width=len(points),
        fields=_create_point_fields(factory),
        is_bigendian=False,
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=factory.create_byte_array(points),
        is_dense=bool(np.isfinite(points["z"]).all()),
    )


@cache
def _create_point_fields(factory: MessageFactory) -> list[Any]:
    return [
        factory.create(
            "sensor_msgs/PointField",
            name=name,
            offset=offset,
            datatype=_POINT_FIELD_DATATYPES[dtype.name],
            count=1,
        )
        for name, (dtype, offset, *_) in (TARGET_CLOUD_DTYPE.fields or {}).items()
    ]


def _create_point_stamped(factory: MessageFactory, header: Any, values: Any) -> Any:
    return factory.create(
        "geometry_msgs/PointStamped", header=header, point=factory.create_xyz("geometry_msgs/Point", values)
    )
