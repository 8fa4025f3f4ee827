"""Whether each model's confidence can be taken at face value."""

import streamlit as st

from spms.report import catalog, sentences
from spms.ui.results import RoundPage
from spms.ui.shell import page

view = page("Calibration", shows_trials=False)
shown = RoundPage(view, view.require_read())
results = shown.results

shown.answer(sentences.calibration_sentence(results.calibration, results.reliability))
shown.figure(catalog.ece_figure(results))
st.subheader("Reliability diagrams", anchor=False)
shown.figure(catalog.reliability_figure(results))
shown.table(results.calibration, f"v{results.round.number}-ece")
