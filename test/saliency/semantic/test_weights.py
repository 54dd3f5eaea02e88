"""Missing and corrupt weights, and `stereosal download` against a local HTTP server."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.semantic import require_weights

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.errors import WeightsError
from stereosal_ros.saliency.semantic.backbones.registry import BACKBONES

MOBILENET = BACKBONES["mobilenetv3"]


class HubRequestHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        is_pinned_path = (
            self.path == f"/{MOBILENET.repository}/resolve/{MOBILENET.revision}/model.safetensors"
        )
        self.send_response(200 if is_pinned_path else 404)
        self.send_header("X-Repo-Commit", MOBILENET.revision)
        self.send_header("ETag", f'"{MOBILENET.sha256}"')
        self.send_header("Content-Length", str(len(self.server.content) * is_pinned_path))
        self.end_headers()
        return is_pinned_path

    def do_GET(self):
        if self.do_HEAD():
            self.server.download_count += 1
            self.wfile.write(self.server.content)


@pytest.fixture
def hub_server():
    with HTTPServer(("127.0.0.1", 0), HubRequestHandler) as server:
        server.content, server.download_count = require_weights().read_bytes(), 0
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def run_download(hub_server, tmp_path):
    def run_command(*arguments, **environment_overrides):
        inherited_environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        hub_environment = {
            "HF_HOME": str(tmp_path / "home"),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub_server.server_port}",
        }
        return subprocess.run(
            [sys.executable, "-c", "from stereosal_ros.cli.main import main; main()", "download", *arguments],
            env={
                **inherited_environment,
                **hub_environment,
                "NO_PROXY": "127.0.0.1",
                **environment_overrides,
            },
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run_command


def create_core(weights_directory, **settings):
    return StereoSaliency(Config.preset("semantic", semantic_folder=str(weights_directory), **settings))


@pytest.mark.slow
def test_download_skips_valid_copy_and_replaces_corrupt_copy(hub_server, run_download, tmp_path):
    assert run_download().returncode == 0
    assert run_download(HF_HUB_OFFLINE="1").returncode == 0
    assert hub_server.download_count == 1
    (cached_path,) = (tmp_path / "home").rglob("snapshots/*/model.safetensors")
    cached_path.chmod(0o600)
    cached_path.write_bytes(hub_server.content[:1000])
    assert run_download().returncode == 0
    assert cached_path.read_bytes() == hub_server.content


@pytest.mark.slow
def test_preset_loads_weights_from_download_directory(run_download, tmp_path):
    assert f"semantic_folder={tmp_path / 'weights'}" in run_download("--folder", tmp_path / "weights").stdout
    create_core(tmp_path / "weights")


@pytest.mark.slow
def test_failed_download_reports_cause_in_one_line(hub_server, run_download):
    offline_process = run_download(HF_HUB_OFFLINE="1")
    assert offline_process.returncode == 1
    (line,) = offline_process.stderr.splitlines()
    assert f"cannot download {MOBILENET.repository}" in line
    hub_server.content = b"other weights"
    assert "SHA-256 differs" in run_download().stderr


def test_missing_weights_error_names_download_command(tmp_path):
    with pytest.raises(WeightsError, match=f"run `stereosal download --folder {tmp_path}`"):
        create_core(tmp_path)
    with pytest.raises(WeightsError, match="run `stereosal download --backbone dinov2 --folder"):
        create_core(tmp_path, semantic_readout="dinov2")


def test_weights_modified_after_loading_are_verified_again(tmp_path):
    weights_path = shutil.copyfile(require_weights(), tmp_path / "model.safetensors")
    create_core(tmp_path)
    weights_path.write_bytes(weights_path.read_bytes()[:-4])
    with pytest.raises(WeightsError, match=r"is corrupt.*run `stereosal download"):
        create_core(tmp_path)
