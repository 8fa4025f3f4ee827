"""From files of new spectra to one labeled row for each input row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.classify.model import TrainedModel
from spms.data.peaks import align
from spms.data.reading import ReadOptions, Source, iter_spectra
from spms.data.spectra import Spectra

COVERAGE = 0.9


def classify(model: TrainedModel, sources: Sequence[Source], options: ReadOptions) -> Iterator[pd.DataFrame]:
    """Results in chunks, in the order of the input."""
    options = replace(options, expect=model.peaks)
    for source in sources:
        for spectra in iter_spectra(source, options):
            yield _label(model, spectra, missing_as_zero=options.missing_as_zero)


def _label(model: TrainedModel, spectra: Spectra, *, missing_as_zero: bool) -> pd.DataFrame:
    x = align(spectra, model.peaks, missing_as_zero=missing_as_zero).x
    measured = spectra.particles.assign(n_peaks=np.count_nonzero(x, axis=1), signal=x.sum(axis=1))
    reason = model.filter.dropped_by(measured)
    kept = np.asarray(reason == "")
    proba = np.full((len(x), len(model.classes)), np.nan, dtype=np.float32)
    predicted, candidates = np.full((2, len(x)), "", dtype=object)
    if kept.any():
        proba[kept] = model.proba(x[kept])
        predicted[kept] = np.array(model.classes, dtype=object)[proba[kept].argmax(axis=1)]
        candidates[kept] = _candidates(proba[kept], model.classes)
    columns = {
        "predicted": predicted,
        "confidence": proba.max(axis=1),
        "candidates": candidates,
        "status": np.where(kept, "ok", "rejected"),
        "reason": np.asarray(reason),
        **{f"p_{name}": proba[:, k] for k, name in enumerate(model.classes)},
    }
    if model.simulated:
        columns["training_data"] = np.full(len(x), "simulated")
    inputs = spectra.metadata.rename(columns={name: f"input_{name}" for name in columns})
    return pd.concat([inputs.reset_index(drop=True), pd.DataFrame(columns)], axis=1)


def _candidates(proba: NDArray[np.float32], classes: tuple[str, ...]) -> list[str]:
    """The likeliest classes that together hold COVERAGE of the probability."""
    order = np.argsort(-proba, axis=1)
    sizes = 1 + (np.take_along_axis(proba, order, axis=1).cumsum(axis=1) < COVERAGE).sum(axis=1)
    return ["|".join(classes[k] for k in row[:size]) for row, size in zip(order, sizes, strict=True)]
