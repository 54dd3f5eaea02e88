"""Rewrites the list of kernel signatures that a cold start compiles in parallel, or writes it to argv[1]."""

import json
import sys
from pathlib import Path
from unittest.mock import patch

from stereosal_ros.config import Config
from stereosal_ros.kernels.jit import Kernel
from stereosal_ros.pipeline.pipeline import Pipeline
from stereosal_ros.precompilation.presets import process_simulated_pair, process_simulated_stream
from stereosal_ros.precompilation.signatures import SIGNATURE_FILE, encode_type


def record_signatures() -> dict[str, list[str]]:
    """Return the JSON text of each first call: of a single pair, and the further ones of a stream."""
    sections: dict[str, list[str]] = {"pair": [], "stream": []}
    compile_kernel, section = Kernel.compile, "pair"

    def record_and_compile(kernel, signature):
        name = f"{kernel.__module__}:{kernel.__name__}"
        # The simulator renders the pair here, but for users only the node's warm-up frames.
        entries = sections["stream" if name.startswith("stereosal_ros.simulation") else section]
        entries.append(json.dumps([name, list(map(encode_type, signature))]))
        return compile_kernel(kernel, signature)

    # On one thread the order of the calls is repeatable.
    with patch.object(Kernel, "compile", record_and_compile):
        process_simulated_pair({"threads": 1})
        section = "stream"
        process_simulated_stream(Pipeline(Config(threads=1)), "stereo")
    return sections


if __name__ == "__main__":
    blocks = [f'"{name}": [\n' + ",\n".join(lines) + "\n]" for name, lines in record_signatures().items()]
    Path(sys.argv[1] if sys.argv[1:] else SIGNATURE_FILE).write_text("{\n" + ",\n".join(blocks) + "\n}\n")
