"""Timers for periodic maintenance."""

from collections.abc import Callable

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer

_DUE_SOON_NS = 70_000_000


def create_steady_timer(node: Node, period: float, callback: Callable[[], object]) -> Timer:
    """Call `callback` every `period` seconds of the steady clock, even while simulated time is paused."""
    return node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def trigger_if_due_soon(timer: Timer) -> None:
    """Run the callback now and reset the timer, if it is due within `_DUE_SOON_NS`."""
    if timer.time_until_next_call() < _DUE_SOON_NS:
        timer.reset()
        timer.callback()
