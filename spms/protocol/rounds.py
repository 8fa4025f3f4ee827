"""Rounds and the ledger: sealing a test fold that nobody has read, and freezing its plan."""

import json
import logging
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.data.dataset import Dataset
from spms.data.peaks import PeakAxis
from spms.data.sketch import sketch
from spms.data.split import assign_folds, draw_outer, draw_test
from spms.errors import UserError
from spms.protocol.outlook import outlook
from spms.protocol.plan import REVISION, Plan, Planned, Tuning
from spms.stats import N_FOLDS
from spms.workspace import ledger
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_id, load_dataset
from spms.workspace.ledger import TEST
from spms.workspace.rounds import (
    assignments,
    freeze_all,
    mark_frozen,
    outer_assignments,
    release,
    replace_tuning,
    round_records,
    save_sealed,
    tested,
)

_OVERTAKEN = "Another dataset of the same spectra has spent the test fold that round {} had sealed."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    id: str
    dataset: str
    number: int
    state: str  # "sealed", then "frozen", then "read"
    n_test: int
    n_test_groups: int
    n_development: int  # of the first outer fold, where there are several
    n_pool: int
    tuning: Tuning | None
    plan: Plan | None  # a draft while sealed; None until tuning has ended
    failures: dict[str, str]  # the models that could not be trained, and why

    @property
    def smoke(self) -> bool:
        """Whether its fits are too short to mean anything."""
        return self.tuning is not None and self.tuning.smoke

    @property
    def design(self) -> str:
        """A sealed round has one test fold, whatever it will be frozen as."""
        return self.tuning.design if self.tuning and self.state != "sealed" else "fold"

    @property
    def outdated(self) -> bool:
        """Whether an earlier revision of the protocol made its plan."""
        return self.plan is not None and self.plan.revision < REVISION

    @property
    def trained(self) -> dict[str, Planned]:
        """The plan's models, without those that failed in the read."""
        planned = self.plan.models if self.plan else {}
        return {model: planned[model] for model in planned if model not in self.failures}


def list_rounds(workspace: Workspace, name: str) -> list[Round]:
    """A dataset's rounds, oldest first."""
    return [
        Round(*fields, tuning and Tuning.stored(**json.loads(tuning)), plan and Plan.from_json(plan), failures)  # type: ignore[call-arg]
        for *fields, tuning, plan, failures in round_records(workspace, name)
    ]


def read_round(workspace: Workspace, name: str, number: int | None = None) -> Round:
    """A round whose test fold has been read: the given one, or the latest."""
    dataset_id(workspace, name)
    found = [r for r in list_rounds(workspace, name) if r.state == "read" and number in (None, r.number)]
    if not found:
        which = "no round" if number is None else f"no round {number}"
        raise UserError(f"The dataset {name!r} has {which} whose test fold has been read. Audit it first.")
    return found[-1]


def open_round(workspace: Workspace, name: str) -> Round:
    """The dataset's unread round. Where there is none, seal a new test fold, or refuse with the reason."""
    rounds = list_rounds(workspace, name)
    if rounds and (reason := why_reseal(workspace, rounds[-1])):
        log.warning("%s It gets a fresh fold, and is tuned again.", reason)
        release(workspace, rounds.pop().id)
    if not rounds or rounds[-1].state == "read":
        _seal(workspace, name, len(rounds) + 1)
    return list_rounds(workspace, name)[-1]


def why_reseal(workspace: Workspace, current: Round) -> str:
    """Why tuning would give this round a fresh fold. Empty where it keeps its own."""
    if _overtaken(workspace, current):
        return _OVERTAKEN.format(current.number)
    if _ignores_copies(workspace, current):
        return f"An earlier release sealed round {current.number} without regard to copies."
    return ""


def unread(workspace: Workspace, dataset: Dataset) -> NDArray[np.bool_]:
    """The labeled rows that a test fold may take: no particle of their bundle is in a frozen or read fold."""
    particles, spent = dataset.particles, _spent(workspace, dataset, ledger.spent_rounds(workspace))
    spent |= particles["group"].isin(particles.loc[spent, "group"].dropna()).to_numpy()  # via dropped rows too
    return (dataset.y >= 0) & ~np.isin(dataset.bundles, dataset.bundles[spent])


