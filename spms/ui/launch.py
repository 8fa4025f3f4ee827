"""Starting Streamlit inside this process."""

import importlib
from contextlib import suppress
from pathlib import Path

from streamlit.web.cli import main

from spms.paths import ROOT

_SLOW = ("spms.ui.shell", "spms.report.catalog", "spms.charts.export")  # loaded now, not while a visitor waits


def launch(address: str, port: int, host_names: list[str], auth: Path | None) -> None:
    """Settings come from .streamlit/config.toml beside app.py, which overrides a user's own."""
    for module in _SLOW:
        importlib.import_module(module)
    options = [f"--server.address={address}", f"--server.port={port}", "--browser.gatherUsageStats=false"]
    options += [f"--server.allowedHosts={name}" for name in host_names]
    options += [f"--secrets.files={auth}"] if auth else []
    with suppress(KeyboardInterrupt):
        main(["run", str(ROOT / "app.py"), *options], prog_name="streamlit", standalone_mode=False)
