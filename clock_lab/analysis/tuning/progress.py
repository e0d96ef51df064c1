"""Shows how a slow search is going: as a bar in a terminal, and as one estimate anywhere else."""

import sys
import time

from tqdm import tqdm

from clock_lab.printing import print_notices

BAR_DELAY, SLOW = 2.0, 15.0  # s; a quicker search shows no bar, and gets no estimate
FIRST_ROUNDS = 3  # that an estimate is made from


class Progress:
    def __init__(self, shown: bool) -> None:
        in_terminal = shown and sys.stderr.isatty()
        self._bar = tqdm(unit="round", delay=BAR_DELAY, leave=False, disable=not in_terminal)
        self._owes_estimate, self._began = shown and not in_terminal, time.monotonic()
        self._done = self._expected = 0

    def expect(self, rounds: int) -> None:
        """The least number of rounds; a search may go on for more."""
        self._expected = rounds

    def advance(self) -> None:
        self._done += 1
        self._bar.total = max(self._expected, self._done)
        self._bar.update()
        seconds = (time.monotonic() - self._began) * self._bar.total / self._done
        if self._owes_estimate and self._done >= FIRST_ROUNDS and seconds > SLOW:
            self._owes_estimate = False
            print_notices([f"tuning takes roughly {seconds:.0f} s; a shorter duration is quicker"])

    def close(self) -> None:
        self._bar.close()
