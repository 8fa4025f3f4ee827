"""What did the work? A ladder from the plain network to Mean Teacher, one setting at a time."""

from dataclasses import replace

from spms.models.base import N_FOLDS, Development, Split
from spms.protocol.plan import EMPTY_POOL
from spms.protocol.studies.bench import Arm, Bench, Tables, results

RUNGS = (  # title, the model that it is drawn as, and the settings that it switches on
    ("Plain network", "plain", ()),
    ("Noise", "control", ("noise",)),
    ("Moving average", "control", ("ema_decay",)),
    ("Mixed batches (the control)", "control", ("unlabeled_fraction",)),
    ("Consistency on labeled spectra", "mean_teacher", ("consistency_loss", "consistency_weight")),
    ("The pool (Mean Teacher)", "mean_teacher", ("use_pool",)),
)
_OFF = {
    "noise": 0.0,
    "ema_decay": 0.0,
    "unlabeled_fraction": 0.0,
    "consistency_loss": None,
    "consistency_weight": 0.0,
    "use_pool": False,
}


def run(bench: Bench) -> Tables:
    whole = bench.mean_teacher() | {"use_pool": True}
    holdouts = [_blind(bench.data, fold) for fold in range(N_FOLDS)]
    config, arms = whole | _OFF, list[Arm]()
    for title, model, settings in RUNGS:
        config = config | {name: whole[name] for name in settings}
        if "use_pool" in settings and not bench.n_pool:
            bench.notes.append(EMPTY_POOL)
        else:
            arms.append(Arm(title, model, config, holdouts, baseline=arms[-1] if arms else None))
    scores = bench.score(arms)
    first, *_, last = scores
    scores[replace(last, setting="All steps together", baseline=first)] = scores[last]
    return {"study_results": results(scores)}


def _blind(data: Development, fold: int) -> Split:
    """The checkpoint is chosen on the next fold: choosing it on the scored one would flatter the noisier rungs."""
    split, choosing = data.split(fold), (fold + 1) % N_FOLDS
    chooses = data.fold[split.train] == choosing
    return replace(split, train=split.train[~chooses], checkpoint=split.train[chooses]).known(data.y)
