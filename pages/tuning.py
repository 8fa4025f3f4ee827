"""Tuning."""

from spms.ui import show
from spms.ui.shell import page

view = page("Tuning")
current = view.require_round()
found = view.workspace.query("FROM trials WHERE dataset = ? AND round = ?", view.dataset, current.number)
show.table(found.drop(columns=["dataset", "round", "simulated"]), name="trials", view=view)
