"""Starting Streamlit inside this process."""

import importlib
from contextlib import suppress

from streamlit.web.cli import main

from spms.paths import ROOT


def launch(address: str, port: int) -> None:
    """Settings come from .streamlit/config.toml beside app.py, which overrides a user's own."""
    for slow in (
        "spms.ui.shell",
        "spms.report.catalog",
        "spms.charts.export",
    ):  # now, rather than while the first visitor waits
        importlib.import_module(slow)
    hosts = [f"--server.allowedHosts={name}" for name in ("localhost", address)]
    arguments = ["run", str(ROOT / "app.py"), f"--server.address={address}", f"--server.port={port}", *hosts]
    with suppress(KeyboardInterrupt):
        main(arguments, prog_name="streamlit", standalone_mode=False)
