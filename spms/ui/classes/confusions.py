"""The Classes page's parts: the editor of category maps, and the spectra behind a cell of the matrix."""

from functools import partial

import pandas as pd
import streamlit as st

from spms.explore.clusters import average
from spms.protocol.shown import Changed
from spms.report.charts.spectra import spectrum_table, sticks
from spms.report.parts import Figure
from spms.report.results import Results
from spms.report.sections.classes import Confusions, cell_particles, fold_labels
from spms.report.sentences import counted
from spms.ui import show
from spms.ui.actions import action_button, close_dialog, dialog
from spms.ui.session.selection import choose
from spms.ui.session.view import View
from spms.ui.text import plain
from spms.workspace.datasets import MAX_NAME, category_maps, load_dataset, save_categories

_SINGLE_PARTICLES = 200  # offered one by one; the table has them all


def map_editor(view: View, confusions: Confusions, name: str) -> None:
    """A button that opens the selected map, or an empty one."""
    if view.operator:
        edit = partial(_edit_map, view, name, dict(confusions.categories))
        action_button("Edit categories" if name else "Group into categories", edit, icon=":material/category:")


@dialog("Categories")
def _edit_map(view: View, opened: str, categories: dict[str, str]) -> None:
    dataset = view.require_dataset()
    classes = load_dataset(view.workspace, dataset).classes
    with st.form("categories", border=False, enter_to_submit=False):
        name = st.text_input("Name of the map", opened, max_chars=MAX_NAME, placeholder="Broad types").strip()
        st.caption(
            "Give classes the same category, such as soil or mineral, to count them as one. A class left "
            "blank stays on its own. Saving under an existing name replaces that map."
        )
        edited = st.data_editor(
            pd.DataFrame({"label": classes, "category": [categories.get(label, "") for label in classes]}),
            column_config={"label": st.column_config.Column("Class", disabled=True), "category": "Category"},
            hide_index=True,
        )
        with st.container(horizontal=True):
            save = st.form_submit_button("Save", type="primary")
            delete = bool(categories) and st.form_submit_button("Delete this map")
    typed = edited.set_index("label")["category"].fillna("").str.strip()
    chosen = {} if delete else {str(label): category for label, category in typed.items() if category}
    if save and not (name and chosen):
        st.error("Name the map, and give at least one class a category.")
    elif save or delete:
        with view.workspace.locked(write=True):
            view.shown.require_dataset(view.workspace)
            if category_maps(view.workspace, dataset).get(opened, {}) != categories:
                raise Changed(f"the map “{opened}” has been changed elsewhere")
            save_categories(view.workspace, dataset, opened if delete else name, chosen)
        choose("map", name if chosen else "")
        close_dialog()


def cell_spectra(view: View, results: Results, confusions: Confusions, model: str, true: str, predicted: str) -> None:
    """The cell's particles beside both classes' averages. Only this round's read test fold is shown."""
    particles = cell_particles(results, model, confusions.members(true), confusions.members(predicted))
    if particles.empty:  # the map has changed since the click
        return
    dataset, fold = load_dataset(view.workspace, results.round.dataset), fold_labels(results, model)
    st.subheader(plain(f"{true}, called {predicted}"), anchor=False)
    n_particles = counted(len(particles), "test particle")
    st.markdown(f"{plain(results.terms.name(model))} puts {n_particles} in this cell with at least one of its seeds.")
    single = st.selectbox(
        "Spectrum",
        [None, *particles.index[:_SINGLE_PARTICLES]],
        format_func=lambda at: "Their average" if at is None else f"Particle {particles['particle_id'][at]}",
        width=280,
    )
    panels = {f"This cell: average of {n_particles}": particles["row"]}
    if single is not None:
        panels = {f"Particle {particles['particle_id'][single]}": particles["row"][[single]]}
    for name in dict.fromkeys([true, predicted]):
        rows = fold.loc[fold["label"].isin(confusions.members(name)), "row"]
        if len(rows):
            panels[f"{name}: average of its {counted(len(rows), 'test particle')}"] = rows
    # Every particle counts the same, whatever its total signal; an average has their mean total.
    members = [dataset.x[rows.to_numpy()] for rows in panels.values()]
    spectra = spectrum_table([average(x) * x.sum(axis=1).mean() for x in members], dataset.peaks, list(panels))
    prefix = f"{results.prefix}-cell"
    show.figure(Figure(f"{prefix}-spectra", spectra, partial(sticks, spectra)), view=view)
    show.table(particles.drop(columns="row"), name=f"{prefix}-particles", view=view)
