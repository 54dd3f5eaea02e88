"""`~/objects`, `~/markers` and `~/odometry`, on results whose geometry is known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.rigs import PipelineHarness, load_motorcycle

from stereosal_ros import Target
from stereosal_ros.geometry.transforms import convert_message_to_transform
from stereosal_ros.offline.writers.bag import MESSAGE_FACTORY
from stereosal_ros.pipeline.topics import TOPICS
from stereosal_ros.recordings.bags.reader import get_typestore

#: At (1, 2, 0.5) in a z-up world, looking along x.
POSE = np.array([[0, 0, 1, 1], [-1, 0, 0, 2], [0, -1, 0, 0.5], [0, 0, 0, 1]], float)
SIZE = np.array([0.2, 0.4, 0.1])
WALKER = Target(
    *(300.0, 200.0, 20.0, 0.8, 7, np.array([0.0, 0, 1]), np.array([0, 0, 1.95])),
    range_sigma=0.1,
    size=SIZE,
    center=np.array([0.0, 0, 2]),
    position=np.array([3, 2, 0.5]),
    velocity=np.array([0, 1.5, 0]),
    position_covariance=np.diag([0.01, 0, 0]),
    is_moving=True,
)
#: Behind the camera.
REMEMBERED = replace(
    WALKER, id=9, point=None, position=np.array([0, 2, 0.5]), is_moving=False, is_visible=False
)
UNRANGED = Target(10.0, 10.0, np.nan, 0.3, 11, np.array([0.6, 0, 0.8]), None)
DELETEALL = 3


@pytest.fixture(scope="module")
def base_output():
    return PipelineHarness().process_images(*load_motorcycle()[:2])


@pytest.fixture
def build_message(base_output):
    def build_round_trip(name, objects=(WALKER, UNRANGED, REMEMBERED), world_frame="", **fields):
        fields = {"pose": POSE, "is_world_supplied": bool(world_frame), **fields}
        result = replace(base_output.result, targets=[item for item in objects if item.is_visible], **fields)
        result.objects = list(objects)
        output = replace(base_output, result=result, world_frame=world_frame, stamp_ns=2_000_000_000)
        if (message := TOPICS[name].build_message(output, MESSAGE_FACTORY)) is None:
            return None
        store, type_name = get_typestore(), TOPICS[name].type
        return store.deserialize_cdr(store.serialize_cdr(message, type_name), type_name)

    return build_round_trip


def get_xyz(vector):
    return pytest.approx((vector.x, vector.y, vector.z), abs=1e-6)


def test_objects_with_supplied_pose_are_in_world_frame(build_message):
    message = build_message("objects", world_frame="odom")
    walker, remembered = message.detections
    assert (message.header.frame_id, walker.header, walker.id, remembered.id) == (
        "odom",
        message.header,
        "7",
        "9",
    )
    assert get_xyz(remembered.bbox.center.position) == (0, 2, 0.5)
    box_pose = convert_message_to_transform(walker.bbox.center.position, walker.bbox.center.orientation)
    np.testing.assert_allclose(box_pose[:3], np.column_stack([POSE[:3, :3], WALKER.position]), atol=1e-6)
    assert get_xyz(walker.bbox.size) == tuple(SIZE)
    (hypothesis,) = walker.results
    assert (hypothesis.hypothesis.score, hypothesis.pose.pose) == (0.8, walker.bbox.center)
    variances = np.diag(hypothesis.pose.covariance.reshape(6, 6))
    np.testing.assert_allclose(variances[:3], SIZE[[2, 0, 1]] ** 2 / 12 + (0.01, 0, 0))


@pytest.mark.parametrize("pose", [POSE, None], ids=["visual odometry", "no pose"])
def test_objects_without_supplied_pose_are_in_optical_frame(build_message, pose):
    message = build_message("objects", [WALKER], pose=pose)
    (walker,) = message.detections
    assert message.header.frame_id == "left_optical"
    assert get_xyz(walker.bbox.center.position) == (0, 0, 2)
    variances = np.diag(walker.results[0].pose.covariance.reshape(6, 6))
    np.testing.assert_allclose(variances[:3], SIZE**2 / 12 + (0, 0, 0.01))


def test_missing_supplied_pose_withholds_objects_and_keeps_markers_in_optical_frame(build_message):
    assert build_message("objects", [WALKER], "odom", pose=None) is None
    markers = build_message("markers", [WALKER], "odom", pose=None).markers
    assert {marker.header.frame_id for marker in markers} == {"left_optical"}


@pytest.mark.parametrize(
    ("world_frame", "origin", "gaze_tip", "velocity_tip"),
    [("odom", (1, 2, 0.5), (2.95, 2, 0.5), (3, 3.5, 0.5)), ("", (0, 0, 0), (0, 0, 1.95), (-1.5, 0, 2))],
)
def test_markers_show_boxes_ids_velocity_and_gaze(build_message, world_frame, origin, gaze_tip, velocity_tip):
    deletion, *markers = build_message("markers", world_frame=world_frame).markers
    assert deletion.action == DELETEALL
    assert {marker.header.frame_id for marker in markers} == {world_frame or "left_optical"}
    by_key = {(marker.ns, marker.id): marker for marker in markers}
    assert by_key.keys() == {
        ("gaze", 0),
        ("velocities", 7),
        ("boxes", 7),
        ("ids", 7),
        ("boxes", 9),
        ("ids", 9),
    }
    assert list(map(get_xyz, by_key["gaze", 0].points)) == [origin, gaze_tip]
    assert get_xyz(by_key["velocities", 7].points[1]) == velocity_tip
    assert (get_xyz(by_key["boxes", 7].scale), by_key["ids", 9].text) == (tuple(SIZE), "#9")
    assert by_key["boxes", 9].color.a < by_key["boxes", 7].color.a


def test_markers_without_objects_only_delete_earlier_ones(build_message):
    assert [marker.action for marker in build_message("markers", []).markers] == [DELETEALL]
    assert build_message("objects", []).detections == []


def test_gaze_marker_without_range_has_unit_length(build_message):
    _, gaze = build_message("markers", [UNRANGED]).markers
    assert get_xyz(gaze.points[1]) == (0.6, 0, 0.8)


@pytest.mark.parametrize("angle", [0, 1, np.pi - 1e-3, np.pi])
def test_odometry_has_pose_of_result(build_message, angle):
    pose = POSE.copy()
    pose[:3, :3] = Rotation.from_rotvec(angle * np.array([0.6, 0, -0.8])).as_matrix()
    message = build_message("odometry", pose=pose, previous_pose=None)
    assert (message.header.frame_id, message.child_frame_id) == ("left_optical_odom", "left_optical")
    actual = convert_message_to_transform(message.pose.pose.position, message.pose.pose.orientation)
    np.testing.assert_allclose(actual, pose, atol=1e-6)
    assert message.twist.covariance[0] >= 1e6


def test_odometry_twist_is_in_optical_frame(build_message):
    previous_pose = POSE.copy()
    previous_pose[:3, :3] = Rotation.from_euler("z", -0.1).as_matrix() @ POSE[:3, :3]
    previous_pose[0, 3] -= 0.2
    twist = build_message("odometry", previous_pose=(1.5, previous_pose)).twist.twist
    assert (get_xyz(twist.linear), get_xyz(twist.angular)) == ((0, 0, 0.4), (0, -0.2, 0))


def test_odometry_is_not_published_when_lost_or_supplied(build_message):
    assert build_message("odometry", pose=None) is None
    assert build_message("odometry", world_frame="odom") is None


def test_markers_of_large_memory_keep_visible_and_nearest_objects(build_message):
    remembered = [
        replace(REMEMBERED, id=index, position=np.array([1, index, 0.5])) for index in range(300, 99, -1)
    ]
    distant_walker = replace(WALKER, position=np.array([900.0, 2, 0.5]))
    ids = {marker.id for marker in build_message("markers", [distant_walker, *remembered]).markers}
    assert {WALKER.id, 100} <= ids
    assert 300 not in ids
