"""Runs the script as Python would, with Webots' `controller` module in reach."""

import gc
import os
import runpy
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import Executor
from pathlib import Path

from clock_core.errors import InputError
from clock_core.ros.process import Stop
from clock_lab.results import print_notices
from clock_lab.webots.world import ScriptNode

GRACE = 1.0  # s that a script has after Ctrl-C to call step, and so learn of the end


class ScriptFailed(Exception):
    """The script ended with an exit status other than 0."""

    def __init__(self, status: int) -> None:
        self.status = status


def run_script(script: Path, link: ScriptNode, stop: Stop) -> None:
    """Run the script. Raise ScriptFailed for its failure, and InputError for the run's."""
    sys.path[:0] = [str(Path(__file__).parent / "script_path"), str(script.parent)]
    sys.argv = [str(script)]
    os.chdir(script.parent)  # as Webots does
    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=_interrupt_on_signal, args=(link, stop), daemon=True).start()
    ours = set(threading.enumerate())
    try:
        _run_main(script)
        _wait_for_threads(ours)
    except KeyboardInterrupt:
        print_notices([f"{script.name} was interrupted before it had finished"])
    except SystemExit as request:
        if isinstance(request.code, int):
            raise ScriptFailed(request.code) from None
        print(request.code, file=sys.stderr)
        raise ScriptFailed(1) from None
    except InputError as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(script)
        ]
        raise InputError(f"{script.name}, line {lines[-1]}: {error}") from None
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(script):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        raise ScriptFailed(1) from None
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    if link.failure:
        raise link.failure


def _run_main(script: Path) -> None:
    """Run the script's main thread. An exit with status 0 is a return."""
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as request:
        if request.code not in (0, None):
            raise


def _wait_for_threads(ours: set[threading.Thread]) -> None:
    """Wait for the script's threads, as Python does at exit, since one may do the stepping."""
    while threads := [t for t in threading.enumerate() if not t.daemon and t not in ours]:
        for pool in gc.get_objects():  # a pool's idle workers end only when it is shut down
            if issubclass(type(pool), Executor):
                pool.shutdown()
        for thread in threads:
            thread.join()


def _interrupt_on_signal(link: ScriptNode, stop: Stop) -> None:
    """Interrupt the script if it does not call `step` soon after Ctrl-C, or on a second one."""
    while True:
        signals = stop.requested
        time.sleep(GRACE)
        if signals > (link.signals_told or 0):
            break
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
