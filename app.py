"""The dashboard's entry point. Start it with `spms app`."""

from spms.ui.shell import run

run()