def read_before(workspace: Workspace, current: Round) -> int:
    """The test spectra that had been in an earlier fold. The ledger of format 1 let transformed ones through."""
    spent = _spent(workspace, load_dataset(workspace, current.dataset), ledger.frozen_before(workspace, current.id))
    return int(spent[fold_rows(workspace, current)].sum())


def trained_on(workspace: Workspace, current: Round) -> int:
    """The test spectra that have a labeled copy outside the fold. Format 1 kept only identical ones together."""
    folds = stored_folds(workspace, current)
    particle, tested = load_dataset(workspace, current.dataset).sure_copies[folds["row"]], folds["fold"] == TEST
    return int(np.isin(particle[tested], particle[~tested]).sum())


def parts_bundles(dataset: Dataset, folds: pd.DataFrame) -> bool:
    """Whether these folds part copies, as those of format 1 may."""
    return bool(folds["fold"].groupby(dataset.bundles[folds["row"]]).nunique().max() > 1)


def sealed(workspace: Workspace, dataset: Dataset) -> NDArray[np.bool_]:
    """The rows that no page may show with a label: their particles are in an unread fold of any dataset."""
    found = ledger.recognized(workspace, dataset, ledger.unread_rounds(workspace))
    return np.isin(np.arange(len(dataset.particles)), found.likely)


def sealed_examples(
    workspace: Workspace, examples: NDArray[np.float32], peaks: PeakAxis, fingerprints: NDArray[np.uint64]
) -> NDArray[np.uint64]:
    """The fingerprints that hide those of a model's examples whose particles are in an unread fold."""
    round_ids = ledger.unread_rounds(workspace)
    listed = ledger.fingerprints_of(workspace, round_ids)
    if not len(listed) or not len(examples):
        return listed
    x = csr_array(examples.astype(np.float64))
    unknown = {"particle_id": None, "label": "", "time": pd.NaT, "size": np.nan}
    spectra = sketch(x, peaks, pd.DataFrame({"n_peaks": np.diff(x.indptr), **unknown}))
    return np.union1d(listed, fingerprints[ledger.recognized_among(workspace, spectra, fingerprints, round_ids)])


def free_pool(dataset: Dataset, test: NDArray[np.intp]) -> NDArray[np.intp]:
    """The pool, without rows that are copies of a test spectrum or share its group."""
    return np.flatnonzero(dataset.pool & ~np.isin(dataset.bundles, dataset.bundles[test]))


def draw_test_fold(dataset: Dataset, eligible: NDArray[np.bool_], number: int) -> NDArray[np.bool_]:
    """Which of the labeled rows round `number` would test on. Raises UserError where it is refused."""
    rows = np.flatnonzero(dataset.y >= 0)
    y, bundle, eligible = dataset.y[rows], dataset.bundles[rows], eligible[rows]
    return draw_test(y, bundle, eligible, dataset.classes, number)


def draw_folds(dataset: Dataset, eligible: NDArray[np.bool_], number: int) -> pd.DataFrame:
    """Each labeled `row` with its `fold`: TEST or an inner fold."""
    return _with_inner_folds(dataset, draw_test_fold(dataset, eligible, number), number)


def draw_outer_folds(workspace: Workspace, current: Round) -> list[pd.DataFrame]:
    """As `draw_folds`, for each outer fold of the design "all". The sealed round's own fold comes first."""
    dataset, own = load_dataset(workspace, current.dataset), stored_folds(workspace, current)
    rows, first = own["row"].to_numpy(), (own["fold"] == TEST).to_numpy()
    eligible = unread(workspace, dataset)[rows]
    _, *others = draw_outer(dataset.y[rows], dataset.bundles[rows], eligible, first, dataset.classes, current.number)
    return [own, *(_with_inner_folds(dataset, test, current.number) for test in others)]


def _with_inner_folds(dataset: Dataset, test: NDArray[np.bool_], number: int) -> pd.DataFrame:
    rows = np.flatnonzero(dataset.y >= 0)
    fold = np.full(len(rows), TEST)
    fold[~test] = assign_folds(dataset.y[rows[~test]], dataset.bundles[rows[~test]], N_FOLDS, seed=number)
    return pd.DataFrame({"row": rows, "fold": fold})


