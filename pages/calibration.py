"""Whether each model's confidence can be taken at face value."""

import streamlit as st

from spms.report import catalog, sentences
from spms.report.results import Results
from spms.ui import show
from spms.ui.shell import page

view = page("Calibration", shows_trials=False)
results = Results(view.workspace, view.require_read())

show.answer(sentences.calibration_sentence(results.calibration, results.reliability))
show.figure(catalog.ece_figure(results), view=view)
st.subheader("Reliability diagrams", anchor=False)
show.figure(catalog.reliability_figure(results), view=view)
show.table(results.calibration, name=f"v{results.round.number}-ece", view=view)
