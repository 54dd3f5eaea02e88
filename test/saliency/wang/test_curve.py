import json

import numpy as np
import pytest
from support.stimuli import create_disc_mask

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.errors import SettingsError
from stereosal_ros.saliency.wang.curve import LearnedCurve, default_curve, load_curve

VALID_CURVE = {"format_version": 1, "contrast": [-0.1, 0, 0.1], "likelihood": [9, 1, 1]}


def test_default_curve_is_linear_if_convex_and_sublinear_if_concave():
    contrasts = np.linspace(0, 0.1, 11)
    convex_slopes, concave_slopes = np.diff(default_curve(contrasts)), np.diff(default_curve(-contrasts))
    np.testing.assert_allclose(convex_slopes, convex_slopes[0])
    assert ((concave_slopes > 0) & (concave_slopes < convex_slopes)).all()
    assert (np.diff(concave_slopes) < 0).all()


def test_saved_curve_is_linear_between_knots_and_constant_beyond(tmp_path):
    LearnedCurve(**VALID_CURVE).save(tmp_path / "curve.json")
    np.testing.assert_allclose(load_curve(str(tmp_path / "curve.json"))([-5, -0.05, 5]), [9, 5, 1])


def test_preset_with_concave_curve_file_selects_concave_disc(tmp_path):
    (tmp_path / "concave.json").write_text(json.dumps(VALID_CURVE), encoding="utf-8-sig")
    convex_disc, concave_disc = (create_disc_mask((x, 60), 8, (120, 160)) for x in (40, 120))
    core = StereoSaliency(Config.preset("wang-itti", wang_curve=str(tmp_path / "concave.json")))
    target = core.process(
        np.zeros(convex_disc.shape, np.uint8), disparity=10 + 3 * convex_disc - 3 * concave_disc
    ).target
    assert concave_disc[round(target.v), round(target.u)]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "No such file"),
        (b"\x89PNG\xff", "Invalid JSON"),
        ({"format_version": 2}, "format_version"),
        ({"contrast": [0, 0, 1]}, "strictly increasing"),
        ({"likelihood": [1, 2]}, "same length"),
        ({"likelihood": [1, -2, 1]}, "likelihood: 1"),
        ({"likelihood": [1, float("nan"), 1]}, "finite"),
    ],
)
def test_invalid_curve_file_is_rejected_at_construction(tmp_path, content, reason):
    path = tmp_path / "curve.json"
    if content:
        path.write_bytes(
            content if isinstance(content, bytes) else json.dumps(VALID_CURVE | content).encode()
        )
    with pytest.raises(SettingsError, match=f"curve.json.*{reason}"):
        StereoSaliency(Config.preset("wang-hou", wang_curve=str(path)))


def test_format_1_curve_loads_with_stored_values(data_directory):
    curve = load_curve(str(data_directory / "format-1" / "curve.json"))
    # The first knot, zero, the midpoint between zero and the next knot, and the last knot.
    contrasts = [-0.0284288, 0, 0.0032987 / 2, 0.1043149]
    np.testing.assert_allclose(curve(contrasts), [1.5544, 0.6816, (0.6816 + 0.9333) / 2, 15.0017])
    assert (curve.learned_from["dataset"], curve.learned_from["fixations"]) == ("discs", 31860)
    assert curve.learned_from["settings"]["screen_distance"] == 0.93
