"""Serving the dashboard: on this machine alone, or to those who sign in."""

import asyncio
import importlib
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

import streamlit as st
from starlette.middleware import Middleware

from spms.api.calls import File, Where, as_path, opened, public
from spms.errors import UserError
from spms.jobs.child import run_in_child
from spms.paths import ROOT
from spms.protocol.demo import start_demo
from spms.ui.access import AUTH_VARIABLE, Access, is_loopback
from spms.ui.sign_ins import Gate
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_names, load_dataset

# Loaded at the start, and not while a visitor waits.
_SLOW = ("spms.ui.shell", "spms.report.charts.style", "spms.report.charts.export")


@public
def app(
    *, host: str = "127.0.0.1", port: int = 8501, auth: File | None = None, demo: bool = True, workspace: Where = None
) -> None:
    """Serve the dashboard until this process is interrupted or terminated. Jobs outlive it.

    Any `host` but a loopback address needs `auth`, a sign-in file. With `demo`, an empty workspace gets the demo.
    """
    place, auth = opened(workspace), as_path(auth) if auth else None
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
    if _in_notebook():  # Streamlit needs an event loop of its own, and can start only once in a process
        flags = ["app", "--host", host, "--port", str(port), "--workspace", str(place.root)]
        return run_in_child(flags + ["--auth", str(auth)] * bool(auth) + ["--no-demo"] * (not demo))
    if demo and not place.read_only:
        start_demo(place)
    for newest in dataset_names(place)[-1:]:  # while the first visitor's browser loads its scripts
        Thread(target=_preload, args=(place, newest), daemon=True).start()
    os.environ["SPMS_WORKSPACE"] = str(place.root)  # how the pages find it
    os.environ[AUTH_VARIABLE] = str(auth.resolve()) if auth else ""
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    who = f", for those who sign in at {names[-1]}" if auth else ""
    print(f"The dashboard is at {url}{who}\nWorkspace: {place.root}\nStop it with Ctrl-C.", flush=True)
    _launch(address, port, names, auth and auth.resolve())


def _in_notebook() -> bool:
    with suppress(RuntimeError):
        return asyncio.get_running_loop().is_running()
    return False


def _launch(address: str, port: int, host_names: list[str], auth: Path | None) -> None:
    """Settings come from .streamlit/config.toml beside app.py, which overrides a user's own."""
    for module in _SLOW:
        importlib.import_module(module)
    settings = {
        "server.address": address,
        "server.port": port,
        "server.allowedHosts": host_names,
        "browser.gatherUsageStats": False,
    }
    if auth:
        settings["secrets.files"] = [str(auth)]
    sys.argv = [str(ROOT / "app.py")]  # Streamlit looks for its settings beside the program that was launched
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # being told to stop is no failure
    # The gate is made once the settings have been read.
    gates = [Middleware(lambda inner: Gate(inner, auth, st.get_option("server.baseUrlPath")))] if auth else []
    with suppress(KeyboardInterrupt):
        st.App(ROOT / "app.py", middleware=gates).run(config=settings)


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
