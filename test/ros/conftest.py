import pytest


@pytest.fixture
def ros():
    from support.node_harness import RosTestSession

    with RosTestSession() as session:
        yield session


@pytest.fixture
def harness(ros):
    from support.node_harness import NodeHarness

    return NodeHarness(ros)


@pytest.fixture(scope="module")
def running_node():
    """A harness whose node, `process`, has default settings and is shared by a test module."""
    from support.node_harness import NodeHarness, RosTestSession

    with RosTestSession() as session:
        harness = NodeHarness(session)
        harness.process = session.start_ready_node()
        harness.connect_camera()
        yield harness
        assert harness.process.stop() == 0
        assert "Traceback" not in harness.process.log
