"""`~/objects`: the remembered objects as vision_msgs/Detection3DArray."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.geometry.transforms import Transform, get_quaternion, invert_transform
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.topics.factory import MessageFactory
from stereosal_ros.result import Result
from stereosal_ros.target import Target, Vector

#: Objects are not classified, but a hypothesis needs a class to carry the score and the covariance.
CLASS_ID = "salient_object"
#: The variance of an angle that is uniformly distributed: an object's own orientation is not estimated.
_UNKNOWN_ANGLE_VARIANCE = math.pi**2 / 3


class ObjectBox(NamedTuple):
    """An object's bounding box in the frame of a message. Its axes are the optical axes."""

    target: Target
    center: Vector
    quaternion: tuple[float, ...]
    size: Vector
    #: Of the center, 3×3.
    covariance: NDArray[np.float64]
    #: None unless the object moves.
    velocity: Vector | None


def get_object_frame(output: PipelineOutput) -> tuple[str, Transform]:
    """Return the objects' frame, which is the supplied world or the optical frame, and the camera's pose."""
    result = output.result
    if output.world_frame and result.is_world_supplied and result.pose is not None:
        return output.world_frame, result.pose
    return output.frame_id, np.eye(4)


def list_object_boxes(result: Result, camera_pose: Transform) -> list[ObjectBox]:
    """Return the box of each object that has a range, in the frame in which the camera has `camera_pose`."""
    camera_rotation, quaternion = camera_pose[:3, :3], get_quaternion(camera_pose)
    from_world = None if result.pose is None else camera_pose @ invert_transform(result.pose)
    boxes = []
    for item in result.objects:
        size, velocity = np.zeros(3) if item.size is None else item.size, None
        if from_world is not None and item.position is not None and item.position_covariance is not None:
            center, rotation = from_world[:3] @ (*item.position, 1), from_world[:3, :3]
            covariance = rotation @ item.position_covariance @ rotation.T
            if item.is_moving and item.velocity is not None:
                velocity = rotation @ item.velocity
        elif item.center is not None:
            center, ray = camera_pose[:3] @ (*item.center, 1), camera_rotation @ item.center / item.center[2]
            covariance = item.range_sigma**2 * np.outer(ray, ray)
        else:
            continue
        # The far side is hidden, so the center also has the variance of a uniform distribution in the box.
        covariance += camera_rotation * (size**2 / 12) @ camera_rotation.T
        boxes.append(ObjectBox(item, center, quaternion, size, (covariance + covariance.T) / 2, velocity))
    return boxes


def build_objects(output: PipelineOutput, factory: MessageFactory, header: Any) -> Any:
    """Return None while a supplied pose is missing, so that the topic's frame never alternates."""
    frame_id, camera_pose = get_object_frame(output)
    if output.has_pose_source and frame_id != output.world_frame:
        return None
    header = factory.create_header(output.stamp_ns, frame_id)
    detections = [
        _create_detection(factory, header, box) for box in list_object_boxes(output.result, camera_pose)
    ]
    return factory.create("vision_msgs/Detection3DArray", header=header, detections=detections)


def _create_detection(factory: MessageFactory, header: Any, box: ObjectBox) -> Any:
    pose = factory.create_pose(box.center, box.quaternion)
    covariance = _UNKNOWN_ANGLE_VARIANCE * np.eye(6)
    covariance[:3, :3] = box.covariance
    hypothesis = factory.create(
        "vision_msgs/ObjectHypothesisWithPose",
        hypothesis=factory.create(
            "vision_msgs/ObjectHypothesis", class_id=CLASS_ID, score=float(box.target.score)
        ),
        pose=factory.create("geometry_msgs/PoseWithCovariance", pose=pose, covariance=covariance.ravel()),
    )
    size = factory.create_xyz("geometry_msgs/Vector3", box.size)
    return factory.create(
        "vision_msgs/Detection3D",
        header=header,
        results=[hypothesis],
        bbox=factory.create("vision_msgs/BoundingBox3D", center=pose, size=size),
        id=str(box.target.id),
    )
