"""The web server: viser on loopback, open to its own page only."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection
from queue import SimpleQueue
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import unquote

import rich
import viser
from websockets.asyncio import server as websocket_server
from websockets.http11 import Request, Response

from clock_core.errors import InputError

HOST = "127.0.0.1"
DEFAULT_PORT = 8080
PORTS_TO_TRY = 100
LOCAL_NAMES = (HOST, "localhost")
# No other page may frame this one, and this one may fetch from nowhere else.
POLICY = "frame-ancestors 'none'; connect-src 'self' blob: data:"
ENTRY_HEADER = "Clock-Entry"  # a browser lets no other site's page add a header of its own


class Site(NamedTuple):
    server: viser.ViserServer
    entries: SimpleQueue[list[str]]  # the words of each entry that entries.js has sent


@contextmanager
def serving(port: int) -> Iterator[Site]:
    """Serve on `port`, or on the next one that is free."""
    rich.get_console().quiet = True  # viser's banner and farewell
    entries: SimpleQueue[list[str]] = SimpleQueue()
    # viser checks no origins and has no hook for it, so ours goes in where viser opens its socket.
    guarded = partial(websocket_server.serve, process_response=partial(_respond, entries))
    with patch.object(websocket_server, "serve", guarded):
        server = viser.ViserServer(HOST, _free_port(port), label="Controls", verbose=False)
    try:
        _check_guard(server.get_port())
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        yield Site(server, entries)
    finally:
        server.stop()


def _free_port(first: int) -> int:
    """viser searches too, but hangs if it finds none."""
    if not 0 <= first <= 65535:
        raise InputError(f"--port must be from 0 to 65535, not {first}")
    ports = range(first, min(first + PORTS_TO_TRY, 65536))
    for port in ports:
        with suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise InputError(f"cannot listen on a port from {first} to {ports[-1]}; choose another --port")


def _check_guard(port: int) -> None:
    """Ask our own server for its page in another site's name, before it has any controls."""
    with closing(HTTPConnection(HOST, port, timeout=30)) as connection:
        connection.request("GET", "/", headers={"Origin": "http://other.invalid"})
        status = connection.getresponse().status
    if status != HTTPStatus.FORBIDDEN:
        raise InputError(
            f"the view will not start: with viser {viser.__version__}, other sites' pages could "
            "steer the run; install viser 1.1"
        )


def _respond(
    entries: SimpleQueue[list[str]],
    connection: websocket_server.ServerConnection,
    request: Request,
    response: Response,
) -> Response:
    """Take entries, and refuse other sites' pages, which may open a WebSocket to any address.

    The host is checked as well, since a site can point a name of its own at 127.0.0.1. Its port is
    free to differ, as it does behind an SSH tunnel.
    """
    host = ",".join(request.headers.get_all("Host"))
    origins = set(request.headers.get_all("Origin"))
    if host.partition(":")[0] not in LOCAL_NAMES or origins - {f"http://{host}"}:
        return connection.respond(HTTPStatus.FORBIDDEN, f"Open this page at {HOST}.\n")
    for entry in request.headers.get_all(ENTRY_HEADER):
        entries.put([unquote(word) for word in entry.split("/")])
        response = connection.respond(HTTPStatus.OK, "")
    response.headers["Content-Security-Policy"] = POLICY
    return response
