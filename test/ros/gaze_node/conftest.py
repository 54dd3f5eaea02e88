import pytest


@pytest.fixture(scope="module")
def gaze_nodes():
    """The harnesses of two gaze nodes that use simulated time, in the namespaces a and b."""
    from support.gaze_harness import GazeHarness
    from support.node_harness import RosTestSession

    with RosTestSession() as session:
        parameters = {"use_sim_time": True, "max_speed": 2.0}
        processes = [session.start_ready_node("gaze", parameters, "-r", f"__ns:=/{name}") for name in "ab"]
        yield [GazeHarness(session, name) for name in "ab"]
        for process in processes:
            assert process.stop() == 0
            assert "[ERROR]" not in process.log


@pytest.fixture
def gaze(gaze_nodes):
    """The harness in namespace a, at rest on a target. `set_parameters` lasts for one test."""
    harness, original_values = gaze_nodes[0], {}

    def set_parameters(**parameters):
        for name, value in parameters.items():
            original_values.setdefault(name, harness.ros.get_parameter(name, harness.node_name))
            result = harness.ros.set_parameter(name, value, harness.node_name)
            assert result.successful, result.reason

    attributes = dict(vars(harness))
    harness.set_parameters, harness.target = set_parameters, (0.3, 0.1)
    harness.wait_for_status("tracking")
    harness.wait_for_position(0.3, 0.1)
    yield harness
    set_parameters(**original_values)
    vars(harness).update(attributes)
