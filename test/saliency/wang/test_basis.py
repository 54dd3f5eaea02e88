import numpy as np
import pytest

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.errors import SettingsError
from stereosal_ros.saliency.wang.basis import BASIS_SHAPE, load_basis, save_basis


def test_preset_with_all_zero_basis_file_gives_zero_saliency(tmp_path):
    save_basis(tmp_path / "zeros", np.zeros(BASIS_SHAPE, np.float32), "")
    core = StereoSaliency(Config.preset("wang-aim", wang_basis=str(tmp_path / "zeros")))
    assert not core.process(np.eye(64)).saliency.any()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "No such file"),
        (b"", "not a basis file"),
        (b"text", "not a basis file"),
        (np.zeros((3, 3)), r"shape \(3, 3\)"),
        (np.full(BASIS_SHAPE, np.nan), "NaN"),
    ],
)
def test_invalid_basis_file_is_rejected(tmp_path, content, reason):
    path = tmp_path / "basis.npz"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        save_basis(path, content, "")
    with pytest.raises(SettingsError, match=rf"wang_basis: .*basis\.npz.*{reason}"):
        load_basis(str(path))


def test_basis_with_unsupported_format_version_is_rejected(tmp_path):
    np.savez(tmp_path / "basis.npz", format_version=2, filters=load_basis(None))
    with pytest.raises(SettingsError, match="format_version 2; expected 1"):
        load_basis(str(tmp_path / "basis.npz"))


def test_format_1_basis_loads_with_stored_values(data_directory):
    filters = load_basis(str(data_directory / "format-1" / "basis.npz"))
    assert (filters.shape, filters.dtype) == ((25, 3, 11, 11), np.float32)
    assert filters[0, 0, 0, :3] == pytest.approx([0.00798254, 0.01944721, 0.03278956])
    assert filters[3, 1, 2, 7] == pytest.approx(0.22808814)
    assert filters[24, 2, 10, -3:] == pytest.approx([-0.12322932, -0.061302, -0.02288772])
    assert np.abs(filters).sum(dtype=np.float64) == pytest.approx(1439.961716)
