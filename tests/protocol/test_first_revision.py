"""Datasets of format 1 and plans of the protocol's first revision, in the hands of the present one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spms.cli import main
from spms.data.dataset import Dataset, with_groups
from spms.errors import UserError
from spms.protocol.audit import Audit
from spms.protocol.development import development_rows
from spms.protocol.plan import Tuning
from spms.protocol.rounds import TEST, freeze, list_rounds, open_round, stored_folds
from spms.protocol.studies.folds import study_folds
from spms.report.results import Results
from spms.workspace.datasets import load_dataset, save_dataset
from tests.tables import PEAKS, add, dataset_of, particles

PAIR = Tuning.of("quick", ["self_training_svm", "svm"], 0)
N = 140


@pytest.fixture
def thrice(workspace):
    """The dataset "a" of format 1 has each particle as counts, as square roots, and as logarithms in the pool."""
    table = particles(N, pool=0)
    roots, logs = (table.assign(**change(table[PEAKS])) for change in (np.sqrt, np.log1p))
    dataset = dataset_of(pd.concat([table, roots, logs.assign(label="")], ignore_index=True))
    apart = replace(dataset, particles=dataset.particles.assign(copy=np.arange(3 * N), duplicate=np.arange(3 * N)))
    stored = with_groups(apart, None, apart.particles["group"]).particles.drop(columns=["copy", "file"])
    save_dataset(workspace, "a", replace(dataset, particles=stored))


@pytest.fixture
def first_release(monkeypatch):
    """Runs a step with the stored units, and marks its plan as one of the first revision."""

    def run(workspace, step):
        with monkeypatch.context() as earlier:
            earlier.setattr(Dataset, "bundles", property(lambda dataset: dataset.particles["unit"].to_numpy()))
            step()
        unmarked = """json_merge_patch(plan, '{"revision": null}')"""
        workspace.execute(f"UPDATE store.rounds SET plan = {unmarked} WHERE plan IS NOT NULL")
        return list_rounds(workspace, "a")[-1]

    return run


def leaked(dataset, folds):
    return set(folds.loc[folds["fold"] == TEST, "row"] % N) & set(development_rows(dataset, folds) % N)


@pytest.mark.parametrize("was_sealed", [False, True])
def test_no_copy_of_a_test_particle_reaches_a_fit(workspace, thrice, first_release, was_sealed):
    dataset = load_dataset(workspace, "a")
    if was_sealed:
        assert leaked(dataset, stored_folds(workspace, first_release(workspace, lambda: open_round(workspace, "a"))))
    current = open_round(workspace, "a")
    assert not leaked(dataset, stored_folds(workspace, current))
    assert (current.n_test, current.n_test_groups, current.n_pool) == (40, 20, N - 20)
    assert open_round(workspace, "a") == current


def test_a_round_that_trained_on_copies_gives_no_verdict_and_no_study_repeats_it(
    workspace, trained, thrice, first_release
):
    results = Results(workspace, first_release(workspace, lambda: Audit(workspace, "a").run(PAIR)))
    rows = stored_folds(workspace, results.round).query(f"fold == {TEST}")["row"]
    n_alone = (~(rows % N).duplicated(keep=False)).sum()
    assert results.headline.startswith(f"The scores are too high: copies of {n_alone} of 40 test spectra")
    assert results.comparisons["verdict"].isna().tolist() == [True]
    dataset, _, folds, _ = study_folds(workspace, "a")
    assert folds.groupby(folds["row"] % N)["fold"].nunique().max() == 1 and not leaked(dataset, folds)
    assert set(rows) <= set(folds.loc[folds["fold"] == TEST, "row"])


def test_a_draft_is_tuned_again_and_never_frozen(workspace, trained, first_release):
    add(workspace, "a", particles())
    draft = first_release(workspace, lambda: Audit(workspace, "a").tune(Tuning.of("smoke", ["logistic"], 0)))
    with pytest.raises(UserError, match="tune again"):
        freeze(workspace, draft)
    assert main(["audit", "a"]) == 0
    (read,) = list_rounds(workspace, "a")
    assert read.state == "read" and not read.outdated and read.tuning == draft.tuning


def test_a_tie_on_too_narrow_an_interval_is_judged_again(workspace, trained, first_release, capsys):
    add(workspace, "a", particles())
    current = first_release(workspace, lambda: Audit(workspace, "a").run(PAIR))
    right = workspace.rows("SELECT low, high, verdict FROM store.comparisons")
    workspace.execute("UPDATE store.comparisons SET low = -0.001, high = 0.001, verdict = 'no practical effect'")
    shown = Results(workspace, current).comparisons
    assert list(shown[["low", "high", "verdict"]].itertuples(index=False)) == right and right[0][2] == "inconclusive"
    assert workspace.rows("SELECT low, verdict FROM comparisons") == [(-0.001, None)]
    assert main(["audit", "a"]) == 0 and "Inconclusive: " in capsys.readouterr().out
