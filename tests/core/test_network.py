"""Our nodes bind to loopback, however they are started."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from clock_core.ros.network import node_environment
from rig import ENTRY_POINT

pytestmark = pytest.mark.ros
OWN_PROFILE = """<dds xmlns="http://www.eprosima.com"><profiles>
<participant profile_name="mine" is_default_profile="true"><rtps><builtin>
<metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
<initialPeersList><locator><udpv4><address>127.0.0.1</address></udpv4></locator></initialPeersList>
</builtin></rtps></participant></profiles></dds>"""


def addresses(process):
    return {socket.laddr.ip for socket in psutil.Process(process.popen.pid).net_connections()}


@pytest.mark.parametrize("how", ["run", "simulator_alone", "controller_alone"])
def test_a_profile_in_the_working_folder_opens_no_socket(rig, how):
    for name in ("FASTRTPS", "FASTDDS"):
        (rig.folder / f"DEFAULT_{name}_PROFILES.xml").write_text(OWN_PROFILE)
    process = getattr(rig, how)(cwd=rig.folder)
    rig.until(lambda: "network: localhost" in process.output and addresses(process))
    rig.get("period", "clock_controller" if how == "controller_alone" else "clock_sim")
    assert addresses(process) == {"127.0.0.1"}


def test_only_subnet_leaves_the_dds_settings_alone(tmp_path):
    wide = {"ROS_STATIC_PEERS": "robot", "ROS2_EASY_MODE": "robot", "ROS_DOMAIN_ID": "1"}
    assert node_environment("subnet", wide, tmp_path) == wide
    assert "robot" not in node_environment("localhost", wide, tmp_path).values()
    assert "<port>7660</port>" in (tmp_path / "loopback.xml").read_text()
    cyclone = wide | {"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}
    other = node_environment("localhost", cyclone, tmp_path)
    assert other["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"


@pytest.mark.parametrize("where", ["argument", "file"])
def test_a_node_alone_can_be_given_the_subnet(rig, where):
    cut_off = ["unshare", "--map-root-user", "--net"]  # so that the test opens no real socket
    if not shutil.which("unshare") or subprocess.run([*cut_off, "true"]).returncode:
        pytest.skip("needs a network namespace of its own")
    (rig.folder / "a.yaml").write_text("clock_sim: {ros__parameters: {network: subnet}}")
    words = ["-p", "network:=subnet"] if where == "argument" else ["--params-file", "a.yaml"]
    command = [sys.executable, "-c", ENTRY_POINT.format("clock_sim"), "--ros-args", *words]
    process = rig.start(*cut_off, *command, cwd=rig.folder)
    rig.until(lambda: "network: subnet" in process.output)
    sockets = Path(f"/proc/{process.popen.pid}/net/udp").read_text().splitlines()[1:]
    assert any(line.split()[1].startswith("00000000:") for line in sockets)
