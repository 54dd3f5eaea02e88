import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import recordings
from support.gaze_datasets import write_dataset

EXAMPLE = Path(__file__).parents[2] / "examples" / "compare_settings.py"


@pytest.mark.slow
def test_example_with_two_settings_prints_their_metrics(tmp_path):
    for name in ("a.mcap", "b.mcap"):
        recordings.write_mcap(tmp_path / name, recordings.create_stereo_messages(4))
    write_dataset(tmp_path / "set", 3)
    command = ["color_weight=1", "color_weight=0", "--dataset", "set", "-o", "out", "a.mcap", "b.mcap"]
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    stdout = subprocess.check_output(
        [sys.executable, EXAMPLE, *command], cwd=tmp_path, env={**os.environ, "PATH": search_path}, text=True
    )
    table = {line[:24].strip(): line[24:].split() for line in stdout.splitlines()}
    assert table["frames with a target, %"][0] == "100.000"
    assert table["switches in 100 frames"][0] == "0.000"
    assert table["nss"][0] != table["nss"][1]
    assert min(map(float, table["nss"])) > 1
    assert recordings.read_results(tmp_path / "out" / "second" / "b")[0]["settings"]["color_weight"] == 0
