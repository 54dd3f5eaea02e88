"""Compares two settings: how they behave on recordings, and how well they predict where people look.

python examples/compare_settings.py color_weight=1 color_weight=3 --dataset osie -o compared walk.bag kitti
"""

import argparse
import csv
import json
import subprocess
from itertools import pairwise
from pathlib import Path
from statistics import mean


def run_stereosal(*command):
    if subprocess.run(["stereosal", *command], stdout=subprocess.DEVNULL).returncode:
        raise SystemExit(1)


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def measure_behavior(setting, recordings, output_directory):
    """Return how often there is a target, and how often its id changes."""
    run_stereosal("replay", *recordings, "--set", setting, "-o", output_directory)
    sources = {str(Path(recording).absolute()) for recording in recordings}
    run_files = [
        file
        for file in output_directory.rglob("run.json")
        if json.loads(file.read_text())["source"] in sources
    ]
    id_sequences = [
        [row["id"] for row in read_rows(run_file.with_name("targets.csv"))] for run_file in run_files
    ]
    frame_count = sum(map(len, id_sequences))
    return {
        "frames with a target, %": 100
        * sum(target != "" for ids in id_sequences for target in ids)
        / frame_count,
        "switches in 100 frames": 100
        * sum(a != b for ids in id_sequences for a, b in pairwise(ids))
        / frame_count,
    }


def measure_accuracy(model, scores):
    rows = [row for row in scores if row["model"] == model]
    return {name: mean(float(row[name]) for row in rows if row[name]) for name in ("nss", "cc", "sauc")}


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("settings", nargs=2, metavar="KEY=VALUE")
parser.add_argument("recordings", nargs="+")
parser.add_argument("--dataset", required=True, help="a directory of images and fixations")
parser.add_argument("--output", "-o", required=True, type=Path)
arguments = parser.parse_intermixed_args()

models = [f"live:{setting}" for setting in arguments.settings]
run_stereosal(
    "evaluate", arguments.dataset, *(f"--preset={model}" for model in models), "-o", arguments.output / "gaze"
)
scores = read_rows(arguments.output / "gaze" / "scores.csv")
first, second = (
    measure_behavior(setting, arguments.recordings, arguments.output / name) | measure_accuracy(model, scores)
    for name, setting, model in zip(("first", "second"), arguments.settings, models, strict=True)
)

print(f"{'':24}{arguments.settings[0]:>22}{arguments.settings[1]:>22}")
for metric in first:
    print(f"{metric:24}{first[metric]:22.3f}{second[metric]:22.3f}")
print(f"Significance tests of the scores: {arguments.output / 'gaze' / 'report.html'}")
