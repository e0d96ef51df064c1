"""The `clock` command: picks a subcommand, and turns a user's mistake into one line."""

import argparse
import os
import signal
import sys
from importlib import import_module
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
    "identify": "fit inertia, gravity and friction to a log",
    "grade": "mark law files and ROS nodes against a spec of cases and limits",
    "inspect": "print what is derived from a model",
    "gears": "work out a gear train, or find tooth counts for a ratio",
}
LIVE = ("run", "view", "webots")  # these handle signals themselves
INTERRUPTS = (signal.SIGINT, signal.SIGTERM)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main() -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    # Our matrices are small, and a pool of BLAS threads takes longer to start than they take.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return dispatch(sys.argv[1:])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except BrokenPipeError:  # as with `clock --help | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"error: {where}{error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
        return 128 + signal.SIGINT
    return 2


def dispatch(words: list[str]) -> int:
    name = words[0] if words else "--help"
    if name not in LIVE:
        for number in INTERRUPTS:
            signal.signal(number, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, INTERRUPTS)
    if name in ("-h", "--help", "help"):
        print(import_module("clock_lab.cli.manual").overview(COMMANDS), flush=True)
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command = import_module(f"clock_lab.cli.commands.{name}")
    parser = Parser(
        prog=f"clock {name}",
        description=command.__doc__,
        epilog="`clock --help` lists the settings.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_arguments(parser)
    arguments = parser.parse_intermixed_args(words[1:])
    import_module("clock_lab.cli.arguments").protect_inputs(arguments)
    status = command.execute(arguments)
    sys.stdout.flush()
    return int(status or 0)
