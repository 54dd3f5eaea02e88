import numpy as np
import pytest

from stereosal_ros.errors import OutputError, SettingsError
from stereosal_ros.evaluation.dataset.reader import read_dataset
from stereosal_ros.saliency.wang.settings import WangSettings
from stereosal_ros.training.depth_curve.disc_dataset import write_disc_dataset
from stereosal_ros.training.depth_curve.disc_stimuli import create_disc_scene

SETTINGS = WangSettings()


def test_written_dataset_round_trips_and_is_not_overwritten(tmp_path):
    write_disc_dataset(tmp_path, 2, (200, 320), 3, SETTINGS, seed=5)
    entry = read_dataset(tmp_path).entries[1]
    stimulus, expected_scene = (
        entry.load_stimulus(),
        create_disc_scene((200, 320), SETTINGS, np.random.default_rng((5, 1))),
    )
    for name in ("left", "right", "disparity"):
        np.testing.assert_array_equal(getattr(stimulus, name), getattr(expected_scene, name))
    assert np.bincount(stimulus.gaze.observer).tolist() == [10, 10, 10]
    assert entry.metadata.settings["screen_disparity"] == 0
    with pytest.raises(OutputError, match="--overwrite"):
        write_disc_dataset(tmp_path, 2, (200, 320), 0, SETTINGS)


def test_overwrite_replaces_stimuli_unless_gaze_was_recorded_on_them(tmp_path):
    write_disc_dataset(tmp_path, 2, (200, 320), 1, SETTINGS)
    write_disc_dataset(tmp_path, 1, (200, 320), 0, SETTINGS, seed=1, overwrite=True)
    assert [path.name for path in (tmp_path / "left").iterdir()] == ["0000.png"]
    assert not (tmp_path / "fixations.csv").exists()
    (tmp_path / "fixations.csv").write_text("image,observer,x,y\n0000.png,anna,1,2\n")
    stimulus = (tmp_path / "left/0000.png").read_bytes()
    with pytest.raises(OutputError, match=r"fixations\.csv"):
        write_disc_dataset(tmp_path, 1, (200, 320), 0, SETTINGS, seed=2, overwrite=True)
    assert (tmp_path / "left/0000.png").read_bytes() == stimulus


@pytest.mark.parametrize("setting", [{"screen_distance": 0.2}, {"screen_width": 10}, {"screen_width": 0.05}])
def test_invalid_viewing_geometry_is_rejected_before_writing(tmp_path, setting):
    with pytest.raises(SettingsError, match="screen"):
        write_disc_dataset(tmp_path, 2, (200, 320), 0, WangSettings(**setting))
    assert not any(tmp_path.iterdir())
