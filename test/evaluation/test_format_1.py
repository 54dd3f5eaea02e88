"""Files that an earlier release stored remain readable, and new ones keep their keys and columns."""

import json
import shutil

import pytest
from support.gaze_datasets import write_dataset

from stereosal_ros.errors import StereosalError
from stereosal_ros.evaluation.dataset import read_dataset
from stereosal_ros.evaluation.runner.evaluate import run_evaluation
from stereosal_ros.evaluation.runner.request import Request, Variant


def test_stored_dataset_yaml_is_read(data_directory, tmp_path):
    shutil.copy(data_directory / "format-1/dataset.yaml", write_dataset(tmp_path, count=1))
    [entry] = read_dataset(tmp_path)
    assert entry.load_stimulus().pixels_per_degree == pytest.approx(9.4)
    assert (entry.metadata.settings["screen_width"], entry.metadata.settings["min_disparity"]) == (0.552, -6)


@pytest.mark.slow
def test_stored_results_are_protected_and_overwritten_in_the_same_format(data_directory, tmp_path):
    stored_directory, output_directory = data_directory / "format-1/evaluation", tmp_path / "out"
    output_directory.mkdir()
    for path in stored_directory.iterdir():
        shutil.copyfile(path, output_directory / path.name)
    request = Request(write_dataset(tmp_path / "set", count=6), [Variant("live", "live")])
    with pytest.raises(StereosalError, match="--overwrite"):
        run_evaluation(request, output_directory, process_count=1)

    run_evaluation(request, output_directory, process_count=1, overwrite=True)

    directories = stored_directory, output_directory
    expected, actual = (json.loads((directory / "run.json").read_text("utf-8")) for directory in directories)
    assert actual.keys() >= expected.keys()
    assert {**actual["request"], "source": "set"}.items() >= expected["request"].items()
    assert (actual["images"], actual["notes"]) == (expected["images"], expected["notes"])
    for name in ("scores.csv", "summary.csv", "tests.csv"):
        expected, actual = ((directory / name).read_text("utf-8").splitlines() for directory in directories)
        assert actual[0] == expected[0]
        assert [row.split(",")[0] for row in actual] == [row.split(",")[0] for row in expected]
