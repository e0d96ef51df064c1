"""The `clock` command: picks a subcommand, and turns a user's mistake into one line."""

import argparse
import gc
import os
import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

from clock_core.errors import InputError, unknown

COMMANDS = {
    "run": "run the clock live, on ROS topics",
    "view": "watch and steer a running simulation in a browser",
    "webots": "run a Webots controller script against the clock",
    "simulate": "run offline, and print step metrics",
    "report": "the same metrics and plot from traces or rosbag2 recordings",
    "sweep": "metrics over a grid of settings",
    "tune": "find gains for a goal, and write them as a scenario",
    "margins": "phase, gain and delay margins of the sampled loop",
    "linearize": "A and B of the plant, for python-control",
    "replay": "run logs through the simulator, and print how far it is from them",
    "identify": "fit inertia, friction, a motor, a servo or any other settings to logs",
    "grade": "mark law files and ROS nodes against a spec of cases and limits",
    "inspect": "print what is derived from a model",
    "gears": "work out a gear train, or find tooth counts for a ratio",
}
LIVE = ("run", "view", "webots")  # these handle signals themselves
INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
BROKEN_PIPE = 141  # the status of a process that SIGPIPE ends
NEEDS_ROS = (
    "`clock {}` needs ROS 2 Jazzy or Kilted, and its wheels are only for Linux on x86-64. Use "
    "WSL 2 or your own ROS; the offline commands, such as `clock simulate`, work here"
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main() -> int:
    _hold_interrupts(True)
    # Our matrices are small, and a pool of BLAS threads takes longer to start than they take.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "win32":  # its pipes would refuse the units' symbols
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8")
    try:
        return dispatch(sys.argv[1:])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except BrokenPipeError:  # as with `clock --help | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"error: {where}{error.strerror or error}", file=sys.stderr)
    except MemoryError:
        print(
            "error: this does not fit in memory; try a shorter run or a smaller input",
            file=sys.stderr,
        )
    except KeyboardInterrupt:
        _hold_interrupts(True)
        return 128 + signal.SIGINT
    return 2


def _hold_interrupts(hold: bool) -> None:
    """Keep Ctrl-C pending while no handler is ready for it. Windows cannot."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if hold else signal.SIG_UNBLOCK, INTERRUPTS)


def dispatch(words: list[str]) -> int:
    name = words[0] if words else "--help"
    if name not in LIVE:
        for number in INTERRUPTS:
            signal.signal(number, signal.default_int_handler)
        _hold_interrupts(False)
    if name in ("-h", "--help", "help"):
        manual = import_module("clock_lab.cli.manual")
        if words[1:] and words[1] in COMMANDS:
            return dispatch([words[1], "--help"])
        print(manual.about(words[1]) if words[1:] else manual.overview(COMMANDS), flush=True)
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    if name in LIVE and not find_spec("rclpy"):
        raise InputError(NEEDS_ROS.format(name))
    gc.disable()  # what imports make lasts, so searching it for garbage only wastes 10 ms
    command = import_module(f"clock_lab.cli.commands.{name}")
    gc.freeze()
    gc.enable()
    parser = Parser(
        prog=f"clock {name}",
        description=command.__doc__,
        epilog="`clock help` lists the settings by topic.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_arguments(parser)
    arguments = parser.parse_intermixed_args(words[1:])
    import_module("clock_lab.cli.arguments").protect_inputs(arguments)
    status = command.execute(arguments)
    sys.stdout.flush()
    return int(status or 0)
