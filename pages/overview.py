"""Overview."""

from spms.ui import show
from spms.ui.shell import page

view = page("Overview")
current = view.require_read()
found = view.workspace.query("FROM scores WHERE dataset = ? AND round = ?", view.dataset, current.number)
show.table(found.drop(columns=["dataset", "round", "simulated"]), name="scores", view=view)
