"""Starting Streamlit inside this process."""

import importlib
import signal
import sys
from contextlib import suppress
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from spms.paths import ROOT
from spms.sign_ins import Gate

_SLOW = ("spms.ui.shell", "spms.report.catalog", "spms.report.charts.export")  # loaded now, not while a visitor waits


def launch(address: str, port: int, host_names: list[str], auth: Path | None) -> None:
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
    with suppress(KeyboardInterrupt):
        st.App(ROOT / "app.py", middleware=[Middleware(_gate, auth)] if auth else []).run(config=settings)


def _gate(app: ASGIApp, auth: Path) -> Gate:
    """Called once the settings have been read."""
    return Gate(app, auth, st.get_option("server.baseUrlPath"))
