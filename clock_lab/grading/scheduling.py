"""Asks the operating system how long a submission has run, and whether it has work left."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic, sleep

import psutil

from clock_lab.grading.processes import descendants

LONGEST_GAP = 0.3  # s between two readings; in a longer one we too were held up, or suspended
CENSUS_INTERVAL = 1.0  # s between searches for new processes
LEAST_SHARE = 0.02  # of the wall time is always charged, so that every wait ends
BUSY_PERCENT = 75
# Processor time [ns] after which a thread counts as one that never sleeps, and that such a thread
# is then given to handle a message.
SPINNING_AFTER, SPINNING_TURN = 200_000_000, 1_000_000
LONGEST_WAIT = 30.0  # s, for a thread that gets no core at all
POLL_INTERVAL = 2e-4  # s
BLIND_WAIT = 0.005  # s, where the system does not show its threads


class Stopwatch:
    """Runs with the wall clock while this process's descendants sleep or compute.

    While one of them is ready to run, it counts only the processor time that they get. So a
    submission has the same allowance on a loaded machine as on an idle one.
    """

    def __init__(self, pid: int) -> None:
        self.seconds = self.processor_seconds = 0.0
        self.memory = 0  # bytes, of the largest process
        self._processes: list[psutil.Process] = []
        with suppress(psutil.Error):
            self._processes.append(psutil.Process(pid))
        self._used: dict[int, float] = {}
        self._read_at = self._census_at = monotonic()

    def read(self) -> float:
        """Call it several times a second."""
        now = monotonic()
        wall, self._read_at = min(now - self._read_at, LONGEST_GAP), now
        if now >= self._census_at + CENSUS_INTERVAL:
            self._processes, self._census_at = descendants(), now
        used, ready, self.memory = 0.0, False, 0
        for process in self._processes:
            with suppress(psutil.Error):
                total = sum(process.cpu_times()[:2])
                used += total - self._used.get(process.pid, 0.0)
                self._used[process.pid] = total
                self.memory = max(self.memory, process.memory_info().rss)
                ready = ready or _wants_a_core(process)
        self.processor_seconds += used
        self.seconds += min(max(used, LEAST_SHARE * wall), wall) if ready else wall
        return self.seconds


def _wants_a_core(process: psutil.Process) -> bool:
    if not psutil.LINUX:  # elsewhere a process that sleeps is called running too
        return bool(psutil.cpu_percent() > BUSY_PERCENT)
    waiting = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return process.status() in waiting or any(
        psutil.Process(thread.id).status() in waiting for thread in process.threads()
    )


class Barrier:
    """Waits until some processes have handled every message that was sent to them on loopback.

    Sending wakes the receiving thread, which wakes the next before it sleeps. So the work is done
    once all threads sleep at the same moment. They cannot be read at one moment, so their run
    counters are read before and after, and must not have changed (a double collect).
    """

    def __init__(self, pids: Iterable[int]) -> None:
        self._folders = [f"/proc/{pid}/task" for pid in pids]
        self._caller = f"/proc/{os.getpid()}/task/{threading.get_native_id()}"
        self._spinning: set[str] = set()
        self._is_blind = not os.path.exists(f"{self._caller}/schedstat")

    def wait(self) -> bool:
        """Return True if all threads sleep, or False once the others have had their turn."""
        if self._is_blind:
            sleep(BLIND_WAIT)
            return True
        # Twice, since a thread that never sleeps may get its message at the end of its turn.
        return self._wait_once() or self._wait_once()

    def _wait_once(self) -> bool:
        deadline = monotonic() + LONGEST_WAIT
        first: dict[str, bytes] = {}
        while monotonic() < deadline:
            sleep(POLL_INTERVAL)
            before = self._counters()
            first = first or before
            awake = {thread for thread in before if _is_runnable(thread)}
            after = self._counters()
            awake |= {thread for thread, _ in after.items() ^ before.items()}
            self._spinning &= awake
            if all(
                _run_time(after.get(thread)) - _run_time(first.get(thread))
                > (SPINNING_TURN if thread in self._spinning else SPINNING_AFTER)
                for thread in awake
            ):
                self._spinning = awake
                return not awake
        return False

    def _counters(self) -> dict[str, bytes]:
        """Each thread's time on a core, its time in the queue, and its number of turns."""
        threads = []
        for folder in self._folders:
            with suppress(OSError):
                threads += [f"{folder}/{name}" for name in os.listdir(folder)]
        return {each: _read(f"{each}/schedstat") for each in threads if each != self._caller}


def _run_time(counters: bytes | None) -> int:
    return int(counters.split()[0]) if counters else 0


def _is_runnable(thread: str) -> bool:
    return _read(f"{thread}/stat").rpartition(b") ")[2][:1] in (b"R", b"D")


def _read(path: str) -> bytes:
    """Empty if the thread has ended. This is three times as quick as `open`."""
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            return os.read(file, 1024)
        finally:
            os.close(file)
    except OSError:
        return b""
