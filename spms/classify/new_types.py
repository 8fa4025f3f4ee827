"""A new dataset in which named clusters of unknown spectra are classes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import vstack

from spms.classify.run import Classified
from spms.data.dataset import NO_GROUP, Dataset, build, with_groups
from spms.data.fingerprint import fingerprints
from spms.data.spectra import Spectra
from spms.errors import UserError
from spms.readers.labels import class_key, clean_label

LABEL_SOURCE, FROM_CLUSTER = "label_source", "assigned from a cluster"  # a metadata column, and its value


def with_clusters(source: Dataset, sample: Classified, named: Mapping[str, NDArray[np.intp]]) -> Dataset:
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
