"""Watch and steer a running simulation in a browser, until Ctrl-C.

clock view
clock view namespace:=left --port 9000
clock run --view                               # the simulation and its view in one
"""

import io
import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import ExitStack, redirect_stderr

from clock_bringup.experiment.scenario import DEFAULTS
from clock_bringup.launching.live import joined
from clock_core.errors import InputError
from clock_core.ros.process import stop_on_signal
from clock_lab.browser.link import ViewerNode
from clock_lab.browser.server import DEFAULT_PORT, HOST, serving
from clock_lab.browser.viewer import Viewer
from clock_lab.cli.arguments import add_settings, read_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument(
        "--port",
        type=int,
        default=DEFAULT_PORT,
        help=f"serve here, or on the next free port; 0 is any (default: {DEFAULT_PORT})",
    )
    parser.add_argument("--attached", action="store_true", help=SUPPRESS)  # by `clock run --view`


def execute(arguments: Namespace) -> None:
    parent = os.getppid()
    with stop_on_signal() as stop, ExitStack() as stack:
        given = read_settings(arguments.settings)
        settings = DEFAULTS.updated(given)
        if others := sorted(given.keys() - {"namespace", "network"}):
            raise InputError(f"give {others[0]} to `clock run`; a view takes namespace and network")
        # A parent that died during the imports has been replaced by one from another group.
        if stop.requested or (arguments.attached and os.getpgid(parent) != os.getpgrp()):
            return
        site = stack.enter_context(serving(arguments.port))
        with redirect_stderr(io.StringIO() if arguments.attached else sys.stderr):
            nodes = stack.enter_context(joined(settings))
        link = ViewerNode(settings["namespace"])
        nodes.append(link)
        viewer = Viewer(site, link)
        print(f"view: http://{HOST}:{site.server.get_port()}", flush=True)
        viewer.run(
            until=lambda: stop.requested > 0 or (arguments.attached and os.getppid() != parent)
        )
