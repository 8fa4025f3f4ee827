"""Whether each model's confidence can be taken at face value."""

from spms.report.results import Results
from spms.report.sections.scores import calibration
from spms.ui import show
from spms.ui.shell import page

view = page("Calibration", shows_trials=False)
show.sections(calibration(Results(view.workspace, view.require_read())), view=view)
