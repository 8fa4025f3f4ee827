"""A trained model with all that it needs to classify: its fits, peaks, classes, unit and filter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spms.data.filter import Filter
from spms.errors import UserError
from spms.models import family
from spms.models.base import N_FOLDS, POOL, Config, State
from spms.models.rows import in_batches, thin
from spms.models.transforms import transform
from spms.protocol.development import development, in_unit
from spms.protocol.rounds import TEST, read_round, sealed, stored_folds
from spms.stats.metrics import confusion
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from spms.workspace.fits import load_probas, load_states


@dataclass(frozen=True, eq=False)
class Judgement:
    proba: NDArray[np.float32]  # (n_rows, n_classes), calibrated
    candidates: NDArray[np.bool_]  # (n_rows, n_classes); always holds the likeliest class
    unknown: NDArray[np.bool_]
    similarity: NDArray[np.float32]  # to the training set, from 0 to 1; low is unknown


@dataclass(frozen=True, eq=False)
class Reference:
    """What the training set looks like. Spectra are square roots of unit length; predictions are out of fold."""

    class_means: NDArray[np.float32]  # (n_classes, n_peaks)
    class_counts: NDArray[np.int64]
    confusion: NDArray[np.int64]  # (true, predicted), among spectra not called unknown
    n_groups: int  # independent units behind `confusion`
    familiar_similarity: NDArray[np.float32]  # of a sample of training spectra
    familiar_class: NDArray[np.int64]  # predicted, for the same sample
    familiar_unknown_share: float
    left_out_detection: NDArray[np.float64]  # for each class, the share called unknown when training lacks it
    examples: NDArray[np.float32]  # (n_examples, n_peaks)
    example_class: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class TrainedModel:
    name: str
    round: int
    config: Config
    states: list[State]  # one for each reporting seed
    peaks: tuple[str, ...]
    classes: tuple[str, ...]
    intensity_unit: float
    filter: Filter
    simulated: bool
    reference: Reference
    least_proba: float
    least_similarity: float

    @property
    def uses_absolute_intensity(self) -> bool:
        return bool(self.config["transform"] == "raw")

    def proba(self, x: NDArray[np.float64]) -> NDArray[np.float32]:
        """Class probabilities of spectra in the file's unit."""
        scaled, kind = in_unit(x, self.intensity_unit), family(self.name)
        return np.mean([kind.predict(state, self.config, scaled) for state in self.states], axis=0)

    def judge(self, x: NDArray[np.float64]) -> Judgement:
        proba = self.proba(x)
        similarity = _nearest(transform(in_unit(x, self.intensity_unit), "sqrt"), self.reference.examples)
        candidates = proba >= np.minimum(self.least_proba, proba.max(axis=1, keepdims=True))
        return Judgement(proba, candidates, similarity < self.least_similarity, similarity)


def _nearest(z: NDArray[np.float32], known: NDArray[np.float32]) -> NDArray[np.float32]:
    return in_batches(lambda batch: (batch @ known.T).max(axis=1, keepdims=True), z, 1, 2048)[:, 0]


def model_sources(workspace: Workspace) -> list[str]:
    """The names of imported models."""
    return []


def load_model(workspace: Workspace, name: str, model: str | None = None, number: int | None = None) -> TrainedModel:
    """A model of a read round. By default the best on the development set, since test scores choose nothing."""
    source = read_round(workspace, name, number)
    assert source.plan is not None
    planned = source.plan.models
    model = model or max(planned, key=lambda candidate: planned[candidate].dev_macro_f1)
    if model not in planned:
        raise UserError(f"Round {source.number} of {name!r} has no model {model!r}. It has: {', '.join(planned)}.")
    ((keys, dev_keys),) = workspace.rows(
        "SELECT s.fit_keys, f.fit_keys FROM store.scores s JOIN store.finalists f USING (round_id, model) "
        "WHERE selected AND round_id = ? AND model = ?",
        source.id,
        model,
    )
    dataset, folds = load_dataset(workspace, name), stored_folds(workspace, source)
    data = development(dataset, folds)
    labeled = data.y != POOL
    z, y, fold, n_classes = transform(data.x[labeled], "sqrt"), data.y[labeled], data.fold[labeled], data.n_classes
    shown = np.flatnonzero(~sealed(workspace, dataset)[folds.loc[folds["fold"] != TEST, "row"].to_numpy()])
    shown = shown[thin(y[shown], 2000)[0]]
    proba, similarity, left_out = np.zeros((len(y), n_classes)), *np.zeros((2, len(y)), np.float32)
    for k, part in enumerate([part for key in dev_keys for part in load_probas(workspace, key)][:N_FOLDS]):
        proba[fold == k], similarity[fold == k] = part, _nearest(z[fold == k], z[shown[fold[shown] != k]])
    for k in range(n_classes):
        left_out[y == k] = _nearest(z[y == k], z[shown[y[shown] != k]])
    cut, counts = float(np.quantile(similarity, 0.02)), np.bincount(y)
    known, predicted = similarity >= cut, proba.argmax(axis=1)
    return TrainedModel(
        name=model,
        round=source.number,
        config=planned[model].config,
        states=[state for key in keys for state in load_states(workspace, key)],
        peaks=dataset.peaks,
        classes=dataset.classes,
        intensity_unit=source.plan.intensity_unit,
        filter=dataset.filter,
        simulated=dataset.simulated,
        reference=Reference(
            class_means=np.stack([z[y == k].mean(axis=0) for k in range(n_classes)]),
            class_counts=counts,
            confusion=confusion(y[known], predicted[known], n_classes),
            n_groups=len(np.unique(data.unit[labeled])),
            familiar_similarity=similarity,
            familiar_class=predicted,
            familiar_unknown_share=float(1 - known.mean()),
            left_out_detection=np.bincount(y, left_out < cut) / counts,
            examples=z[shown],
            example_class=y[shown],
        ),
        least_proba=float(np.quantile(proba[np.arange(len(y)), y], 0.1)),
        least_similarity=cut,
    )
