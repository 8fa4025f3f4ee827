"""The Classify page's table of particles, and the evidence for the selected one."""

import numpy as np
import pandas as pd
import streamlit as st

from spms.classify.classified import Classified
from spms.classify.explanation import Library, deciding_peaks
from spms.explore.clusters import average
from spms.protocol.rounds import sealed
from spms.report.charts.spectra import mirrored, spectrum_table, sticks
from spms.report.parts import Figure
from spms.ui import show
from spms.ui.classify.classifier import Classifier
from spms.ui.text import plain

_MAX_ROWS = 50_000


def particles_tab(classifier: Classifier, sample: Classified) -> None:
    names = [*classifier.model.classes, "(unknown)", "(rejected)"]
    counts = np.bincount(sample.outcome)
    only = st.selectbox(
        "Show", np.flatnonzero(counts).tolist(), None, lambda k: f"{names[k]} · {counts[k]:,}",
        placeholder="All particles", width=320, label_visibility="collapsed",
    )  # fmt: skip
    matching = np.arange(len(sample.outcome)) if only is None else np.flatnonzero(sample.outcome == only)
    rows = matching[:_MAX_ROWS]
    table, particles = sample.table.iloc[rows], sample.particles.iloc[rows]
    listing = pd.DataFrame(
        {
            "Particle": particles["particle_id"],
            "Class": table["predicted"].where(table["status"] == "ok", "(" + table["status"] + ")"),
            "Confidence": table["confidence"].where(table["status"] == "ok"),
            "Candidates": table["candidates"].str.replace("|", " or ").where(table["status"] == "ok", table["reason"]),
            **{
                column.capitalize(): particles[column] for column in ("time", "size") if particles[column].notna().any()
            },
        }
    )
    first = f"The first {_MAX_ROWS:,} of {len(matching):,}; the download has all. " if len(matching) > len(rows) else ""
    st.caption(f"{first}Click a row to see its spectrum below, and a heading to sort.")
    picked = st.dataframe(
        listing,
        hide_index=True,
        height=250,
        placeholder="–",
        on_select="rerun",
        selection_mode="single-cell",
        key=f"particles_{id(sample)}_{only}",
        column_config={
            "Confidence": st.column_config.NumberColumn(format="%.3f", help="The probability of the class."),
            "Size": st.column_config.NumberColumn(format="%.3g"),
            "Candidates": st.column_config.Column(
                help="For nine in ten familiar spectra, the true class is among these.", width=340
            ),
        },
    )
    _evidence(classifier, sample, int(rows[next((row for row, _ in picked.selection.cells), 0)]))


def _evidence(classifier: Classifier, sample: Classified, row: int) -> None:
    view, model, dataset = classifier.view, classifier.model, classifier.dataset
    call, name = sample.table.iloc[row], f"Particle {sample.particles['particle_id'].iloc[row]}"
    spectrum = sample.x[[row]].toarray()[0]
    if call["status"] == "rejected":
        show.answer(f"{name} was rejected: {call['reason']}.")
        if spectrum.any():
            table = spectrum_table(spectrum, model.peaks, name)
            show.chart(sticks(table), table, name="spectrum", view=view)
        return
    best = int(model.proba(spectrum[None]).argmax()) if call["status"] == "unknown" else int(sample.outcome[row])
    label = model.classes[best]
    if call["status"] == "unknown":
        show.answer(
            f"{name} is unknown: it is unlike the training set. Of the known classes, {label} is the likeliest."
        )
    else:
        others = call["candidates"].removeprefix(label).removeprefix("|").replace("|", " or ")
        also = f" It may also be {others}." if others else ""
        show.answer(f"{name} is {label}, with probability {min(call['confidence'], 0.999):.1%}.{also}")

    library = Library.of_dataset(dataset, sealed(view.workspace, dataset)) if dataset else Library.of_model(model)
    nearest, cosine = library.nearest(spectrum)
    twin = f"the nearest labeled spectrum, {model.classes[library.y[nearest]]}"
    twin += f" (particle {library.names[nearest]}, cosine {cosine:.2f})"
    spectra = [spectrum, library.x[[nearest]].toarray()[0], average(library.x[library.y == best])]
    table = spectrum_table(spectra, model.peaks, [name, twin, f"the average of {label}"])
    deciding = deciding_peaks(model, spectrum)
    peaks = deciding["peak"].tolist() if call["status"] == "ok" else []
    show.figure(Figure("spectrum", table, lambda width: mirrored(table, peaks, width)), view=view, private=True)
    if not peaks:
        return
    st.markdown(f"**The peaks that decided the call.** Each was removed in turn; these speak most for {plain(label)}.")
    deciding[["share", "probability_without"]] *= 100
    number = st.column_config.NumberColumn
    st.dataframe(
        deciding.drop(columns=[] if deciding["ions"].any() else ["ions"]),
        hide_index=True,
        column_config={
            "peak": "Peak",
            "ions": st.column_config.Column("Candidate ions", help="A unit mass does not identify an ion."),
            "share": number("Share of signal", format="%.1f%%"),
            "probability_without": number("Probability without it", format="%.1f%%"),
            "likeliest_without": "Class without it",
            "log_odds_lost": number("Weight", format="%.2f", help="The log-odds that the class loses without it."),
        },
    )
