"""Times a submission without charging it for the time that it waits for a core."""

from contextlib import suppress
from time import monotonic

import psutil

from clock_lab.grading.processes import descendants

LONGEST_GAP = 0.3  # s between two readings; in a longer one we too were held up, or suspended
CENSUS_INTERVAL = 1.0  # s between searches for new processes
LEAST_SHARE = 0.02  # of the wall time is always charged, so that every wait ends
BUSY_PERCENT = 75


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
