"""Finds a ROS domain that nothing else on this machine uses, and holds it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from clock_core.errors import InputError
from clock_core.ros.network import LOCAL_PROCESSES

# Their ports lie outside the range that Linux hands out at random. People seldom pick the first.
DOMAINS = (*range(231, 214, -1), *range(101, 0, -1))
# DDS gives domain d the UDP ports from 7400 + 250·d. The offsets in it:
MULTICAST, UNUSED, FIRST_PROCESS = 0, 5, 10


@contextmanager
def free_domain() -> Iterator[int]:
    """Every marking holds its domain's unused port, which is freed however its process ends."""
    users = os.environ.get("ROS_DOMAIN_ID", "").lstrip("0")
    for domain in DOMAINS:
        if str(domain) != users and (claim := _bind(domain, UNUSED)):
            with claim:
                if _is_idle(domain):
                    yield domain
                    return
    raise InputError("every ROS domain on this machine is in use; lower --jobs, or wait")


def _is_idle(domain: int) -> bool:
    for offset in (MULTICAST, *range(FIRST_PROCESS, FIRST_PROCESS + 2 * LOCAL_PROCESSES, 2)):
        if not (probe := _bind(domain, offset)):
            return False
        probe.close()
    return True


def _bind(domain: int, offset: int) -> socket.socket | None:
    port = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        port.bind(("127.0.0.1", 7400 + 250 * domain + offset))
    except OSError:
        port.close()
        return None
    return port
