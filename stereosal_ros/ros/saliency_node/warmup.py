"""Loads or compiles the kernels before the camera's first pair has to wait for them."""

from collections.abc import Callable
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

from stereosal_ros.common.subprocesses import create_python_command
from stereosal_ros.errors import StereosalError
from stereosal_ros.kernels.jit import CompileListener
from stereosal_ros.pipeline.pipeline import Pipeline
from stereosal_ros.precompilation.warmup_frames import process_warmup_frames
from stereosal_ros.ros.messages import INSTALLED_TOPICS, MESSAGE_FACTORY

WARMUP_STATUS = "warming up"
COMPILE_NOTICE = "compiling the kernels for this machine; later starts load them from the cache"

_COMPILE_PROGRAM = """
from stereosal_ros.config import Config
from stereosal_ros.precompilation.workers import compile_in_parallel
from stereosal_ros.ros.saliency_node.warmup import Pipeline, run_warmup_frames
with compile_in_parallel(is_stream=True):
    run_warmup_frames(Pipeline(Config(**{settings!r})), {layout!r})
"""


def warm_up_pipeline(pipeline: Pipeline, layout: str, on_compile: Callable[[], object]) -> None:
    """Load the kernels. A child process compiles missing ones: the compiler holds the GIL and 200 MB."""
    with suppress(_CacheMissError), CompileListener(_abort_compilation):
        return run_warmup_frames(pipeline, layout)
    on_compile()
    program = _COMPILE_PROGRAM.format(settings=pipeline.config.model_dump(mode="json"), layout=layout)
    # An error in the child recurs below, and is reported there.
    with Popen(create_python_command(program), stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL) as child:
        child.wait()
    pipeline.core.reset()
    return run_warmup_frames(pipeline, layout)


def run_warmup_frames(pipeline: Pipeline, layout: str) -> None:
    """Process the simulated frames, and build every topic's message."""
    for output in process_warmup_frames(pipeline, layout):
        with suppress(StereosalError):
            for topic in INSTALLED_TOPICS.values():
                topic.build_message(output, MESSAGE_FACTORY)


class _CacheMissError(Exception):
    pass


def _abort_compilation() -> None:
    raise _CacheMissError
