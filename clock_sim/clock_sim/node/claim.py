"""Lets only one simulator on this machine use a topic of states."""

import errno
import hashlib
import os
import socket
import sys
from pathlib import PurePosixPath

from clock_core.errors import InputError
from clock_core.ros import topics


def topics_taken(topic: str) -> InputError:
    return InputError(
        f"another simulator already publishes {topic}; stop it, or give this one its own topics "
        "with namespace:=NAME"
    )


def claim_topics(topic: str) -> socket.socket:
    """Hold a topic in this ROS domain until the result is closed. Raises InputError if it is held.

    Discovery is too slow to stop two runs that start together. A name in Linux's abstract socket
    namespace is taken atomically, reaches as far as loopback does, and is freed however the
    process ends. The socket never listens, so nothing can connect to it.
    """
    claim = socket.socket(socket.AF_UNIX)
    if sys.platform == "linux":
        key = f"{os.environ.get('ROS_DOMAIN_ID', '').lstrip('0')}{topic}"
        try:
            claim.bind(f"\0clock_sim/{hashlib.sha256(key.encode()).hexdigest()}")
        except OSError as error:
            claim.close()
            if error.errno == errno.EADDRINUSE:
                raise topics_taken(topic) from None
            raise
    return claim


def refuse_if_claimed(namespace: str) -> None:
    """Raise InputError if a simulator runs in this namespace, before any node is started."""
    claim_topics(str(PurePosixPath("/", namespace, topics.STATES))).close()
