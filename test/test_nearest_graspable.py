import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from stereosal_ros.io.images import write_image
from stereosal_ros.simulation import render_frame
from stereosal_ros.simulation.scenes import create_empty_room_scene, create_tabletop_scene

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[1] / "examples" / "nearest_graspable.py"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    def run_on_frame(frame):
        paths, calibration = [tmp_path / "left.png", tmp_path / "right.png"], frame.calibration
        for path, view in zip(paths, (frame.left, frame.right), strict=True):
            write_image(path, view)
        numbers = calibration.fx, calibration.fy, calibration.cx, calibration.cy, calibration.baseline
        monkeypatch.setattr(sys, "argv", list(map(str, [EXAMPLE, *paths, *numbers])))
        return runpy.run_path(str(EXAMPLE))

    return run_on_frame


def test_example_on_table_selects_nearest_object_that_fits_gripper(run_example):
    frame = render_frame(create_tabletop_scene(1, "textured"), 0.0)
    variables = run_example(frame)
    nearest = variables["nearest"]
    truth = frame.objects[frame.get_object_name(nearest.u, nearest.v)]
    narrow_objects = [
        item for item in frame.objects.values() if min(item.size[:2]) < 0.85 * variables["MAX_WIDTH"]
    ]
    assert np.linalg.norm(nearest.center - truth.center) < 0.06
    assert min(truth.size[:2]) < 1.2 * variables["MAX_WIDTH"]
    assert all(np.linalg.norm(truth.center) < np.linalg.norm(item.center) + 0.05 for item in narrow_objects)


def test_example_in_empty_room_reports_no_object(run_example):
    with pytest.raises(SystemExit, match="No graspable object"):
        run_example(render_frame(create_empty_room_scene(1), 0.0))
