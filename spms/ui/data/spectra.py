"""The Data page's spectra: choosing particles, their class averages, and one particle at a time."""

from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.data.dataset import Dataset
from spms.data.ions import candidate_ions
from spms.report.charts.spectra import spectrum_table, sticks
from spms.report.parts import Figure
from spms.ui import show
from spms.ui.data.dataset import MAX_ROWS, POOL, particle_table, visible
from spms.ui.session.view import View

_MAX_PANELS = 8
_AVERAGES, _SINGLE = "Class averages", "Single particles"


def spectra_tab(view: View, dataset: Dataset) -> None:
    key = f"spectra_{view.dataset}"
    labels, matching = _selection(dataset, key=key)
    rows = np.flatnonzero(matching & visible(view, dataset))
    if not len(rows):
        st.info("No particle matches. Widen the selection.", icon=":material/info:")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        mode = st.segmented_control(
            "Show", [_AVERAGES, _SINGLE], default=_AVERAGES, required=True, label_visibility="collapsed", key="spectra"
        )
        st.markdown(f"**{len(rows):,}** of {dataset.kept.sum():,} particles match.")
    if mode == _AVERAGES:
        table = averages(dataset, rows, labels)
        show.figure(Figure("average spectra", table, partial(sticks, table)), view=view)
        st.caption("Each spectrum is scaled to a sum of 1 before averaging, so a bright particle counts once.")
    else:
        _single(view, dataset, rows)
    if any(map(candidate_ions, dataset.peaks)):
        st.caption("Ion names are candidates, since a unit mass does not identify an ion. A stick's tooltip has more.")


def averages(dataset: Dataset, rows: NDArray[np.intp], labels: list[str]) -> pd.DataFrame:
    """A `spectrum_table` of the mean spectrum of `rows` for each label; without labels, of all of them."""
    particles = dataset.particles
    panel = pd.Index(labels).get_indexer(particles["label"].iloc[rows]) if labels else np.zeros(len(rows), np.intp)
    sizes = np.bincount(panel)

    def mean(weights: NDArray[np.float64]) -> NDArray[np.float64]:  # (n_panels with particles, n_peaks)
        mixing = csr_array((weights / sizes[panel], (panel, rows)), shape=(len(sizes), len(particles)))
        return (mixing @ dataset.x).toarray()[sizes > 0]

    titles = [label or POOL for label in labels] or ["All matching particles"]
    names = [f"{title} · mean of {n:,}" for title, n in zip(titles, sizes, strict=False) if n]
    table = spectrum_table(mean(1 / particles["signal"].to_numpy()[rows]), dataset.peaks, names)
    return table.assign(intensity=mean(np.ones(len(rows))).ravel())


def _single(view: View, dataset: Dataset, rows: NDArray[np.intp]) -> None:
    number = st.number_input(f"Number in the list, 1 to {len(rows):,}", 1, len(rows), width=220)
    row = rows[number - 1 : number]
    particle = dataset.particles.iloc[row[0]]
    about = [particle["label"] or POOL, f"particle {particle['particle_id']}"]
    if pd.notna(particle["size"]):
        about.append(f"size {particle['size']:.3g}")
    if pd.notna(particle["time"]):
        about.append(f"{particle['time']:%Y-%m-%d %H:%M:%S}")
    table = spectrum_table(dataset.dense(row), dataset.peaks, " · ".join(about))
    show.figure(Figure("spectrum", table, partial(sticks, table)), view=view)
    first = (number - 1) // MAX_ROWS * MAX_ROWS
    listing = particle_table(dataset.particles.iloc[rows[first : first + MAX_ROWS]])
    listing.insert(0, "number", np.arange(len(listing)) + first + 1)
    if len(rows) > MAX_ROWS:
        st.caption(f"Matching particles {first + 1:,} to {first + len(listing):,}:")
    show.table(listing, name="particles", view=view)


def _selection(dataset: Dataset, *, key: str) -> tuple[list[str], NDArray[np.bool_]]:
    """The chosen labels, and the rows that pass every choice."""
    particles = dataset.particles
    largest = dataset.class_sizes.sort_values("spectra", ascending=False, kind="stable").index[:3].tolist()
    left, right = st.columns([3, 2])
    labels = left.multiselect(
        "Classes", [*dataset.class_sizes.index, *([""] if dataset.pool.any() else [])], largest,
        format_func=lambda label: label or POOL, max_selections=_MAX_PANELS, select_all=False,
        placeholder="All particles together", key=f"{key}_classes", persist_state="session",
    )  # fmt: skip
    named = zip(dataset.peaks, dataset.peaks.is_channel, strict=True)
    titles = {peak: peak if is_channel else f"m/z {peak} {candidate_ions(peak)}".strip() for peak, is_channel in named}
    peaks = right.multiselect(
        "With these peaks", titles, format_func=titles.__getitem__, select_all=False, placeholder="Any peaks",
        key=f"{key}_peaks", persist_state="session",
    )  # fmt: skip
    matching = particles["label"].isin(labels).to_numpy() if labels else np.ones(len(particles), dtype=bool)
    size_box, time_box, share_box = st.columns([3, 3, 4], gap="medium")
    if peaks:
        percent = share_box.slider("Least share of the signal in each of these peaks", 0, 100, 1, format="%d%%")
        least = percent / 100 * particles["signal"].to_numpy()
        for peak in peaks:
            height = dataset.x @ dataset.peaks.among([peak]).astype(np.float64)
            matching = matching & (height > 0) & (height >= least)
    with size_box:
        matching = matching & _size_range(particles["size"], key=f"{key}_size")
    with time_box:
        matching = matching & _time_range(particles["time"], key=f"{key}_time")
    return labels, matching


def _size_range(sizes: pd.Series, *, key: str) -> NDArray[np.bool_] | bool:
    if not sizes.min() < sizes.max():
        return True
    # Sizes span decades, so the stops are quantiles.
    quantiles = np.nanquantile(sizes.to_numpy()[:: len(sizes) // 20_000 + 1], np.linspace(0, 1, 101))
    stops = sorted({float(f"{size:.3g}") for size in (*quantiles, sizes.min(), sizes.max()) if np.isfinite(size)})
    if len(stops) < 2:
        return True
    low, high = st.select_slider(
        "Size", stops, (stops[0], stops[-1]), format_func="{:g}".format, key=key, persist_state="session",
        help="In the file's unit.",
    )  # fmt: skip
    return _within(sizes, low if low > stops[0] else None, high if high < stops[-1] else None)


def _time_range(times: pd.Series, *, key: str) -> NDArray[np.bool_] | bool:
    if not times.min() < times.max():
        return True
    brief = times.max() - times.min() < timedelta(hours=1)
    step = timedelta(seconds=1 if brief else 60)
    first, last = times.min().floor(step).to_pydatetime(), times.max().ceil(step).to_pydatetime()
    low, high = st.slider(
        "Time", first, last, (first, last), step, "HH:mm:ss" if brief else "D MMM YY HH:mm", key=key,
        persist_state="session",
    )  # fmt: skip
    return _within(times, low if low > first else None, high if high < last else None)


def _within(values: pd.Series, low: object, high: object) -> NDArray[np.bool_] | bool:
    """An end of None is open. A particle without a value passes only while both are."""
    return (low is None or (values >= low).to_numpy()) & (high is None or (values <= high).to_numpy())