def stored_folds(workspace: Workspace, current: Round) -> pd.DataFrame:
    """Those of the first outer fold, where there are several."""
    return assignments(workspace, current.id)


def outer_folds(workspace: Workspace, current: Round) -> list[pd.DataFrame]:
    """One for each test fold of the round."""
    return outer_assignments(workspace, current.id) if current.design == "all" else [stored_folds(workspace, current)]


def fold_rows(workspace: Workspace, current: Round) -> NDArray[np.intp]:
    """The dataset's rows that the round tests on."""
    return tested(outer_folds(workspace, current))


def begin_tuning(workspace: Workspace, current: Round, tuning: Tuning) -> None:
    """Replace the round's earlier tuning, so that its record never mixes budgets. The fits are kept."""
    if not replace_tuning(workspace, current.id, asdict(tuning)):
        raise UserError(
            f"The plan of round {current.number} is frozen, so it cannot be tuned again. Finish its read first."
        )


def freeze(workspace: Workspace, current: Round, plan: Plan | None = None) -> Round:
    """Fix the draft that the caller has seen, or a `plan` made for it. Freezing it a second time changes nothing."""
    with workspace.locked(write=True):  # no other fold is frozen between the checks and the change
        stored = next((each for each in list_rounds(workspace, current.dataset) if each.id == current.id), None)
        if stored is None or stored.plan != current.plan or (plan := plan or stored.plan) is None:
            raise UserError(f"Round {current.number} is being tuned, was tuned again or is gone. Review its plan.")
        if stored.state == "sealed":
            if plan.revision < REVISION:
                raise UserError(outlook(plan))
            if _overtaken(workspace, stored):
                raise UserError(f"{_OVERTAKEN.format(current.number)} Tune it again, on a fresh fold.")
            _freeze(workspace, stored, plan)
        return list_rounds(workspace, current.dataset)[current.number - 1]


def _freeze(workspace: Workspace, current: Round, plan: Plan) -> None:
    record = {"tuning": json.dumps(asdict(plan.tuning)), "plan": plan.to_json()}
    if plan.tuning.design == "fold":
        return mark_frozen(workspace, current.id, **record)
    dataset, outer = load_dataset(workspace, current.dataset), draw_outer_folds(workspace, current)
    test = tested(outer)
    counts = {"n_test": len(test), "n_test_groups": len(np.unique(dataset.bundles[test]))}
    freeze_all(workspace, current.id, dataset, outer, **record, **counts)


def _seal(workspace: Workspace, name: str, number: int) -> None:
    dataset, identity = load_dataset(workspace, name), dataset_id(workspace, name)
    folds = draw_folds(dataset, unread(workspace, dataset), number)
    test = folds.loc[folds["fold"] == TEST, "row"].to_numpy()
    save_sealed(
        workspace,
        dataset,
        folds,
        dataset_id=identity,
        dataset=name,
        simulated=dataset.simulated,
        number=number,
        n_test=len(test),
        n_test_groups=len(np.unique(dataset.bundles[test])),
        n_development=len(folds) - len(test),
        n_pool=len(free_pool(dataset, test)),
    )


def _overtaken(workspace: Workspace, current: Round) -> bool:
    """Sealing spends nothing, so another import of the same spectra may have frozen a part of the fold since."""
    if current.state != "sealed":
        return False
    return not unread(workspace, load_dataset(workspace, current.dataset))[fold_rows(workspace, current)].all()


def _ignores_copies(workspace: Workspace, current: Round) -> bool:
    if current.state != "sealed":
        return False
    dataset, test = load_dataset(workspace, current.dataset), fold_rows(workspace, current)
    counts = len(np.unique(dataset.bundles[test])), len(free_pool(dataset, test))
    return counts != (current.n_test_groups, current.n_pool) or parts_bundles(dataset, stored_folds(workspace, current))


def _spent(workspace: Workspace, dataset: Dataset, round_ids: list[str]) -> NDArray[np.bool_]:
    """A likely match may be chance, which costs little but would spend a whole group."""
    found, spent = ledger.recognized(workspace, dataset, round_ids), np.zeros(len(dataset.particles), dtype=bool)
    spent[found.likely] = dataset.particles["group"].isna().to_numpy()[found.likely]
    spent[found.sure] = True
    return spent
