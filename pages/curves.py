"""Training curves."""

from spms.ui import show
from spms.ui.shell import page

view = page("Training curves")
current = view.require_round()
found = view.workspace.query("FROM curves WHERE dataset = ? AND round = ?", view.dataset, current.number)
show.table(found.drop(columns=["dataset", "round", "simulated"]), name="curves", view=view)
