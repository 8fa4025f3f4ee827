"""What did the work? A ladder from the plain network to the method, one setting at a time."""

from dataclasses import replace

from spms.methods import METHODS
from spms.models import CONTROL
from spms.models.base import N_FOLDS, Development, Split
from spms.protocol.plan import EMPTY_POOL
from spms.protocol.studies.bench import Arm, Bench, Tables, results

_PLAIN = {"noise": 0.0, "ema_decay": 0.0, "unlabeled_fraction": 0.0, "use_pool": False}


def run(bench: Bench) -> Tables:
    method, whole = METHODS[bench.method], bench.selected() | {"use_pool": True}
    rungs = (  # title, the model that it is drawn as, and the settings that it switches on
        ("Plain network", "plain", ()),
        ("Noise", CONTROL, ("noise",)),
        ("Moving average", CONTROL, ("ema_decay",)),
        ("Mixed batches (the control)", CONTROL, ("unlabeled_fraction",)),
        (f"{method.term.removesuffix(' loss').capitalize()} on labeled spectra", bench.method, tuple(method.off)),
        (f"The pool ({method.title})", bench.method, ("use_pool",)),
    )
    holdouts = [_blind(bench.data, fold) for fold in range(N_FOLDS)]
    config, arms = whole | _PLAIN | method.off, list[Arm]()
    for title, model, settings in rungs:
        config = config | {name: whole[name] for name in settings}
        if "use_pool" in settings and not bench.n_pool:
            bench.notes.append(EMPTY_POOL)
        else:
            arms.append(Arm(title, model, config, holdouts, arms[-1] if arms else None, trained_as=bench.method))
    scores = bench.score(arms)
    first, *_, last = scores
    scores[replace(last, setting="All steps together", baseline=first)] = scores[last]
    return {"study_results": results(scores)}


def _blind(data: Development, fold: int) -> Split:
    """The checkpoint is chosen on the next fold: choosing it on the scored one would flatter the noisier rungs."""
    split, choosing = data.split(fold), (fold + 1) % N_FOLDS
    chooses = data.fold[split.train] == choosing
    return replace(split, train=split.train[~chooses], checkpoint=split.train[chooses]).known(data.y)
