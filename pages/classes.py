"""Classes."""

from spms.ui import show
from spms.ui.shell import page

view = page("Classes")
current = view.require_read()
found = view.workspace.query(
    "FROM test_predictions WHERE dataset = ? AND round = ?", view.dataset, current.number
)
show.table(found.drop(columns=["dataset", "round", "simulated"]), name="test_predictions", view=view)
