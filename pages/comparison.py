"""Mean Teacher vs control."""

from spms.ui import show
from spms.ui.shell import page

view = page("Mean Teacher vs control")
current = view.require_read()
found = view.workspace.query("FROM comparisons WHERE dataset = ? AND round = ?", view.dataset, current.number)
show.table(found.drop(columns=["dataset", "round", "simulated"]), name="comparisons", view=view)
