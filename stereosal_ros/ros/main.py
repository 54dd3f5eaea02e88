"""The nodes' executables. Imports ROS late, so that Ctrl-C and a missing ROS are handled from the start."""

import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from threading import Event
from typing import NoReturn

from stereosal_ros.errors import StereosalError, require_ros

_SPIN_TIMEOUT = 0.1


def run_saliency_node() -> NoReturn:
    # Numba loads SciPy's linear algebra if it can, though no kernel uses it.
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]
    # The worker retakes the GIL after each of about 150 kernels a frame, and by default waits up to 5 ms.
    sys.setswitchinterval(0.0005)
    run_node("saliency_node.node", "SaliencyNode")


def run_gaze_node() -> NoReturn:
    run_node("gaze_node.node", "GazeNode")


def run_node(module_name: str, class_name: str) -> NoReturn:
    """Spin a node of this package until SIGINT or SIGTERM, then exit with status 0."""
    _set_stop_handler(lambda: os._exit(0))
    try:
        _spin_node(module_name, class_name)
    except (StereosalError, OSError) as error:
        print(f"stereosal: {error}", file=sys.stderr)
        _exit_process(1)
    _exit_process(0)


def _set_stop_handler(handler: Callable[[], object]) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: handler())


def _spin_node(module_name: str, class_name: str) -> None:
    with require_ros():
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        from stereosal_ros.ros.executor import NodeExecutor

        node_class = getattr(import_module(f"{__package__}.{module_name}"), class_name)

    try:
        # rclpy's own handlers shut the context down while callbacks still use it.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise StereosalError(f"ROS initialization failed: {' '.join(str(error).split())}") from None
    try:
        node = node_class()
        executor = NodeExecutor(node)
        stop_event = Event()
        _set_stop_handler(stop_event.set)
        while not stop_event.is_set():
            try:
                executor.spin_once(_SPIN_TIMEOUT)
            except Exception as error:  # rclpy itself raises on a message that it can't deserialize.
                node.get_logger().error(f"ignoring a message: {error!r}", throttle_duration_sec=5)
        node.destroy_node()
    finally:
        rclpy.shutdown()


def _exit_process(exit_status: int) -> NoReturn:
    """Exit without joining the worker thread, which may be compiling kernels."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_status)
