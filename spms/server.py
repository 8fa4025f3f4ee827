"""Serving the dashboard on this machine."""

import ipaddress
import os
import socket
import sys

from spms.errors import UserError
from spms.protocol.demo import start_demo
from spms.ui.launch import launch
from spms.workspace.database import Workspace


def serve(workspace: Workspace, *, host: str, port: int, demo: bool) -> None:
    """Serve from this process until it is interrupted or terminated. Jobs outlive it."""
    address = _loopback(host)
    _check_free(address, port)
    if demo:
        start_demo(workspace)
    os.environ["SPMS_WORKSPACE"] = str(workspace.root)  # how the pages find it
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    print(f"The dashboard is at {url}\nWorkspace: {workspace.root}\nStop it with Ctrl-C.", flush=True)
    launch(address, port)


def _loopback(host: str) -> str:
    try:
        address = ipaddress.ip_address("127.0.0.1" if host.lower() == "localhost" else host)
    except ValueError:
        address = None
    if address is None or not address.is_loopback:
        raise UserError(
            f"The dashboard has no sign-in, so it serves this machine only, and {host!r} is not a loopback "
            "address. Leave out --host; from another machine, reach it through an SSH tunnel."
        )
    return str(address)


def _check_free(address: str, port: int) -> None:
    if not 0 < port < 2**16:
        raise UserError(f"A port is a number from 1 to 65535, got {port}.")
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        if sys.platform != "win32":  # there the option would let two servers share a port
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((address, port))
        except OSError as error:
            raise UserError(
                f"Cannot serve on port {port} of {address}: {error.strerror}. If the dashboard is running "
                "already, open that one; else choose another port with --port."
            ) from error
