"""The round's method against its control, its twin and itself without the pool, and a user's estimator likewise."""

import streamlit as st

from spms.report.results import Results
from spms.report.sections import comparison
from spms.report.verdicts import lost_arms
from spms.ui import show
from spms.ui.shell import PAGES, page
from spms.ui.text import plain

view = page(PAGES["comparison"], shows_trials=False)
current = view.require_round()
results = Results(view.workspace, current)

if results.pairings:
    show.sections(comparison.opening(results), view=view)
else:
    lacks = f"Round {current.number} does not hold both {' and '.join(results.terms.headline_pair)}."
    step = view.step("Choose another round, or **Start tuning** in the sidebar with both among the models.")
    said = plain(f"{lacks} {lost_arms(current)}")
    st.info(said if current.tuning and current.tuning.estimators else f"{said} {step}", icon=":material/info:")
show.sections(comparison.by_round([Results(view.workspace, each) for each in view.rounds], current), view=view)
if current.state == "read":
    show.sections(comparison.outer_folds(results), view=view)
show.sections(comparison.fit_by_fit(results), view=view)
if results.pairings:
    view.require_read()
