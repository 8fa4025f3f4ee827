"""The Classify page's particles: the evidence for each call, and clusters of unknowns to name as classes."""

import numpy as np
import pandas as pd
import streamlit as st

from spms.classify.explanation import Library, deciding_peaks
from spms.classify.new_types import FROM_CLUSTER, with_clusters
from spms.classify.run import Classified
from spms.data.dataset import MIN_SPECTRA
from spms.explore.clusters import LEARNING_RATE, NO_CLUSTER, VIGILANCE, art2a, average
from spms.protocol.rounds import sealed
from spms.report.charts.spectra import mirrored, spectrum_table, sticks
from spms.report.parts import Figure
from spms.report.sentences import counted
from spms.ui import show
from spms.ui.classify.classifier import Classifier
from spms.ui.session.uploads import remembered
from spms.ui.session.view import errors_inline
from spms.ui.text import plain
from spms.workspace.datasets import MAX_NAME, save_dataset

_MAX_ROWS = 50_000
_PAGE = 4  # clusters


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
    called = table["status"] == "ok"
    columns = {
        "Particle": particles["particle_id"],
        "Class": table["predicted"].where(called, "(" + table["status"] + ")"),
        "Confidence": table["confidence"].where(called),
        "Candidates": table["candidates"].str.replace("|", " or ").where(called, table["reason"]),
        **{column.capitalize(): particles[column] for column in ("time", "size") if particles[column].notna().any()},
    }
    first = f"The first {_MAX_ROWS:,} of {len(matching):,}; the download has all. " if len(matching) > len(rows) else ""
    st.caption(f"{first}Click a row to see its spectrum below, and a heading to sort.")
    picked = st.dataframe(
        pd.DataFrame(columns),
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


def unknowns_tab(classifier: Classifier, sample: Classified) -> None:
    view, rows = classifier.view, sample.unknown
    if not len(rows):
        st.markdown("No spectrum is unknown.")
        return
    with st.spinner("Clustering"):
        cluster = remembered("clusters", sample, lambda: art2a(sample.x[rows]))
    sizes = np.bincount(cluster[cluster != NO_CLUSTER])
    st.markdown(
        f"Of {len(rows):,} unknown spectra, **{sizes.sum():,} fall into {counted(len(sizes), 'cluster')}** "
        f"(ART-2a, vigilance {VIGILANCE}, learning rate {LEARNING_RATE}). "
        f"About {classifier.model.reference.familiar_unknown_share:.0%} of familiar spectra come out unknown too, "
        "so a small cluster may be the fringe of a known class."
    )
    if not len(sizes):
        return
    names: dict[int, str] = remembered("cluster_names", sample, dict)
    first = 0
    if len(sizes) > _PAGE:
        first = st.selectbox(
            "Clusters, largest first", range(0, len(sizes), _PAGE), width=220,
            format_func=lambda start: f"{start + 1} to {min(start + _PAGE, len(sizes))}",
        )  # fmt: skip
    for k in range(first, min(first + _PAGE, len(sizes))):
        title = f"Cluster {k + 1} · mean of {sizes[k]:,} particles"
        table = spectrum_table(average(sample.x[rows[cluster == k]]), classifier.model.peaks, title)
        with st.container(border=True):
            show.chart(sticks(table).properties(height=250), table, name=f"cluster {k + 1}", view=view)
            if classifier.dataset and view.operator:
                names[k] = st.text_input(
                    f"Name cluster {k + 1}", names.get(k, ""), max_chars=MAX_NAME, width=360,
                    key=f"name_{id(sample)}_{k}", placeholder="A new class, or an existing one",
                    help=f"A new class needs {MIN_SPECTRA} spectra to be trained.",
                ).strip()  # fmt: skip
    members = sample.particles.iloc[rows][["particle_id"]].assign(cluster=cluster + 1)[cluster != NO_CLUSTER]
    with st.expander("Each particle's cluster"):
        show.table(members, name="clusters", view=view)
    if not view.operator:
        return
    if classifier.dataset is None:
        st.caption("Saving a cluster as a class needs the model's dataset, and this model was imported without it.")
        return

    named = {name: rows[np.isin(cluster, [k for k in names if names[k] == name])] for name in names.values() if name}
    listed = ", ".join(f"{name} ({len(members):,})" for name, members in named.items()) or "the clusters that you name"
    st.markdown(
        f"Save a new dataset of {plain(view.dataset)} and {plain(listed)}. Those labels are marked as {FROM_CLUSTER}. "
        "Everyone who uses this workspace can then see these particles."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Dataset name", f"{view.dataset} + clusters"[-MAX_NAME:], max_chars=MAX_NAME, width=360)
        save = st.button("Save as a new dataset", type="primary")
    saved: list[str] = remembered("saved_clusters", sample, list)  # outlasts the run that a new dataset brings
    if save:
        with errors_inline(), st.spinner("Saving"):
            save_dataset(view.workspace, name.strip(), with_clusters(classifier.dataset, sample, named))
            saved.append(name.strip())
    if saved:
        st.success(
            f"Saved as “{plain(saved[-1])}”. To train on it, select it in the sidebar and choose **Start tuning**."
        )
