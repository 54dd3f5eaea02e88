import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import UInt32
from std_srvs.srv import Trigger

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_executor_serves_timers_guard_conditions_and_services(ros):
    events = []
    guard = ros.node.create_guard_condition(lambda: events.append("guard"))
    ros.node.create_timer(0.01, guard.trigger)
    ros.node.create_service(Trigger, "ping", lambda *_: Trigger.Response(message="pong"))
    assert ros.call_service(Trigger, "ping").message == "pong"
    assert ros.wait_until(lambda: events, "the guard condition")[0] == "guard"


def test_subscription_that_a_callback_destroys_is_not_read(ros):
    values = []

    def on_first_message(message):
        values.append(message.data)
        ros.node.destroy_subscription(second)

    ros.node.create_subscription(UInt32, "value", on_first_message, 1)
    second = ros.node.create_subscription(UInt32, "value", lambda _: values.append("second"), 1)
    publisher = ros.node.create_publisher(UInt32, "value", 1)
    ros.wait_until(lambda: publisher.get_subscription_count() == 2, "both subscriptions")
    publisher.publish(UInt32(data=7))
    publisher.wait_for_all_acked()
    ros.wait_until(lambda: values, "the message")
    ros.spin_for(0.05)
    assert values == [7]
