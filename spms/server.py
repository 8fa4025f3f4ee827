"""Serving the dashboard: on this machine alone, or to those who sign in."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

from spms.access import AUTH_VARIABLE, Access, is_loopback
from spms.errors import UserError
from spms.protocol.demo import start_demo
from spms.ui.launch import launch
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_names, load_dataset


def serve(workspace: Workspace, *, host: str, port: int, demo: bool, auth: Path | None = None) -> None:
    """Serve from this process until it is interrupted or terminated. Jobs outlive it."""
    if not auth and not is_loopback(host):
        raise UserError(
            f"Without sign-in the dashboard serves this machine only, and {host!r} is not a loopback address. "
            "Give a sign-in file with --auth, or leave out --host and use an SSH tunnel."
        )
    if auth and auth.suffix != ".toml":
        raise UserError(f"The sign-in file {auth} must have the ending .toml.")
    address = "127.0.0.1" if host.lower() == "localhost" else host
    names = ["localhost", "127.0.0.1", "::1", Access.read(auth).host if auth else address]
    _check_free(address, port)
    if demo and not workspace.read_only:
        start_demo(workspace)
    for newest in dataset_names(workspace)[-1:]:  # while the first visitor's browser loads its scripts
        Thread(target=_preload, args=(workspace, newest), daemon=True).start()
    os.environ["SPMS_WORKSPACE"] = str(workspace.root)  # how the pages find it
    os.environ[AUTH_VARIABLE] = str(auth.resolve()) if auth else ""
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    who = f", for those who sign in at {names[-1]}" if auth else ""
    print(f"The dashboard is at {url}{who}\nWorkspace: {workspace.root}\nStop it with Ctrl-C.", flush=True)
    launch(address, port, names, auth and auth.resolve())


def _preload(workspace: Workspace, name: str) -> None:
    with suppress(UserError):  # the page that needs it says why
        load_dataset(workspace, name)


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
