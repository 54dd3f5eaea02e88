"""Replay from Python: its results, and its handling of the output directory."""

import json
import re
import shutil
import tracemalloc

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from support import recordings
from support.recordings import create_stereo_messages, read_results, render_views, write_mcap

from stereosal_ros import StereoSaliency
from stereosal_ros.errors import OutputError, SettingsError
from stereosal_ros.io.images import read_image, to_uint8, write_image
from stereosal_ros.io.manifest import MANIFEST_FILE
from stereosal_ros.offline import async_io
from stereosal_ros.offline.replay import Extras, Selection, replay
from stereosal_ros.pipeline.topics import TOPICS

FRAME_COUNT = 8


@pytest.fixture
def bag(tmp_path):
    return write_mcap(tmp_path / "walk.mcap", create_stereo_messages(FRAME_COUNT))


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="module")
def expected():
    core = StereoSaliency(calibration=recordings.CALIBRATION)
    return [
        core.process(*render_views(index), stamp / 1e9)
        for index, stamp in enumerate(recordings.create_stamps(FRAME_COUNT))
    ]


def run_replay(source, directory, *arguments, **options):
    (job_result,) = replay(source, directory, *arguments, **options)
    assert job_result.error is None
    return read_results(directory)


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("slow_read_duration", [-1, 1e9], ids=["prefetched", "sequential"])
def test_csv_rows_equal_core_targets(
    threads, slow_read_duration, bag, output_directory, expected, monkeypatch
):
    monkeypatch.setattr(async_io, "SLOW_READ_DURATION", slow_read_duration)
    run_json, rows = run_replay(bag, output_directory, {"threads": threads})
    assert ",".join(list(rows[0])[:9]) == "stamp_ns,u,v,disparity,x,y,z,score,id"
    assert [int(row["stamp_ns"]) for row in rows] == recordings.create_stamps(FRAME_COUNT)
    for index, (row, result) in enumerate(zip(rows, expected, strict=True)):
        target = result.target
        assert [float(row[key]) for key in ("u", "v", "disparity", "score", "id")] == [
            getattr(target, key) for key in ("u", "v", "disparity", "score", "id")
        ]
        assert np.hypot(*np.subtract((target.u, target.v), recordings.get_ball_center(index))) < 16
    assert [float(rows[-1][key]) for key in "xyz"] == list(expected[-1].target.point)
    assert float(rows[-1]["z"]) == pytest.approx(
        recordings.CALIBRATION.compute_range(recordings.BALL_DISPARITY), rel=0.05
    )
    assert (run_json["format_version"], run_json["complete"], run_json["counts"]["processed"]) == (
        1,
        True,
        FRAME_COUNT,
    )
    assert (run_json["settings"]["preset"], run_json["calibration"]["baseline"]) == ("live", 0.1)


def test_replay_without_calibration_gives_pixel_targets(tmp_path, output_directory):
    run_json, rows = run_replay(
        write_mcap(tmp_path / "a.mcap", create_stereo_messages(2, recordings.TOPICS[:2])), output_directory
    )
    assert (run_json["calibration"], run_json["problems"]) == ({"from": []}, {})
    assert all(row["u"] and row["disparity"] and not row["z"] for row in rows)


def test_frame_without_target_gives_empty_row(tmp_path, output_directory):
    blank = create_stereo_messages(2, scene=lambda _: [np.full((120, 160), 90, np.uint8)] * 2)
    _, rows = run_replay(write_mcap(tmp_path / "a.mcap", blank), output_directory)
    assert [list(filter(None, row.values())) for row in rows] == [
        [str(stamp)] for stamp in recordings.create_stamps(2)
    ]


