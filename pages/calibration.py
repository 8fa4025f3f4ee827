"""Whether each model's confidence can be taken at face value."""

from spms.report.sections.calibration import calibration
from spms.ui import show
from spms.ui.shell import page

view = page("Calibration", shows_trials=False)
show.sections(calibration(view.results(view.require_read())), view=view)
