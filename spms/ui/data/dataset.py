"""A dataset on the Data page: its summary, classes, filter and duplicates, and saving a new one."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st
from numpy.typing import NDArray

from spms.data.dataset import Dataset, refilter
from spms.data.filter import Filter, alerts, drop_counts
from spms.protocol.rounds import sealed
from spms.report.charts.counts import count_bars, drop_bars, funnel_table
from spms.report.importing import holdings
from spms.ui import show
from spms.ui.session.selection import choose
from spms.ui.session.view import View, errors_inline
from spms.ui.text import plain
from spms.workspace.datasets import MAX_NAME, save_dataset

POOL = "(unlabeled)"
MAX_ROWS = 1_000  # of a table of particles on the page
SAVED = "saved_dataset"  # a key of the session state, set for the run after a save


def summary(dataset: Dataset, subject: str) -> None:
    """The dataset in a sentence."""
    dropped = f"The filter dropped {(~dataset.kept).sum():,} of {len(dataset.kept):,}."
    st.markdown(
        f"{plain(subject)} holds {holdings(dataset, stress='**')}. {dropped} Scores are on {plain(dataset.scored_on)}."
    )


def cautions(dataset: Dataset) -> None:
    """All that a user must know before trusting a score on the dataset."""
    if warnings := dataset.warnings():
        st.warning("  \n".join(map(plain, warnings)), icon=":material/warning:")
    if notes := [note for note in (dataset.grouping_note, *dataset.reading_notes) if note]:
        st.info("  \n".join(map(plain, notes)), icon=":material/info:")


def visible(view: View, dataset: Dataset) -> NDArray[np.bool_]:
    """The kept rows that may be shown with their labels. Says how many may not."""
    hidden = sealed(view.workspace, dataset) & dataset.kept
    if hidden.any():
        st.caption(f":material/lock: {hidden.sum():,} spectra of a sealed test fold are hidden here until it is read.")
    return dataset.kept & ~hidden


def particle_table(particles: pd.DataFrame) -> pd.DataFrame:
    """Particles as a user knows them, without the columns that are empty."""
    shown = particles[["particle_id", "label", "time", "size", "n_peaks", "signal"]].dropna(axis=1, how="all")
    return shown.replace({"label": {"": POOL}}).rename(columns={"n_peaks": "nonzero_peaks", "signal": "total_signal"})


def classes_tab(view: View, dataset: Dataset) -> None:
    cautions(dataset)
    sizes = dataset.class_sizes.sort_values("spectra", ascending=False, kind="stable")
    if sizes.empty:
        st.info("This dataset has no labeled spectra.")
        return
    counts = sizes["spectra"]
    table = pd.DataFrame({"particles": counts, "percent": (100 * counts / counts.sum()).round(1)})
    table = table.assign(separate_groups=sizes["bundles"], set_aside=~sizes["usable"]).reset_index()
    show.chart(count_bars(table.assign(muted=table["set_aside"])), table, name="class counts", view=view)
    show.table(table if table["set_aside"].any() else table.drop(columns="set_aside"), name="classes", view=view)
    st.caption("Separate groups are what a split can part: identical spectra, and particles of one group, count once.")


def filter_tab(view: View, dataset: Dataset) -> None:
    rules = _rules(dataset, key=f"filter_{view.dataset}")
    particles = dataset.particles
    changed = rules != dataset.filter
    counts = drop_counts(particles["label"], rules.dropped_by(particles)) if changed else dataset.filter_counts
    funnel = funnel_table(counts)
    imported, left = funnel["particles"].iloc[[0, -1]]
    st.markdown(f"This filter {'would keep' if changed else 'keeps'} **{left:,} of {imported:,}** particles.")
    if found := alerts(counts):
        st.warning("  \n".join(map(plain, found)), icon=":material/warning:")
    if changed and view.operator:
        with errors_inline():
            name = f"{view.dataset} refiltered"
            if save_as(view, lambda: refilter(dataset, rules), name, button="Save as a new dataset"):
                st.rerun()
    else:
        saving = "You can then save" if view.operator else "An operator can save"
        st.caption(f"Change a rule to see what it would drop. {saving} the result as a new dataset.")
    counts = counts.replace({"label": {"": POOL}})
    show.chart(count_bars(funnel, by="stage", title="Stage"), funnel, name="filter funnel", view=view)
    show.chart(drop_bars(counts), counts, name="drops by class", view=view)
    show.table(counts, name="filter counts", view=view)


def _rules(dataset: Dataset, *, key: str) -> Filter:
    own, no_sizes = dataset.filter, bool(dataset.particles["size"].isna().all())
    peaks, signal, smallest, largest = st.columns(4)
    size_help = "This dataset has no sizes." if no_sizes else "In the file's unit. A particle of unknown size passes."
    min_peaks = peaks.number_input("Fewest nonzero peaks", 1, value=own.min_peaks, key=f"{key}_peaks")
    min_signal = signal.number_input(
        "Least total signal", 0.0, value=float(own.min_signal), step=_step(dataset.particles["signal"]), format="%g",
        key=f"{key}_signal", help="The sum of a spectrum's intensities, in the file's unit.",
    )  # fmt: skip
    sizes = {"Smallest size": (smallest, own.min_size), "Largest size": (largest, own.max_size)}
    min_size, max_size = (
        box.number_input(
            title, 0.0, value=value, step=_step(dataset.particles["size"]), format="%g", placeholder="No limit",
            disabled=no_sizes, key=f"{key}_{title}", help=size_help,
        )
        for title, (box, value) in sizes.items()
    )  # fmt: skip
    return Filter(min_peaks, min_signal, min_size, max_size)


def _step(values: pd.Series) -> float:
    """A power of ten near a tenth of a typical value, whatever the unit."""
    typical = values.mean()
    return float(10 ** np.round(np.log10(typical) - 1)) if typical > 0 else 1.0


def duplicates_tab(view: View, dataset: Dataset) -> None:
    kept = dataset.particles.loc[dataset.kept, ["label", "duplicate"]]
    copies = np.bincount(kept["duplicate"])
    repeated = copies[kept["duplicate"]] > 1
    if not repeated.any():
        st.markdown("No two spectra are identical.")
        return
    conflicts = dataset.conflicts
    st.markdown(
        f"**{repeated.sum():,} particles** share their spectrum with another, in {(copies > 1).sum():,} sets; "
        f"**{f'{len(conflicts):,}' if len(conflicts) else 'none'}** of them carry conflicting labels. "
        "A particle is known by its id with its time, or by its spectrum, even if that was rescaled, rounded or "
        "transformed."
    )
    table = kept.loc[repeated, "label"].replace("", POOL).value_counts().reset_index(name="particles")
    show.chart(count_bars(table), table, name="duplicates by class", view=view)
    allowed = visible(view, dataset)
    for title, name, rows in (
        ("Conflicting labels", "conflicts", conflicts.index),
        ("Identical spectra", "duplicates", kept.index[repeated]),
    ):
        if len(rows := rows[allowed[rows]]):
            st.subheader(title, anchor=False)
            found = dataset.particles.loc[rows].sort_values("duplicate", kind="stable")
            listing = particle_table(found)
            listing.insert(0, "set", pd.factorize(found["duplicate"])[0] + 1)
            show.table(listing, name=name, view=view)


def save_as(view: View, dataset: Callable[[], Dataset], suggestion: str, *, button: str) -> bool:
    """Ask for a name. True once the dataset is saved and selected; the caller then runs the page again."""
    with st.form(button, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Dataset name", suggestion[:MAX_NAME], max_chars=MAX_NAME, width=360).strip()
        if not st.form_submit_button(button, type="primary"):
            return False
    with st.spinner("Saving"):
        save_dataset(view.workspace, name, dataset())
    choose("dataset", name)
    choose("round", None)
    st.session_state[SAVED] = name
    return True