def test_depth_topic_gives_range(tmp_path, output_directory):
    def render_scene(index):
        red = render_views(index)[0][..., 0] > render_views(index)[0][..., 1]
        return render_views(index)[0], np.where(red, 1500, 4000).astype(np.uint16)

    topics = ["/color/image_raw", "/aligned_depth_to_color/image_raw", "/color/camera_info"]
    run_json, rows = run_replay(
        write_mcap(tmp_path / "a.mcap", create_stereo_messages(3, topics, render_scene)), output_directory
    )
    assert run_json["streams"]["layout"] == "depth"
    assert float(rows[-1]["z"]) == pytest.approx(1.5, rel=0.02)


def test_disparity_topic_with_both_camera_infos_gives_range(tmp_path, output_directory):
    def render_scene(index):
        return render_views(index)[0], np.full((120, 160), 8, np.float32)

    topics = [recordings.TOPICS[0], "/disparity", *recordings.TOPICS[2:]]
    bag = write_mcap(tmp_path / "a.mcap", create_stereo_messages(2, topics, render_scene))
    row = run_replay(bag, output_directory, None, Selection(disparity="/disparity"))[1][-1]
    assert (float(row["disparity"]), float(row["z"])) == pytest.approx((8, 2.5))


def test_start_end_and_frame_skip_select_frames(bag, output_directory):
    run_json, rows = run_replay(bag, output_directory, {"frame_skip": 1}, Selection(start=0.2, end=0.7))
    assert [int(row["stamp_ns"]) for row in rows] == recordings.create_stamps(FRAME_COUNT)[2:7:2]
    assert run_json["counts"]["dropped"] == {"frame_skip": 2}
    assert (
        "no images from 9 s on"
        in replay(bag, output_directory, None, Selection(start=9), overwrite=True)[0].error
    )


def test_corrupt_image_is_counted_and_run_continues(tmp_path, output_directory):
    for side, name in enumerate(("left", "right")):
        recordings.write_images(tmp_path / name, 4, side)
    (tmp_path / "right" / "0002.png").write_bytes(b"\x89PNG")
    run_json, rows = run_replay([tmp_path / "right", tmp_path / "left"], output_directory)
    assert (len(rows), run_json["counts"]["dropped"]) == (3, {"bad_image": 1})
    assert any("0002.png" in problem for problem in run_json["problems"])


def test_maps_video_and_bag_contain_core_results(bag, output_directory, expected):
    _, rows = run_replay(bag, output_directory, extras=Extras(maps=True, video=True, bag=True))
    last, name = expected[-1], f"{FRAME_COUNT - 1:06}_{rows[-1]['stamp_ns']}"
    for map_name in ("saliency", "object_saliency", "near", "zero", "far"):
        assert np.array_equal(
            read_image(output_directory / "maps" / map_name / f"{name}.png"),
            to_uint8(getattr(last, map_name)),
        )
    assert np.array_equal(
        np.load(output_directory / "maps" / "disparity" / f"{name}.npy"), last.disparity, equal_nan=True
    )

    assert np.array_equal(np.load(output_directory / "maps" / "labels" / f"{name}.npy"), last.labels)

    capture = cv2.VideoCapture(str(output_directory / "overlay.mkv"))
    # The square top view is beside the overlay.
    assert capture.get(cv2.CAP_PROP_FRAME_WIDTH) == recordings.WIDTH + recordings.HEIGHT
    assert capture.get(cv2.CAP_PROP_FPS) == pytest.approx(10)
    assert sum(iter(capture.grab, False)) == FRAME_COUNT

    with AnyReader([output_directory / "bag"]) as reader:
        assert set(reader.topics) == {f"/stereosal/{name}" for name in TOPICS}
        last_messages = {c.topic: reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages()}
    assert last_messages["/stereosal/objects"].detections[0].id == rows[-1]["id"]
    assert last_messages["/stereosal/salient_point"].point.z == float(rows[-1]["z"])
    assert last_messages["/stereosal/saliency"].data.tobytes() == to_uint8(last.saliency).tobytes()


