from dataclasses import replace

import numpy as np
import pytest
from support import recordings
from support.gaze_datasets import write_csv, write_images

from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.stamped_gaze import find_nearest_frames
from stereosal_ros.evaluation.runner.evaluate import run_evaluation
from stereosal_ros.evaluation.runner.recording_job import plan_recording_job
from stereosal_ros.evaluation.runner.request import Request, Variant
from stereosal_ros.evaluation.scoring.protocols import PLAIN
from stereosal_ros.io.images import read_image, write_image
from stereosal_ros.pipeline.pipeline import Pipeline
from stereosal_ros.recordings.source import open_source

FRAME_COUNT = 6


@pytest.fixture
def bag_request(tmp_path):
    """Two observers fixate the ball from the third frame on, with stamps a few milliseconds off."""
    rows = [
        (stamp + offset, observer, *recordings.get_ball_center(index))
        for index, stamp in list(enumerate(recordings.create_stamps(FRAME_COUNT)))[2:]
        for observer, offset in (("a", -3_000_000), ("b", 4_000_000))
    ]
    gaze = write_csv(tmp_path / "gaze.csv", "stamp_ns,observer,x,y", rows)
    bag = recordings.write_ros2(tmp_path / "bag", recordings.create_stereo_messages(FRAME_COUNT))
    return Request(bag, [Variant("live", "live")], protocol=PLAIN, gaze=gaze)


@pytest.fixture
def score_request(tmp_path):
    def run_job(request):
        [job] = plan_recording_job(request, tmp_path / "units").jobs
        return job.function()["rows"]

    return run_job


def test_stamp_is_assigned_to_nearest_frame_except_in_gaps():
    stamps, frames = np.array([-50, 60, 149, 151, 600, 860, 1200]), np.array([100, 200, 300, 900, 1000])
    assert find_nearest_frames(stamps, frames).tolist() == [-1, 0, 0, 1, -1, 3, -1]


@pytest.mark.slow
def test_frame_scores_equal_those_of_the_pipeline_maps(bag_request, score_request, tmp_path):
    pipeline = Pipeline()
    with open_source(bag_request.source) as source:
        for frame in source.iter_stereo_frames():
            np.save(tmp_path / f"{frame.left.stamp_ns}.npy", pipeline.process(frame).result.saliency)
    rows = score_request(replace(bag_request, maps=[("node", tmp_path)]))
    assert [row["image"] for row in rows] == [
        str(stamp) for stamp in recordings.create_stamps(FRAME_COUNT)[2:]
    ]
    for row in rows:
        live, node = (row["models"][model]["sweep"][0] for model in ("live", "node"))
        assert live == pytest.approx(node, abs=1e-4)
        assert live[0] > 2


def test_gaze_on_raw_images_is_rectified(score_request, tmp_path):
    """The rectified view lies 30 px to the right of the raw one."""
    write_image(tmp_path / "0.png", recordings.render_views(0)[0])
    height, width = read_image(tmp_path / "0.png").shape[:2]
    (tmp_path / "camera.yaml").write_text(
        f"image_width: {width}\nimage_height: {height}\ndistortion_model: plumb_bob\n"
        "camera_matrix: {data: [100, 0, 65, 0, 100, 60, 0, 0, 1]}\n"
        "distortion_coefficients: {data: [0, 0, 0, 0, 0]}\n"
        "rectification_matrix: {data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}\n"
        "projection_matrix: {data: [100, 0, 95, 0, 0, 100, 60, 0, 0, 0, 1, 0]}\n"
    )
    gaze = write_csv(tmp_path / "gaze.csv", "stamp_ns,x,y", [(0, *recordings.get_ball_center(0))])
    settings = {"calibration_file": str(tmp_path / "camera.yaml")}
    [row] = score_request(
        Request(tmp_path / "0.png", [Variant("live", "live")], [], settings, PLAIN, gaze=gaze)
    )
    assert row["models"]["live"]["sweep"][0][0] > 2


@pytest.mark.slow
def test_corrupt_frame_is_excluded_and_finished_recording_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr("stereosal_ros.evaluation.report.html.render_plots", lambda _: [])
    stamps, frame_directory = recordings.create_stamps(3), tmp_path / "frames"
    write_images(
        frame_directory, {f"{stamp}.png": recordings.render_views(i)[0] for i, stamp in enumerate(stamps)}
    )
    (frame_directory / f"{stamps[1]}.png").write_text("not an image")
    gaze = write_csv(tmp_path / "gaze.csv", "stamp_ns,x,y", [(stamp, 50, 60) for stamp in stamps])
    request = Request(frame_directory, [Variant("live", "live")], gaze=gaze)
    results, _ = run_evaluation(request, tmp_path / "out")
    assert [row["image"] for row in results.images] == [str(stamps[0]), str(stamps[2])]
    assert f"The first is at {stamps[1]}" in " ".join(results.notes)
    assert run_evaluation(request, tmp_path / "out")[1] == 1


@pytest.mark.slow
def test_gaze_in_percent_with_lost_samples_scores_like_clean_pixels(bag_request, score_request, tmp_path):
    stamps, rows = recordings.create_stamps(FRAME_COUNT), []
    for index in range(2, FRAME_COUNT):
        x, y = np.add(recordings.get_ball_center(index), 0.5) * 100 / (recordings.WIDTH, recordings.HEIGHT)
        rows += [(stamps[index], x, y), (stamps[index], 0, 0)]
    gaze = write_csv(tmp_path / "percent.csv", "stamp_ns,x,y", rows)
    actual, expected = (
        [row["models"]["live"]["sweep"][0][0] for row in score_request(request)]
        for request in (replace(bag_request, gaze=gaze, gaze_unit="percent"), bag_request)
    )
    assert actual == pytest.approx(expected)


def test_gaze_stamps_on_another_clock_are_rejected(bag_request, score_request):
    write_csv(bag_request.gaze, "stamp_ns,observer,x,y", [(12, "a", 5, 5)])
    with pytest.raises(DatasetError, match="recording's clock"):
        score_request(bag_request)
