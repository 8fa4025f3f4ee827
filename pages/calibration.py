"""Calibration."""

from spms.ui import show
from spms.ui.shell import page

view = page("Calibration")
current = view.require_read()
found = view.workspace.query("FROM reliability WHERE dataset = ? AND round = ?", view.dataset, current.number)
show.table(found.drop(columns=["dataset", "round", "simulated"]), name="reliability", view=view)
