"""The Classify page's clusters of unknown spectra, which the user can name and save as classes."""

import numpy as np
import streamlit as st

from spms.classify.classified import Classified
from spms.classify.new_types import FROM_CLUSTER, with_clusters
from spms.data.dataset import MIN_SPECTRA
from spms.explore.clusters import LEARNING_RATE, NO_CLUSTER, VIGILANCE, art2a, average
from spms.report.charts.spectra import spectrum_table, sticks
from spms.ui import show
from spms.ui.classify.classifier import Classifier
from spms.ui.session.uploads import remembered
from spms.ui.session.view import errors_inline
from spms.ui.text import plain
from spms.workspace.datasets import MAX_NAME, save_dataset

_PAGE = 4  # clusters


def unknowns_tab(classifier: Classifier, sample: Classified) -> None:
    view, rows = classifier.view, sample.unknown
    if not len(rows):
        st.markdown("No spectrum is unknown.")
        return
    with st.spinner("Clustering"):
        cluster = remembered("clusters", sample, lambda: art2a(sample.x[rows]))
    sizes = np.bincount(cluster[cluster != NO_CLUSTER])
    st.markdown(
        f"Of {len(rows):,} unknown spectra, **{sizes.sum():,} fall into {len(sizes):,} "
        f"cluster{'' if len(sizes) == 1 else 's'}** (ART-2a, vigilance {VIGILANCE}, learning rate {LEARNING_RATE}). "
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
