"""Runs the script as Python would, with Webots' `controller` module in reach."""

import os
import runpy
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

from clock_core.errors import InputError
from clock_core.ros.signals import Stop
from clock_lab.printing import print_notices
from clock_lab.webots.link import Link

GRACE = 1.0  # s that a script has after Ctrl-C to call step, and so learn of the end


class ScriptFailed(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


def run_script(script: Path, link: Link, stop: Stop) -> None:
    """Raises ScriptFailed unless the script ends with status 0, or is interrupted."""
    sys.path[:0] = [str(Path(__file__).parent / "script_path"), str(script.parent)]
    sys.argv = [str(script)]
    os.chdir(script.parent)  # as Webots does
    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=_enforce, args=(link, stop), daemon=True).start()
    try:
        runpy.run_path(str(script), run_name="__main__")
        threading._shutdown()  # type: ignore[attr-defined]  # waits for its threads as Python does
    except KeyboardInterrupt:
        print_notices([f"{script.name} was interrupted before it had finished"])
    except SystemExit as request:
        if not isinstance(request.code, int | None):
            print(request.code, file=sys.stderr)
        if request.code:
            raise ScriptFailed(request.code if isinstance(request.code, int) else 1) from None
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


def _enforce(link: Link, stop: Stop) -> None:
    """Interrupt a script on a Ctrl-C that no step tells it of. Otherwise it may finish its work."""
    while True:
        signals = stop.requested
        time.sleep(GRACE)
        if signals > (link.signals_told or 0):
            break
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
