"""Starts a submission's process, captures its output, and ends all that it has started."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from clock_core.errors import InputError
from clock_core.ros.network import LOCAL_PROCESSES

MARKER = "CLOCK_MARKING"  # an environment variable that a submission's processes inherit
KEPT_BYTES = 32_000  # of each end of a run's output
PR_SET_CHILD_SUBREAPER = 36
# A group of its own: Ctrl-C reaches only the command, and signals to its own group reach no other.
APART: dict[str, Any] = {"start_new_session": True}
# Their ports lie outside the range that Linux hands out at random. People seldom pick the first.
DOMAINS = (*range(231, 214, -1), *range(101, 0, -1))
# DDS gives domain d the UDP ports from 7400 + 250·d. The offsets in it:
MULTICAST, UNUSED, FIRST_PROCESS = 0, 5, 10


if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
starting = threading.Lock()  # a worker that is ending holds it, so that nothing more starts


class Child:
    """A running submission. Its output is read as it comes, and only its two ends are kept."""

    def __init__(self, words: Sequence[str], environment: Mapping[str, str], folder: Path) -> None:
        with starting:
            self.process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                cwd=folder,
                env=environment,
                **APART,
            )
        self.written = 0  # bytes
        self._head = self._tail = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            while chunk := pipe.read(1 << 16):
                room = KEPT_BYTES - len(self._head)
                self._head += chunk[:room]
                self._tail = (self._tail + chunk[room:])[-KEPT_BYTES:]
                self.written += len(chunk)

    def end(self) -> None:
        """Kill it and every process that it started, and read the last of their output."""
        started = descendants()  # first, as only Linux can trace a process whose parent is dead
        self.process.kill()
        self.process.wait()
        end_processes(lambda: [*filter(psutil.Process.is_running, started), *descendants()])
        self._reader.join(2)

    def output(self) -> str:
        left_out = self.written - len(self._head) - len(self._tail)
        gap = f"\n[{left_out:,} bytes left out]\n".encode() if left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def adopt_orphans() -> None:
    """On Linux, stay the ancestor of a process whose parent has ended, so that it can be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> list[psutil.Process]:
    return list(psutil.Process().children(recursive=True))


def marked(token: str) -> list[psutil.Process]:
    """The processes that inherited this value of MARKER, whoever their parent is now."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if (process := psutil.Process(pid)).environ().get(MARKER) == token:
                found.append(process)
    return found


def end_processes(find: Callable[[], list[psutil.Process]]) -> None:
    """Kill what `find` lists until it lists nothing, as a process may fork before it is killed."""
    for _ in range(20):
        if not (found := find()):
            return
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(found, timeout=0.5)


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
