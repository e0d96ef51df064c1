import os

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
# Each pytest worker has a DDS domain of its own, away from anything the user is running.
FIRST_DOMAIN = int(os.environ.get("CLOCK_TEST_DOMAIN", 60))
os.environ["ROS_DOMAIN_ID"] = str(
    FIRST_DOMAIN + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 20
)

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def rig(tmp_path):
    """Processes and a plain rclpy node in a fresh namespace, all ended after the test."""
    from rig import Rig

    rig = Rig(tmp_path)
    yield rig
    rig.close()
