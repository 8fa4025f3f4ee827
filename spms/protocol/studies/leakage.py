"""Is the score real? One model under ever stricter splits, and the spectra that every model gets wrong."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.grouping import BY_FILE, BY_TIME
from spms.data.groups import lumped_columns, near_duplicates, nearest, with_calendar_days
from spms.data.split import assign_folds, link, time_blocks
from spms.methods.space import Config
from spms.models import family
from spms.models.base import N_FOLDS, Split
from spms.models.transforms import transform
from spms.protocol.studies import SCORES_ARE_ON
from spms.protocol.studies.bench import Arm, Bench, Probas, Tables, resample, result
from spms.stats.metrics import confusion

MODEL = "svm"  # deterministic, so that a difference comes from the split alone
# They and MODEL must all be wrong about a suspect. The network learns slowly and with much dropout, as one that knows
# wrong labels by heart vouches for their neighbors.
WITNESSES: dict[str, Config] = {"xgboost": {}, "plain": {"learning_rate": 0.0013, "dropout": 0.5}}
PLAIN = "Plain stratified split"
LABEL_ERROR, INSEPARABLE = "likely label error", "classes overlap"
_NEIGHBORS = 20
_SURROUNDED = 0.8  # the share of its neighbors that are of the predicted class, for a label error
_MIXED = 0.3  # the share of a second class among the neighbors, from which a spectrum lies between the two
_APART = 0.02  # two classes lie apart if the spectra between them are fewer than this share of the smaller
_MAX_COLUMNS = 6
_SIMILARITY_BINS = 10


def run(bench: Bench) -> Tables:
    labeled = bench.labeled
    y, z = bench.data.y[labeled], transform(bench.data.x[labeled], "sqrt")
    identical = link(bench.of_rows(bench.dataset.likely_copies)[labeled])
    near, cosine = near_duplicates(z[np.unique(identical, return_index=True)[1]])
    bench.notes.append(
        f"{SCORES_ARE_ON} new particles from familiar runs under the plain split, and otherwise on new ones of what is "
        f"held out. The dataset's own splits give scores on {bench.dataset.scored_on}."
    )
    bench.notes.append(f"Near-duplicates are spectra whose square roots have a cosine of {cosine:g} or more.")
    groupings = {"Near-duplicates grouped": near[identical]}
    groupings |= {_held_out(name): link(bench.of_rows(values)[labeled]) for name, values in _columns(bench).items()}
    audited = _held_out(str(bench.dataset.grouped_by))

    plain = Arm(PLAIN, MODEL, family(MODEL).default(bench.budget), _holdouts(y, identical, identical))
    witnesses = [
        replace(plain, model=model, config=family(model).default(bench.budget) | changes)
        for model, changes in WITNESSES.items()
    ]
    arms = [
        replace(plain, setting=setting, holdouts=_holdouts(y, groups, identical), baseline=plain)
        for setting, groups in groupings.items()
    ]
    proba = {arm: _joined(arm, probas) for arm, probas in bench.train([*witnesses, plain, *arms]).items()}

    results, similarity = [], []
    for arm in filter(proba.__contains__, [plain, *arms]):
        rows = np.sort(np.concatenate([holdout.known(y).scored for holdout in arm.holdouts]))
        notes = ["The dataset's own splits keep these together."] * (arm.setting == audited)
        if lost := [bench.dataset.classes[k] for k in np.unique(np.delete(y, rows))]:
            notes.append(f"Held out whole, and so left out of both scores: {', '.join(lost)}.")
        predicted = [proba[either].argmax(axis=1) for either in (arm, plain)]
        held_out = groupings.get(arm.setting, identical)[rows]
        score, baseline = (resample(y[rows], each[None, rows], held_out) for each in predicted)
        results.append(result(replace(arm, note=" ".join(notes)), score, baseline if arm.baseline else None))
        similarity.append(_by_similarity(arm, z, rows, predicted[0] == y))
    return {
        "study_results": pd.DataFrame(results),
        "study_similarity": pd.concat(similarity),
        "study_suspects": _suspects(bench, z, [proba[arm] for arm in (plain, *witnesses) if arm in proba]),
    }


def _held_out(name: str) -> str:
    return f"Each {name.removesuffix('s') if name in (BY_FILE, BY_TIME) else name} held out"


def _columns(bench: Bench) -> dict[str, pd.Series]:
    dataset, found = bench.dataset, with_calendar_days(bench.dataset)
    if left_out := list(found)[_MAX_COLUMNS:]:
        bench.notes.append(f"Only {_MAX_COLUMNS} columns were held out, and not: {', '.join(left_out)}.")
    found = {name: values for name, values in found.items() if name not in left_out}
    if lumped := lumped_columns(dataset):
        bench.notes.append(f"Most classes have one {lumped[0]} only, so a model may be recognizing that, unseen here.")
    if dataset.grouped_by == BY_TIME:
        found[BY_TIME] = dataset.particles["group"]
    elif lumped or dataset.particles["time"].notna().any():
        found[BY_TIME] = time_blocks(dataset.particles)
    if not found:
        bench.notes.append("No column looks like a day, run or lab, so leakage between those could not be tested.")
    return found


def _holdouts(y: NDArray[np.int64], groups: NDArray[np.int64], identical: NDArray[Any]) -> list[Split]:
    """Up to five folds of whole groups. A copy of a scored spectrum in another group is not trained on."""
    fold = assign_folds(y, groups, N_FOLDS, seed=0)
    return [
        Split(np.flatnonzero(~np.isin(identical, identical[fold == k])), scored=np.flatnonzero(fold == k))
        for k in np.unique(fold)
    ]


def _joined(arm: Arm, probas: Probas) -> NDArray[np.float32]:
    """Every labeled row's probabilities. A held-out day may lack classes, so folds are scored as one."""
    return np.concatenate(probas)[np.concatenate([holdout.scored for holdout in arm.holdouts]).argsort()]


