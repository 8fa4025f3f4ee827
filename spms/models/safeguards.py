"""What turns any model's probabilities into honest answers. All of it is fitted out of fold."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from spms.models.base import POOL, Development, State
from spms.models.novelty import Assessment, Novelty, fit_novelty
from spms.models.rows import thin
from spms.models.transforms import transform
from spms.stats import blending, conformal
from spms.stats.composition import independent_shares
from spms.stats.metrics import confusion

_N_EXAMPLES = 2000
_N_FAMILIAR = 5000


@dataclass(frozen=True, eq=False)
class Reference:
    """What the training set looks like. Spectra are square roots of unit length; predictions are out of fold."""

    class_means: NDArray[np.float32]  # (n_classes, n_peaks)
    class_counts: NDArray[np.int64]
    confusion: NDArray[np.int64]  # (true, predicted), among spectra not called unknown
    independent: NDArray[np.float64]  # for each class, its effective size in `confusion` over its count
    familiar_similarity: NDArray[np.float32]  # of a sample of training spectra
    familiar_class: NDArray[np.int64]  # predicted, for the same sample
    familiar_unknown_share: float
    left_out_detection: NDArray[np.float64]  # for each class, the share called unknown when training lacks it
    examples: NDArray[np.float32]  # (n_examples, n_peaks)
    example_class: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Safeguards:
    sharpness: float  # the factor on log probabilities
    least_proba: NDArray[np.float32]  # at which each class is a candidate
    novelty: Novelty
    reference: Reference
    example_fingerprints: NDArray[np.uint64]  # (n_examples, n_fingerprints), as in the ledger

    def without_examples(self, fingerprints: NDArray[np.uint64]) -> Self:
        shown = ~np.isin(self.example_fingerprints, fingerprints).any(axis=1)
        known = self.reference
        reference = replace(known, examples=known.examples[shown], example_class=known.example_class[shown])
        return replace(self, reference=reference, example_fingerprints=self.example_fingerprints[shown])

    def to_arrays(self) -> State:
        return _flat(self, "")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        if "reference.n_groups" in arrays:  # format 1 kept no more than this, so a group counts as one spectrum
            counts = arrays["reference.confusion"]
            share = arrays["reference.n_groups"].item() / max(counts.sum(), 1)
            arrays = {**arrays, "reference.independent": np.full(len(counts), share)}
        found: Self = _nested(cls, arrays, "")
        return found


class Calibrator:
    """Fits the safeguards of a development set's models, which share all that does not depend on predictions."""

    def __init__(self, data: Development, fingerprints: NDArray[np.uint64]) -> None:
        """`fingerprints` has a row for each labeled row."""
        labeled = data.y != POOL
        x, self._y, self._bundle = data.x[labeled], data.y[labeled], data.bundle[labeled]
        self._found: Assessment = fit_novelty(x, self._y, data.fold[labeled], data.n_classes)
        self._means = np.stack([transform(x[self._y == k], "sqrt").mean(axis=0) for k in range(data.n_classes)])
        self._shown, _ = thin(self._y, _N_EXAMPLES)
        self._examples, self._fingerprints = transform(x[self._shown], "sqrt"), fingerprints[self._shown]

    def fit(self, proba: NDArray[np.float32], rows: NDArray[np.intp], *, calibrated: bool) -> Safeguards:
        """From a model's out-of-fold probabilities for these labeled rows."""
        y, bundle, predicted = self._y[rows], self._bundle[rows], proba.argmax(axis=1)
        sharpness = 1.0 if calibrated else blending.sharpness(blending.logarithm(proba), y)
        known = ~self._found.unknown[rows]
        sample = np.random.default_rng(0).permutation(len(rows))[:_N_FAMILIAR]
        reference = Reference(
            class_means=self._means,
            class_counts=np.bincount(self._y),
            confusion=confusion(y[known], predicted[known], proba.shape[1]),
            independent=independent_shares(y, np.where(known, predicted, -1), bundle, proba.shape[1]),
            familiar_similarity=self._found.similarity[rows[sample]],
            familiar_class=predicted[sample],
            familiar_unknown_share=float(self._found.unknown.mean()),
            left_out_detection=self._found.left_out_detection,
            examples=self._examples,
            example_class=self._y[self._shown],
        )
        least_proba = conformal.thresholds(sharpened(proba, sharpness), y, bundle)
        return Safeguards(sharpness, least_proba, self._found.novelty, reference, self._fingerprints)


def sharpened(proba: NDArray[np.float32], factor: float) -> NDArray[np.float32]:
    return proba if factor == 1 else softmax(np.float32(factor) * blending.logarithm(proba), axis=1)


def _flat(record: Any, prefix: str) -> State:
    arrays: State = {}
    for field in fields(record):
        name, value = prefix + field.name, getattr(record, field.name)
        arrays |= _flat(value, f"{name}.") if is_dataclass(value) else {name: np.asarray(value, order="C")}
    return arrays


def _nested(kind: Any, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Any:
    values = {}
    for field in fields(kind):
        name = prefix + field.name
        if is_dataclass(field.type):
            values[field.name] = _nested(field.type, arrays, f"{name}.")
        else:
            values[field.name] = arrays[name].item() if field.type in (int, float) else arrays[name]
    return kind(**values)
