"""Whether a model that was stored without a checksum, in workspace format 1, agrees with its round's record."""

import numpy as np

from spms.data.dataset import Dataset
from spms.models import family
from spms.models.base import State
from spms.models.safeguards import Safeguards
from spms.protocol.development import in_unit
from spms.protocol.rounds import Round
from spms.workspace.database import Workspace
from spms.workspace.models import recorded_calls

_SHARE_THAT_AGREES = 0.995  # on another processor, a spectrum that lies on a threshold may fall to its other side


def repeats_its_read(workspace: Workspace, source: Round, dataset: Dataset, model: str, states: list[State]) -> bool:
    """Each seed's model must give the test fold the confidences that the read recorded."""
    assert source.plan is not None
    planned = source.plan.models[model]
    for state, member in zip(states, planned.members, strict=False):
        read = recorded_calls(workspace, source.id, model, member.seed)
        x = in_unit(dataset.x[read["row"].to_numpy()], source.plan.intensity_unit)
        with np.errstate(all="ignore"):
            proba = family(model).predict(state, planned.config, x)
        now = proba[np.arange(len(x)), [dataset.classes.index(label) for label in read["predicted"]]]
        was = read["confidence"].to_numpy()
        # Another processor's rounding moved an SVM's log-odds by up to 0.001. This allows 0.02, and float32's steps.
        if np.mean(np.abs(now - was) <= 0.02 * was * (1 - was) + 1e-6) < _SHARE_THAT_AGREES:
            return False
    return bool(states)


def holds_together(source: Round, safeguards: Safeguards) -> bool:
    """No record holds the safeguards' values, but most of them obey rules that zeroed or changed bytes break."""
    known, novelty = safeguards.reference, safeguards.novelty
    n_classes = len(known.class_counts)
    spectra = (known.examples, novelty.prototypes, novelty.neighbors)
    within_one = (known.class_means, known.familiar_similarity, known.left_out_detection, safeguards.least_proba)
    rule = novelty.rule[np.triu_indices(len(novelty.rule))]
    with np.errstate(all="ignore"):
        rules = [
            *(np.isfinite(array) for array in safeguards.to_arrays().values()),
            *(np.abs(np.square(rows, dtype=np.float64).sum(axis=1) - 1) < 1e-4 for rows in spectra),
            *((array >= 0) & (array <= 1.001) for array in within_one),
            known.class_means.any(axis=1),
            known.class_counts.sum() == source.n_development,
            (known.independent > 0) & (known.independent <= 1),
            (known.confusion >= 0) & (known.confusion.sum(axis=1) <= known.class_counts),
            np.array_equal(np.unique(known.example_class), range(n_classes)),
            np.isin(known.familiar_class, range(n_classes)),
            safeguards.example_fingerprints != 0,
            safeguards.sharpness > 0,
            novelty.gamma > 0,
            novelty.votes.any(axis=1),
            np.diff([*novelty.starts, len(novelty.prototypes)]) > 0,
            novelty.low < novelty.high,
            rule.all() or not rule.any(),
        ]
    return all(np.all(each) for each in rules)