def _by_similarity(
    arm: Arm, z: NDArray[np.float32], scored: NDArray[np.intp], right: NDArray[np.bool_]
) -> pd.DataFrame:
    cosine = np.empty(len(z))
    for holdout in arm.holdouts:
        cosine[holdout.scored] = nearest(z[holdout.scored], z[holdout.train], 1)[0][:, 0]
    rows = pd.DataFrame({"cosine": cosine, "right": right}).iloc[scored]
    bins = rows.groupby(pd.qcut(rows["cosine"].rank(method="first"), _SIMILARITY_BINS, labels=False))
    table = bins.agg(similarity=("cosine", "median"), accuracy=("right", "mean"), particles=("right", "size"))
    return table.assign(setting=arm.setting)


def _suspects(bench: Bench, z: NDArray[np.float32], probas: Probas) -> pd.DataFrame:
    y, calls, mean = bench.data.y[bench.labeled], np.argmax(probas, axis=2), np.mean(probas, axis=0)
    wrong = np.flatnonzero((calls != y).all(axis=0))
    mean[wrong, y[wrong]] = 0
    predicted, rows = mean[wrong].argmax(axis=1), bench.rows[wrong]
    votes, apart = _neighborhoods(z, y, bench.data.n_classes)
    mislabeled = (votes[wrong, predicted] >= _SURROUNDED) & apart[y[wrong], predicted]
    return bench.dataset.particles.loc[rows, ["particle_id", "label"]].assign(
        row=rows,
        predicted=np.array(bench.dataset.classes)[predicted],
        confidence=mean[wrong, predicted],
        reason=np.where(mislabeled, LABEL_ERROR, INSEPARABLE),
    )


def _neighborhoods(
    z: NDArray[np.float32], y: NDArray[np.int64], n_classes: int
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each class's share of each spectrum's neighbors, and which pairs of classes lie apart.

    Overlapping classes yield confident errors too, and models that fit wrong labels hesitate around them. Neighbors
    are evenly mixed only where classes really meet.
    """
    neighbors = y[nearest(z, z, min(_NEIGHBORS + 1, len(z)))[1][:, 1:]]
    votes = np.stack([(neighbors == k).mean(axis=1) for k in range(n_classes)], axis=1)
    second, first = votes.argsort(axis=1)[:, -2:].T
    mixed = votes[np.arange(len(y)), second] >= _MIXED
    between, sizes = confusion(first[mixed], second[mixed], n_classes), np.bincount(y, minlength=n_classes)
    return votes, between + between.T < _APART * np.minimum.outer(sizes, sizes)
