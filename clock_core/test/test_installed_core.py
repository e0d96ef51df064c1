"""The installed package finds its data, and agrees with this ROS's own serialisation."""

from xml.etree import ElementTree

import pytest
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from clock_core.machine.build import build_machine
from clock_core.ros.network import node_environment
from clock_core.ros.wire import WireFormat
from clock_core.settings.schema import MACHINE, owned_by
from clock_core.settings.values import Settings


def test_the_clock_has_two_independent_hands():
    machine = build_machine(Settings(owned_by(MACHINE)))
    assert machine.names == ["hour_joint", "minute_joint"]
    assert [coordinate.drive.stall_torque for coordinate in machine.coordinates] == [0.1, 0.1]
    assert len(machine.mechanisms) == 2


@pytest.mark.parametrize("names", [("a",), ("hour_joint", "minute_joint")])
def test_rclpy_reads_the_states_that_we_pack(names):
    values = [0.5 + i for i in range(len(names))]
    packed = WireFormat(names, (len(names), 0, len(names))).pack(1_000_000_002, values, (), values)
    state = deserialize_message(packed, JointState)
    assert (state.header.stamp.sec, state.header.stamp.nanosec) == (1, 2)
    assert (state.name, list(state.position), list(state.effort)) == (list(names), values, values)


def test_the_loopback_profile_names_no_other_address(tmp_path):
    profile = node_environment("localhost", {}, tmp_path)["FASTDDS_DEFAULT_PROFILES_FILE"]
    assert {a.text for a in ElementTree.parse(profile).findall(".//{*}address")} == {"127.0.0.1"}
