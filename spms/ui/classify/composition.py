"""The Classify page's composition: in all, by time and by size."""

from functools import partial

import streamlit as st

from spms.classify.classified import Classified
from spms.report.charts.composition import overall, stacked
from spms.report.files import csv_bytes, file_stem
from spms.ui import show
from spms.ui.classify.classifier import Classifier
from spms.ui.session.uploads import remembered
from spms.ui.session.view import errors_inline
from spms.ui.text import plain
from spms.workspace.datasets import category_maps

_TIME_BINS = {
    "1min": "1 minute",
    "10min": "10 minutes",
    "30min": "30 minutes",
    "1h": "1 hour",
    "6h": "6 hours",
    "1d": "1 day",
}
_CUTS = {"all": "All particles", "time": "By time", "size": "By size"}
_SHOWN = {
    "all": ["name", "particles", "fraction", "low", "high", "corrected", "corrected_low", "corrected_high"],
    "time": ["time_start", "time_end", "name", "particles", "total", "fraction", "low", "high"],
    "size": ["size_low", "size_high", "name", "particles", "total", "fraction", "low", "high"],
}
_SHARES = {
    "fraction": "Counted", "low": "95% low", "high": "95% high",
    "corrected": "Corrected", "corrected_low": "Corrected, 95% low", "corrected_high": "Corrected, 95% high",
}  # fmt: skip
_TITLES = {"name": "Class", "particles": "Particles", "total": "In the bin", "time_start": "From", "time_end": "To"}


def composition_tab(classifier: Classifier, sample: Classified) -> None:
    view = classifier.view
    maps = category_maps(view.workspace, str(view.dataset))
    present = {
        "all": True,
        "time": sample.particles["time"].notna().any(),
        "size": (sample.particles["size"] > 0).any(),
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):
        cut = st.segmented_control(
            "Show", [cut for cut in _CUTS if present[cut]], default="all", required=True,
            format_func=_CUTS.__getitem__, label_visibility="collapsed",
        )  # fmt: skip
        chosen = st.selectbox("Group into", maps, None, placeholder="Single classes", width=220) if maps else None
        time_bin = None
        if cut == "time":
            time_bin = st.selectbox(
                "Time bin", _TIME_BINS, None, _TIME_BINS.__getitem__, placeholder="Automatic", width=160
            )
    categories = maps[chosen] if chosen else {}
    with errors_inline():
        inputs = (sample, tuple(categories.items()), time_bin)
        table = remembered("composition", inputs, lambda: sample.composition(categories, time_bin))
        rows = table[table["by"] == cut]
        name = "composition" if cut == "all" else f"composition by {cut}"
        show.chart((overall if cut == "all" else stacked)(rows), rows, name=name, view=view)
        if cut != "all":
            note = "Counted labels. A bin without particles is blank, and one with fewer than ten is faint."
        elif reason := rows["withheld"].iloc[0]:
            note = f"Lines are 95% intervals of counting alone. Corrected fractions are withheld. {reason}"
        else:
            note = (
                "Lines are 95% intervals. Corrected fractions undo the errors that the model made on held-out "
                "training spectra, false unknowns among them, and their intervals allow for how well those are known."
            )
        st.caption(
            f"{plain(note)} Fractions are of the particles that the instrument detected, not of those in the air."
        )
        number = st.column_config.NumberColumn
        st.dataframe(
            rows.assign(**(100 * rows[list(_SHARES)]))[_SHOWN[cut]].dropna(axis="columns", how="all"),
            hide_index=True,
            placeholder="–",
            column_config={
                **_TITLES,
                **{column: number(title, format="%.1f%%") for column, title in _SHARES.items()},
                "size_low": number("Size from", format="%.3g"),
                "size_high": number("Size to", format="%.3g"),
            },
        )
        st.download_button(
            "Download composition", partial(csv_bytes, table, simulated=view.simulated),
            f"{file_stem(view.dataset, 'composition')}.csv", "text/csv", icon=":material/download:", on_click="ignore",
            help="In all, by time and by size, as `spms classify --composition` writes it.",
        )  # fmt: skip
