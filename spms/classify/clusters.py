"""ART-2a clusters of unknown spectra, and a new dataset in which named clusters are classes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, vstack

from spms.classify.sample import Sample
from spms.data.dataset import NO_GROUP, Dataset, build, with_groups
from spms.data.fingerprint import fingerprints
from spms.data.spectra import Spectra
from spms.errors import UserError
from spms.readers.labels import class_key, clean_label

VIGILANCE, LEARNING_RATE = 0.8, 0.05
NO_CLUSTER = -1
LABEL_SOURCE, FROM_CLUSTER = "label_source", "assigned from a cluster"  # a metadata column, and its value

_PASSES, _MAX_TRAINING = 20, 2_000
_BATCH = 10_000


def art2a(x: csr_array) -> NDArray[np.int64]:
    """Each spectrum's cluster, numbered from the largest; NO_CLUSTER where it is alone or fits none.

    Spectra are scaled to unit length. The weights learn from at most _MAX_TRAINING of them, in a seeded random
    order, until a pass moves none; then every spectrum joins the nearest weight within the vigilance.
    """
    z = csr_array(diags_array(1 / np.sqrt(x.multiply(x).sum(axis=1))) @ x)
    rng = np.random.default_rng(0)
    training = z[rng.permutation(z.shape[0])[:_MAX_TRAINING]].toarray().astype(np.float32)
    weights, winners = training[:0], np.full(len(training), NO_CLUSTER)
    for _ in range(_PASSES):
        n_weights, before = len(weights), winners.copy()
        weights = np.vstack([weights, np.zeros_like(training)])  # room for a new cluster from every spectrum
        for row in rng.permutation(len(training)):
            resonance = weights[: max(n_weights, 1)] @ training[row]
            winner = int(resonance.argmax())
            if resonance[winner] < VIGILANCE:
                winner, n_weights = n_weights, n_weights + 1
            moved = weights[winner] + LEARNING_RATE * (training[row] - weights[winner])
            weights[winner], winners[row] = moved / np.sqrt(moved @ moved), winner
        used, winners = np.unique(winners, return_inverse=True)
        weights = weights[used]
        if np.array_equal(before, winners):
            break

    cluster = np.full(z.shape[0], NO_CLUSTER)
    for start in range(0, len(cluster), _BATCH):
        resonance = z[start : start + _BATCH] @ weights.T
        cluster[start : start + _BATCH] = np.where(resonance.max(1) >= VIGILANCE, resonance.argmax(1), NO_CLUSTER)
    sizes = np.bincount(cluster[cluster != NO_CLUSTER], minlength=len(weights))
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where((cluster != NO_CLUSTER) & (sizes[cluster] > 1), rank[cluster], NO_CLUSTER)


def with_clusters(source: Dataset, sample: Sample, named: Mapping[str, NDArray[np.intp]]) -> Dataset:
    """`source` and, for each label, those rows of the sample. Their copies in the pool give way to them."""
    spelling = {class_key(label): label for label in source.particles["label"].unique()}
    labels = [spelling.setdefault(class_key(label), clean_label(label)) for label in named]
    if not labels or "" in labels:
        raise UserError("Give a cluster a name before saving it.")
    rows = np.concatenate(list(named.values()))
    x = sample.x[rows]
    copied = np.isin(fingerprints(source.x, source.peaks)[:, 0], fingerprints(x, source.peaks)[:, 0])
    old = np.flatnonzero(~(copied & (source.particles["label"] == "").to_numpy()))

    particles = sample.particles.iloc[rows].drop(columns="skipped", errors="ignore")
    particles = particles.assign(label=np.repeat(labels, [len(each) for each in named.values()]))
    metadata = sample.inputs.iloc[rows].assign(**{LABEL_SOURCE: FROM_CLUSTER})
    metadata = pd.concat([frame.astype("str") for frame in (source.metadata.iloc[old], metadata)], ignore_index=True)
    counts = ", ".join(f"{label} ({n:,})" for label, n in particles["label"].value_counts(sort=False).items())
    note = (
        f"The labels of {len(rows):,} particles were {FROM_CLUSTER} of unknown spectra (ART-2a), and are no "
        f"measured standards: {counts}. The column {LABEL_SOURCE} marks them."
    )
    spectra = Spectra(
        vstack([source.x[old], x], format="csr"),
        source.peaks,
        pd.concat([source.particles.iloc[old][particles.columns], particles], ignore_index=True),
        metadata.fillna(""),
        notes=(*source.reading_notes, note),
    )
    groups = source.particles["group"].iloc[old].reset_index(drop=True).reindex(range(len(old) + len(rows)))
    return with_groups(build(spectra, source.filter, NO_GROUP), source.grouped_by, groups)
