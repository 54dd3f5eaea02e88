"""Rigid transforms, compared with SciPy."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from stereosal_ros.errors import PoseError
from stereosal_ros.geometry.transforms import (
    create_transform,
    interpolate_transforms,
    invert_transform,
    validate_transform,
)


@pytest.mark.parametrize("seed", range(5))
def test_creation_inversion_and_interpolation_match_scipy(seed):
    rng = np.random.default_rng(seed)
    rotations, translations = Rotation.from_quat(rng.normal(size=(2, 4))), rng.normal(size=(2, 3))
    start, end = map(create_transform, translations, rotations.as_quat())
    assert start[:3, :3] == pytest.approx(rotations[0].as_matrix())
    assert invert_transform(start) @ start == pytest.approx(np.eye(4))
    result = validate_transform(interpolate_transforms(start, end, 0.3), "result")
    assert result[:3, :3] == pytest.approx(Slerp([0, 1], rotations)(0.3).as_matrix())
    assert result[:3, 3] == pytest.approx([0.7, 0.3] @ translations)


@pytest.mark.parametrize(
    ("translation", "quaternion", "reason"),
    [
        ((0, 0, 0), (0, 0, 0, 0), r"\(0, 0, 0, 0\) must have norm 1"),
        ((0, 0, 0), (0, 0, np.nan, 1), "must have norm 1"),
        ((0, np.inf, 0), (0, 0, 0, 1), r"translation=\(0, inf, 0\) must be finite"),
    ],
)
def test_create_transform_with_invalid_values_names_them(translation, quaternion, reason):
    with pytest.raises(PoseError, match=reason):
        create_transform(translation, quaternion)


@pytest.mark.parametrize(
    ("matrix", "reason"),
    [
        ("text", "matrix of numbers, not str"),
        (np.eye(4)[:3], r"shape \(3, 4\)"),
        (np.full((4, 4), np.nan), "finite"),
        (create_transform((1, 2, 3), (0, 0, 0, 1)).T, "last row"),
        (np.diag([2, 2, 2, 1]), "must be a rotation"),
        (np.diag([1, 1, -1, 1]), "must be a rotation"),
    ],
)
def test_validate_transform_with_nonrigid_matrix_gives_the_reason(matrix, reason):
    with pytest.raises(PoseError, match=reason):
        validate_transform(matrix, "pose")
