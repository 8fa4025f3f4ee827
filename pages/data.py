"""The dataset's classes, spectra, filter and duplicates, import by upload, and deleting."""

import streamlit as st

from spms.ui.data.dataset import SAVED, classes_tab, duplicates_tab, filter_tab, summary
from spms.ui.data.importing import import_form
from spms.ui.data.spectra import spectra_tab
from spms.ui.deleting import delete_form
from spms.ui.shell import page
from spms.ui.text import plain
from spms.workspace.datasets import load_dataset

TABS = {"Class counts": classes_tab, "Spectra": spectra_tab, "Filter": filter_tab, "Duplicates": duplicates_tab}

view = page("Data", shows_trials=False)
dataset = load_dataset(view.workspace, view.dataset) if view.dataset else None

with st.container():
    if saved := st.session_state.pop(SAVED, None):
        st.toast(f"Saved as “{plain(saved)}”. Next, choose **Start tuning** in the sidebar.", duration="long")
        st.session_state["tab"] = "Class counts"
    if dataset and view.dataset:
        summary(dataset, f"The dataset “{view.dataset}”")
    elif view.working:
        st.markdown("The first dataset is on its way, and appears here by itself.")
    else:
        st.markdown(f"This workspace has no spectra yet. {view.step('Import a file to begin.')}")
        if view.operator and "tab" not in st.query_params:
            st.session_state.setdefault("tab", "Import")

names = [*TABS, "Import", "Delete"] if view.operator else list(TABS)
for name, tab in zip(names, st.tabs(names, key="tab", on_change="rerun", bind="query-params"), strict=True):
    with tab:
        if name == "Import":  # drawn even when closed, so that an upload survives a look at another tab
            import_form(view)
        elif tab.open and not dataset:
            st.caption("Nothing to show until there is a dataset.")
        elif tab.open and name == "Delete":
            delete_form(view, "Delete the dataset")
        elif tab.open and dataset:
            TABS[name](view, dataset)
