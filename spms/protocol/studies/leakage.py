"""Is the score real? One model under ever stricter splits, and the spectra that every model gets wrong."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.groups import near_duplicates, nearest, with_calendar_days
from spms.data.split import assign_folds, link, time_blocks
from spms.errors import UserError
from spms.models import family
from spms.models.base import N_FOLDS
from spms.models.holdouts import Holdout
from spms.models.transforms import transform
from spms.protocol.studies.bench import Arm, Bench, Probas, Tables, result
from spms.stats.intervals import bootstrap
from spms.stats.metrics import confusion

MODEL = "svm"  # deterministic, so that a difference comes from the split alone
WITNESSES = ("xgboost", "plain")  # they and MODEL must all be wrong about a suspect
PLAIN = "Plain stratified split"
LABEL_ERROR, INSEPARABLE = "likely label error", "classes overlap"
_SURE = 0.9  # the models' mean probability of the other class, for a label error
_TORN = 0.2  # the probability of a runner-up, from which a spectrum lies between two classes
_APART = 0.02  # two classes lie apart if the spectra between them are fewer than this share of the smaller
_MAX_COLUMNS = 6
_SIMILARITY_BINS = 10


def run(bench: Bench) -> Tables:
    labeled, particles = bench.labeled, bench.dataset.particles
    y, z = bench.data.y[labeled], transform(bench.data.x[labeled], "sqrt")
    identical = bench.of_rows(particles["duplicate"])[labeled]
    near, cosine = near_duplicates(z)
    bench.notes.append(f"Near-duplicates are spectra whose square roots have a cosine of {cosine:g} or more.")
    columns = _columns(bench)
    groupings = {PLAIN: link(identical), "Near-duplicates grouped": link(identical, near)}
    groupings |= {f"Each {name} held out": link(bench.of_rows(values)[labeled]) for name, values in columns.items()}
    audited = f"Each {bench.dataset.grouped_by} held out".replace("time blocks", "time block")

    def arm(setting: str, model: str, holdouts: list[Holdout]) -> Arm:
        note = "The dataset's own splits keep these together." if setting == audited else ""
        return Arm(setting, model, family(model).default(bench.budget), holdouts, note=note)

    arms = [arm(setting, MODEL, _holdouts(y, groups, identical)) for setting, groups in groupings.items()]
    witnesses = [arm(PLAIN, model, list(arms[0].holdouts)) for model in WITNESSES]
    proba = {arm: _joined(arm, probas) for arm, probas in bench.train([*witnesses, *arms]).items()}
    if arms[0] not in proba:
        raise UserError(" ".join(bench.notes[1:]))

    results, similarity = [], []
    for each in filter(proba.__contains__, arms):
        predicted = [proba[either].argmax(axis=1)[None] for either in (each, arms[0])]
        score, plain = bootstrap(y, predicted, groupings[each.setting])
        results.append(result(each, score, None if each is arms[0] else plain))
        similarity.append(_by_similarity(each, z, predicted[0][0] == y))
    return {
        "study_results": pd.DataFrame(results),
        "study_similarity": pd.concat(similarity),
        "study_suspects": _suspects(bench, [proba[each] for each in (arms[0], *witnesses) if each in proba]),
    }


def _columns(bench: Bench) -> dict[str, pd.Series]:
    particles, found = bench.dataset.particles, with_calendar_days(bench.dataset)
    if left_out := list(found)[_MAX_COLUMNS:]:
        bench.notes.append(f"Only {_MAX_COLUMNS} columns were held out, and not: {', '.join(left_out)}.")
    found = {name: values for name, values in found.items() if name not in left_out}
    if particles["time"].notna().any() or bench.dataset.grouped_by == "time blocks":
        found["time block"] = time_blocks(particles)
    if not found:
        bench.notes.append("No column looks like a day, run or lab, so leakage between those could not be tested.")
    return found


def _holdouts(y: NDArray[np.int64], groups: NDArray[np.int64], identical: NDArray[Any]) -> list[Holdout]:
    """Up to five folds of whole groups. A copy of a scored spectrum in another group is not trained on."""
    fold = assign_folds(y, groups, N_FOLDS, seed=0)
    return [
        Holdout(np.flatnonzero(~np.isin(identical, identical[fold == k])), np.flatnonzero(fold == k))
        for k in np.unique(fold)
    ]


def _joined(arm: Arm, probas: Probas) -> NDArray[np.float32]:
    """Every labeled row's probabilities. A held-out day may lack classes, so folds are scored as one."""
    return np.concatenate(probas)[np.concatenate([holdout.scored for holdout in arm.holdouts]).argsort()]


def _by_similarity(arm: Arm, z: NDArray[np.float32], right: NDArray[np.bool_]) -> pd.DataFrame:
    cosine = np.empty(len(z))
    for holdout in arm.holdouts:
        cosine[holdout.scored] = nearest(z[holdout.scored], z[holdout.train], 1)[0][:, 0]
    rows = pd.DataFrame({"cosine": cosine, "right": right})
    bins = rows.groupby(pd.qcut(rows["cosine"].rank(method="first"), _SIMILARITY_BINS, labels=False))
    table = bins.agg(similarity=("cosine", "median"), accuracy=("right", "mean"), particles=("right", "size"))
    return table.assign(setting=arm.setting)


def _suspects(bench: Bench, probas: Probas) -> pd.DataFrame:
    """Overlapping classes yield confident errors too, so a label is doubted only between classes that lie apart."""
    y, calls, mean = bench.data.y[bench.labeled], np.argmax(probas, axis=2), np.mean(probas, axis=0)
    second, first = mean.argsort(axis=1)[:, -2:].T
    torn = mean[np.arange(len(y)), second] >= _TORN
    between = confusion(first[torn], second[torn], bench.data.n_classes)
    sizes = np.bincount(y, minlength=bench.data.n_classes)
    apart = between + between.T < _APART * np.minimum.outer(sizes, sizes)

    wrong = np.flatnonzero((calls != y).all(axis=0))
    predicted, rows = np.where(first == y, second, first)[wrong], bench.rows[wrong]
    confidence = mean[wrong, predicted]
    return bench.dataset.particles.loc[rows, ["particle_id", "label"]].assign(
        row=rows,
        predicted=np.array(bench.dataset.classes)[predicted],
        confidence=confidence,
        reason=np.where((confidence >= _SURE) & apart[y[wrong], predicted], LABEL_ERROR, INSEPARABLE),
    )