def test_bag_with_supplied_poses_has_objects_in_world_frame(tmp_path, output_directory):
    source = tmp_path / "recording"
    for side, name in enumerate(("image_0", "image_1")):
        recordings.write_images(source / name, 3, side)
    (source / "calib.txt").write_text(
        "P0: 200 0 80 0 0 200 60 0 0 0 1 0\nP1: 200 0 80 -20 0 200 60 0 0 0 1 0\n"
    )
    (source / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 10\n" * 3)
    _, rows = run_replay(source, output_directory, None, Selection(poses="poses.txt"), Extras(bag=True))
    with AnyReader([output_directory / "bag"]) as reader:
        messages = {c.topic: reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages()}
    objects = messages["/stereosal/objects"]
    assert (objects.header.frame_id, "/stereosal/odometry" in messages) == ("world", False)
    assert objects.detections[0].bbox.center.position.z == pytest.approx(float(rows[-1]["position_z"]))
    assert float(rows[-1]["position_z"]) == pytest.approx(11.25, abs=0.2)


def test_only_option_selects_maps_and_topics(bag, output_directory, expected):
    extras = Extras(maps=True, bag=True, only=("saliency", "targets"))
    run_replay(bag, output_directory, {"map_encoding": "32FC1"}, extras=extras)
    assert [directory.name for directory in (output_directory / "maps").iterdir()] == ["saliency"]
    assert np.array_equal(
        np.load(min((output_directory / "maps" / "saliency").iterdir())), expected[0].saliency
    )
    with AnyReader([output_directory / "bag"]) as reader:
        assert set(reader.topics) == {"/stereosal/saliency", "/stereosal/targets"}
    with pytest.raises(SettingsError, match="did you mean 'saliency'"):
        Extras(maps=True, only=("salency",))


def test_video_of_odd_and_changing_image_sizes_has_constant_size(tmp_path, output_directory):
    (tmp_path / "camera").mkdir()
    write_image(tmp_path / "camera" / "0.png", render_views(0)[0][:119, :159])
    write_image(tmp_path / "camera" / "1.png", render_views(0)[0][:100, :100])
    run_replay(tmp_path / "camera", output_directory, extras=Extras(video=True))
    capture = cv2.VideoCapture(str(output_directory / "overlay.mkv"))
    assert [capture.read()[1].shape for _ in range(2)] == [(120, 160, 3)] * 2


def test_complete_run_is_skipped_and_other_results_need_overwrite(bag, output_directory):
    run_replay(bag, output_directory, extras=Extras(maps=True))
    (output_directory / "notes.txt").write_text("mine")
    before = read_files(output_directory)
    assert replay(bag, output_directory, {"threads": 1}, extras=Extras(maps=True))[0].skipped
    assert (
        "--overwrite" in replay(bag, output_directory, {"frame_skip": 1}, extras=Extras(maps=True))[0].error
    )
    assert (
        "does not exist" in replay(output_directory / "absent.bag", output_directory, overwrite=True)[0].error
    )
    write_mcap(bag, create_stereo_messages(2))
    assert "--overwrite" in replay(bag, output_directory, extras=Extras(maps=True))[0].error
    assert read_files(output_directory) == before
    assert len(run_replay(bag, output_directory, overwrite=True)[1]) == 2
    file_names = sorted(file.name for file in output_directory.glob("[!.]*"))
    assert file_names == ["notes.txt", "run.json", "targets.csv"]


def test_changed_setting_file_changes_fingerprint(bag, output_directory, tmp_path):
    settings = {"body_mask": str(tmp_path / "body.png")}
    write_image(settings["body_mask"], np.zeros((8, 8), np.uint8))
    run_replay(bag, output_directory, settings)
    write_image(settings["body_mask"], np.eye(8, dtype=np.uint8))
    assert "other settings or inputs" in replay(bag, output_directory, settings)[0].error


def test_deleted_results_are_regenerated(bag, output_directory):
    run_replay(bag, output_directory)
    (output_directory / "targets.csv").unlink()
    assert len(run_replay(bag, output_directory)[1]) == FRAME_COUNT


def test_overwrite_keeps_user_files_among_maps(bag, output_directory):
    run_replay(bag, output_directory, extras=Extras(maps=True))
    notes = [output_directory / "maps" / name for name in ("notes.txt", "saliency/000001_copy.png")]
    for file in notes:
        file.write_text("mine")
    run_replay(bag, output_directory, overwrite=True)
    assert read_files(output_directory / "maps") == dict.fromkeys(notes, b"mine")


def test_missing_output_does_not_cause_edited_table_to_be_replaced(bag, output_directory):
    extras = Extras(video=True)
    run_replay(bag, output_directory, extras=extras)
    (output_directory / "overlay.mkv").unlink()
    (output_directory / "targets.csv").write_text("edited")
    before = read_files(output_directory)
    assert "targets.csv, edited" in replay(bag, output_directory, extras=extras)[0].error
    assert read_files(output_directory) == before
    run_json, rows = run_replay(bag, output_directory, extras=extras, overwrite=True)
    assert len(rows) == FRAME_COUNT
    assert "moved targets.csv" in run_json["notes"][0]
    assert (output_directory / "backup-1" / "targets.csv").read_text() == "edited"


def test_bag_directory_with_user_files_is_rejected(bag, output_directory):
    output_directory.mkdir()
    recordings.write_ros2(output_directory / "bag", create_stereo_messages(1))
    before = read_files(output_directory)
    (job_result,) = replay(bag, output_directory, extras=Extras(bag=True), overwrite=True)
    assert "stereosal did not write" in job_result.error
    assert read_files(output_directory) == before


def test_overwrite_deletes_no_input_among_results(tmp_path, output_directory):
    for side, name in enumerate(("left", "right")):
        recordings.write_images(tmp_path / "recording" / name, 2, side)
    run_replay(tmp_path / "recording", output_directory, extras=Extras(maps=True, bag=True))
    before = read_files(output_directory)
    for source, selection in (
        (tmp_path / "recording" / "left", Selection(disparity=str(output_directory / "maps" / "disparity"))),
        (output_directory / "bag", Selection(left="/stereosal/overlay")),
    ):
        assert "is an input" in replay(source, output_directory, None, selection, overwrite=True)[0].error
    assert read_files(output_directory) == before


@pytest.mark.parametrize("name", [".", "right"])
def test_output_directory_inside_recording_is_rejected(tmp_path, name):
    for side, camera in enumerate(("left", "right")):
        recordings.write_images(tmp_path / camera, 1, side)
    before = read_files(tmp_path)
    with pytest.raises(OutputError, match="inside the input"):
        replay(tmp_path, tmp_path / name)
    assert read_files(tmp_path) == before


def test_results_in_their_own_directory_of_a_recording_do_not_change_it(tmp_path):
    for side, camera in enumerate(("left", "right")):
        recordings.write_images(tmp_path / camera, 2, side)
    (first,) = replay(tmp_path, tmp_path / "out", extras=Extras(maps=True, video=True))
    (second,) = replay(tmp_path, tmp_path / "out", extras=Extras(maps=True, video=True))
    assert first.result["streams"] == {"layout": "stereo", "left": "left", "right": "right"}
    assert second.skipped


def test_results_in_camera_directory_do_not_hide_camera(bag, tmp_path, output_directory):
    for side, camera in enumerate(("left", "right")):
        recordings.write_images(tmp_path / "recording" / camera, 2, side)
    run_replay(bag, tmp_path / "recording" / "right", extras=Extras(maps=True, video=True))
    run_json, _ = run_replay(tmp_path / "recording", output_directory)
    assert run_json["streams"] == {"layout": "stereo", "left": "left", "right": "right"}
    assert run_json["notes"] == []


def test_outputs_without_manifest_are_replaced_and_user_files_kept(bag, output_directory):
    run_replay(bag, output_directory, extras=Extras(maps=True, video=True, bag=True))
    (output_directory / MANIFEST_FILE).unlink()
    (output_directory / "maps" / "notes.txt").write_text("mine")
    run_replay(bag, output_directory, overwrite=True)
    file_names = {file.name for file in read_files(output_directory)}
    assert file_names == {MANIFEST_FILE, "notes.txt", "run.json", "targets.csv"}


def test_several_sources_get_subdirectories_and_invalid_source_stops_no_other(
    bag, tmp_path, output_directory
):
    (tmp_path / "monday").mkdir()
    (tmp_path / "bad.bag").write_text("words")
    sources = [tmp_path / "bad.bag", bag, shutil.copy(bag, tmp_path / "monday")]
    bad, *good = replay(sources, output_directory, jobs=1)
    assert "not a bag" in bad.error
    assert good[1].name == "monday_walk.mcap"
    assert sorted(directory.name for directory in output_directory.iterdir()) == sorted(
        job_result.name for job_result in good
    )
    assert [
        json.loads((output_directory / job_result.name / "run.json").read_text()) for job_result in good
    ] == [e.result for e in good]


@pytest.mark.slow
def test_peak_memory_is_independent_of_recording_length(tmp_path, output_directory):
    def measure_peak_memory(frame_count):
        bag = write_mcap(tmp_path / f"{frame_count}.mcap", create_stereo_messages(frame_count))
        tracemalloc.start()
        run_replay(bag, output_directory, extras=Extras(video=True, bag=True), overwrite=True)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    measure_peak_memory(2)
    assert measure_peak_memory(200) < 1.2 * measure_peak_memory(20)


def test_released_output_directory_is_replaced_only_with_overwrite(bag, output_directory, data_directory):
    shutil.copytree(data_directory / "format-1" / "replay", output_directory, copy_function=shutil.copyfile)
    (output_directory / "notes.txt").write_text("mine")
    released_run, released_rows = read_results(output_directory)
    before = read_files(output_directory)
    assert "--overwrite" in replay(bag, output_directory)[0].error
    assert read_files(output_directory) == before
    run_json, rows = run_replay(bag, output_directory, overwrite=True)
    assert [int(row["stamp_ns"]) for row in rows] == recordings.create_stamps(FRAME_COUNT)
    assert list(rows[0])[: len(released_rows[0])] == list(released_rows[0])
    assert run_json.keys() >= released_run.keys()
    assert run_json["counts"].keys() >= released_run["counts"].keys()
    assert (output_directory / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "selection", "expectation"),
    [
        ("jpg-with-camera-info.bag", {}, 1),
        ("spot-raw.bag", {}, "give --left.*/spot/camera/hand_color/image"),
        ("spot-compressed.bag", {}, "give --left.*/spot/camera/hand_color/image/compressed"),
        ("spot-raw.bag", {"left": "/spot/camera/frontleft/image"}, 1),
        ("spot-compressed.bag", {"left": "/spot/camera/hand_color/image"}, 1),
        ("two-mono8-topics.bag", {}, "give --left.*/dvs1/image_raw"),
        ("two-mono8-topics.bag", {"left": "/dvs/image_raw"}, 4),
        ("two-mono8-topics-ros1-profile.mcap", {"left": "/dvs1/image_raw"}, 3),
        (
            "two-mono8-topics.bag",
            {"left": "/dvs/image_raw", "right": "/dvs1/image_raw"},
            "stamps are .*43.* apart",
        ),
    ],
)
@pytest.mark.slow
def test_real_bags_run_or_are_rejected_with_correct_reason(
    name, selection, expectation, data_directory, output_directory
):
    (result,) = replay(data_directory / "bags" / name, output_directory, selection=Selection(**selection))
    if isinstance(expectation, int):
        assert result.result["counts"]["processed"] == expectation
    else:
        assert re.search(expectation, result.error)
        assert not output_directory.exists()
