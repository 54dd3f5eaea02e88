import signal
from pathlib import Path

import pytest
from hypothesis import settings

from stereosal_ros.sample_data.motorcycle import load_motorcycle

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with SIGINT ignored, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_directory():
    """The public data sets, which are stored beside the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the public data sets are not at ../shared/data")
    return directory


@pytest.fixture(scope="session")
def motorcycle_sample():
    """A real pair with its true disparity and calibration."""
    return load_motorcycle()
