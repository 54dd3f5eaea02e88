import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import typeof

from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.objects.tracking.records import TRACK
from stereosal_ros.precompilation.signatures import SIGNATURE_FILE, decode_type, encode_type

ROOT = Path(__file__).parents[2]
ARGUMENTS = {
    "scalars": (1, 2.0, True, np.float32(1), None),
    "homogeneous_tuple": (1, 2),
    "strided_array": np.zeros((4, 4), np.bool_)[::2, ::2],
    "readonly_array": np.frombuffer(bytes(8), np.uint16),
    "records": (np.zeros(1, TRACK), np.zeros(1, TRACK)[0]),
    "nested_named_tuple": (Pinhole._make([1.0] * len(Pinhole._fields)), ()),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_argument_type_survives_json_round_trip(name):
    expected = typeof(ARGUMENTS[name])
    assert decode_type(json.loads(json.dumps(encode_type(expected)))) is expected


@pytest.mark.slow
def test_signature_file_lists_most_signatures_in_use(tmp_path):
    """Rounding decides whether a few kernels are called, so the lists of two CPUs may differ."""
    subprocess.run(
        [sys.executable, ROOT / "tools/record_signatures.py", tmp_path / "current.json"], check=True
    )
    stored, current = (json.loads(path.read_bytes()) for path in (SIGNATURE_FILE, tmp_path / "current.json"))
    for section, entries in current.items():
        missing = [entry for entry in entries if entry not in stored["pair"] + stored[section]]
        assert len(missing) <= 0.1 * len(entries), "run `make reference`"
