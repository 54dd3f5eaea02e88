import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from stereosal_ros.cli.main import app
from stereosal_ros.errors import ImageError
from stereosal_ros.io.images import write_image
from stereosal_ros.saliency.wang.basis import DEFAULT_BASIS_PATH, FILTER_COUNT, load_basis
from stereosal_ros.training import aim_basis


def invoke_basis(*arguments):
    return CliRunner().invoke(app, ["basis", *map(str, arguments)], catch_exceptions=False)


def test_ica_unmixes_independent_sources():
    rng = np.random.default_rng(0)
    sources = rng.laplace(0, 0.5**0.5, (20_000, 6))
    mixing = np.linalg.qr(rng.standard_normal((6, 6)))[0]
    unmixing = aim_basis.compute_unmixing_matrix(np.float32(sources @ mixing.T), rng)
    assert np.abs(unmixing @ mixing).max(axis=0).min() > 0.99


@pytest.mark.slow
def test_command_reproduces_default_basis(tmp_path):
    # The command can limit the BLAS threads only in a new process.
    command = [sys.executable, "-c", "from stereosal_ros.cli.main import main; main()", "basis"]
    subprocess.run([*command, "-o", tmp_path / "basis.npz"], check=True)
    learned_filters, default_filters = (
        load_basis(path).reshape(FILTER_COUNT, -1) for path in (str(tmp_path / "basis.npz"), None)
    )
    # Equal up to order, sign and platform-dependent rounding.
    assert (
        np.abs(np.corrcoef(learned_filters, default_filters)[:FILTER_COUNT, FILTER_COUNT:]).max(axis=0).min()
        > 0.95
    )
    with np.load(DEFAULT_BASIS_PATH) as archive:
        assert archive["credit"] == aim_basis.DEFAULT_BASIS_CREDIT


@pytest.mark.parametrize(
    ("shape", "reason"), [((64, 64), "too little texture"), ((8, 8), "uniform.png.*too small")]
)
@pytest.mark.slow
def test_unusable_images_are_rejected(tmp_path, shape, reason):
    write_image(tmp_path / "uniform.png", np.full(shape, 90, np.uint8))
    with pytest.raises(ImageError, match=reason):
        invoke_basis(tmp_path, "-o", tmp_path / "basis.npz")
    assert not (tmp_path / "basis.npz").exists()
