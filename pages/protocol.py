"""Protocol."""

from spms.ui import show
from spms.ui.shell import page

view = page("Protocol")
current = view.require_round()
found = view.workspace.query("FROM ledger WHERE dataset = ? AND round = ?", view.dataset, current.number)
show.table(found.drop(columns=["dataset", "round", "simulated"]), name="ledger", view=view)
