"""Which classes are hard, what they are mistaken for, and the spectra behind each mistake."""

import streamlit as st

from spms.report.charts.classes import CELL
from spms.report.files import file_stem
from spms.report.results import Results
from spms.report.sections import classes
from spms.report.sections.classes import Confusions, commonest_mistake, prediction_counts
from spms.ui import show
from spms.ui.classes.confusions import cell_spectra, map_editor
from spms.ui.shell import page, url_choice
from spms.workspace.datasets import category_maps

view = page("Classes", shows_trials=False)
current = view.require_read()
results, maps = Results(view.workspace, current), category_maps(view.workspace, current.dataset)

above = st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    rows = url_choice("Show", ["", *maps], key="map", format_func=lambda name: name or "Every class", width=280)
    confusions = Confusions(prediction_counts(results), maps.get(rows, {}))
    map_editor(view, confusions, rows)
stem = file_stem(results.prefix, rows)
show.sections(classes.hardest(results, confusions, rows, stem), view=view, above=above)

st.subheader("Confusion matrix", anchor=False)
model = url_choice("Model", confusions.models, key="model", format_func=results.terms.name, width=280)
st.markdown("Click a cell to see its spectra below.")
(matrix,) = results.section("", classes.matrix(results, confusions, model, f"{stem}-confusion-{model}")).figures
event = show.figure(matrix, view=view, on_select="rerun", key=f"matrix-{current.id}-{model}-{rows}")
clicked = [(cell["label"], cell["predicted"]) for cell in event.selection.get(CELL, ())]
cell_spectra(view, results, confusions, model, *(clicked or [commonest_mistake(matrix.table)])[0])
