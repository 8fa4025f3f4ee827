"""Which classes are hard, what they are mistaken for, and the spectra behind each mistake."""

import streamlit as st

from spms.report import catalog, sentences
from spms.report.charts.classes import CELL
from spms.report.classes import Confusions, commonest_mistake
from spms.report.files import file_stem
from spms.report.terms import title
from spms.ui.classes.confusions import cached_counts, cell_spectra, map_editor
from spms.ui.results import RoundPage
from spms.ui.shell import page, url_choice
from spms.workspace.datasets import category_maps

view = page("Classes", shows_trials=False)
current = view.require_read()
shown = RoundPage(view, current)
results, maps = shown.results, category_maps(view.workspace, current.dataset)

opening = st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    rows = url_choice("Show", ["", *maps], key="map", format_func=lambda name: name or "Every class", width=280)
    confusions = Confusions(cached_counts(results, current.id), maps.get(rows, {}))
    map_editor(view, confusions, rows)
with opening:
    shown.answer(sentences.classes_sentence(confusions.scores, "category" if rows else "class"))
stem = file_stem(f"v{current.number}", rows)
shown.figure(catalog.heatmap_figure(confusions, f"{stem}-class-f1"))
with st.expander("F1 as a table"):
    shown.table(confusions.wide_scores, f"{stem}-f1-table")

st.subheader("Confusion matrix", anchor=False)
model = url_choice("Model", confusions.models, key="model", format_func=title, width=280)
st.markdown("Click a cell to see its spectra below.")
matrix = catalog.confusion_figure(confusions, model, f"{stem}-confusion-{model}")
event = shown.figure(matrix, on_select="rerun", key=f"matrix-{current.id}-{model}-{rows}")
clicked = [(cell["label"], cell["predicted"]) for cell in event.selection.get(CELL, ())]
cell_spectra(view, results, confusions, model, *(clicked or [commonest_mistake(matrix.table)])[0])
