"""Keeps our processes on loopback, unless the user asks for the subnet."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from clock_core.errors import InputError

LOCAL_PROCESSES = 120  # DDS has ports for this many in one domain
_WIDENING = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_LOCALHOST_ONLY",
    "ROS_SUPER_CLIENT",
    "ROS2_EASY_MODE",
    "FASTDDS_ENVIRONMENT_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
)


def network_notice(network: str) -> str:
    if network == "subnet":
        return "network: subnet (your DDS settings apply, so other machines may join)"
    return "network: localhost (only this machine can join; network:=subnet opens it)"


def node_environment(network: str, inherited: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """The environment for our nodes. It names a file in `scratch`, which they read as they start.

    The LOCALHOST discovery range only stops a process from looking outward: its sockets still
    accept a host that knows the address. A Fast DDS profile binds them to loopback, and needs the
    range left to it.
    """
    domain = inherited.get("ROS_DOMAIN_ID") or "0"
    if not (domain.isdecimal() and int(domain) <= 232):
        raise InputError(f"ROS_DOMAIN_ID must be a whole number from 0 to 232, not {domain!r}")
    if network == "subnet":
        return dict(inherited)
    environment = {key: value for key, value in inherited.items() if key not in _WIDENING}
    middleware = inherited.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
    if "fastrtps" not in middleware:
        return environment | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}

    # Low ports are the ones in use. They come last, as a reply during the first round is lost.
    first = 7410 + 250 * int(domain)
    ports = [port for port in range(first, first + 2 * LOCAL_PROCESSES, 2) if port < 65536]
    peers = "".join(
        f"<locator><udpv4><address>127.0.0.1</address><port>{port}</port></udpv4></locator>"
        for port in reversed(ports)
    )
    template = Path(__file__).with_name("loopback.xml").read_text("utf-8")
    profile = scratch / "loopback.xml"
    profile.write_text(template.format(peers=peers), "utf-8")
    return environment | {
        "RMW_IMPLEMENTATION": middleware,
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(profile),  # Jazzy's name; Kilted warns of it
        "FASTDDS_DEFAULT_PROFILES_FILE": str(profile),
        "SKIP_DEFAULT_XML_FILE": "1",  # or a profile in the working folder would replace ours
    }


@contextmanager
def using_network(network: str) -> Iterator[None]:
    """Give this process that environment. Its first node must be made inside the block."""
    with tempfile.TemporaryDirectory(prefix="clock-") as scratch:
        environment = node_environment(network, os.environ, Path(scratch))
        for key in os.environ.keys() - environment.keys():
            del os.environ[key]
        os.environ.update(environment)
        yield
