"""A test fold is read once, however it is asked for."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from spms.classify.model import import_model, load_model, model_bytes
from spms.cli import main
from spms.errors import UserError
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import fold_rows, freeze, list_rounds, open_round, read_before, sealed, unread
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from spms.workspace.deleting import delete
from tests.tables import PEAKS, add, dataset_of, few_peaks, particles
from tests.workspace.formats import FOLDER, unpacked

LOGISTIC = Tuning.of("smoke", ["logistic"], 0)
AUDIT = ["audit", "a", "--preset", "smoke", "--models", "logistic", "--trials", "0"]


def read_ids(workspace):
    return [particle for (particle,) in workspace.rows("SELECT particle_id FROM test_predictions")]


def test_a_rerun_reprints_and_trains_nothing(workspace, trained, capsys):
    add(workspace, "a", particles())
    assert main(AUDIT) == 0
    first, ledger = capsys.readouterr().out, workspace.rows("FROM ledger")
    trained.clear()
    assert main(AUDIT) == main(["audit", "a", "--models", "xgboost"]) == 0
    assert capsys.readouterr().out == first * 2
    assert workspace.rows("FROM ledger") == ledger and not trained


def test_rounds_are_disjoint_until_too_few_spectra_remain(workspace, trained):
    add(workspace, "a", particles())
    for _ in range(7):
        Audit(workspace, "a").run(LOGISTIC)
    assert sorted(read_ids(workspace)) == sorted(f"p{row}" for row in range(280))
    with pytest.raises(UserError, match="Round 8 is refused: only 0 of 280"):
        Audit(workspace, "a").run(LOGISTIC)


def test_a_disguised_import_gets_no_second_read(workspace, trained):
    table = particles()
    add(workspace, "a", table)
    disguises = {
        "same": (table, {}),
        "reordered": (table.sample(frac=1, random_state=0)[table.columns[::-1]], {}),
        "rescaled": (table.assign(**{peak: table[peak] * 3.7e-17 for peak in PEAKS}), {}),
        "renamed": (table.rename(columns=lambda name: name.replace("-", "channel_")).replace({"dust": "soil"}), {}),
        "refiltered": (table, {"min_peaks": 3, "min_signal": 200}),
    }
    Audit(workspace, "a").run(LOGISTIC)
    for name, (disguised, rules) in disguises.items():
        add(workspace, name, disguised, **rules)
        Audit(workspace, name).run(LOGISTIC)
    read = read_ids(workspace)
    assert len(read) > 200 and len(read) == len(set(read))


def test_a_group_with_one_read_spectrum_is_spent(workspace, trained):
    table = particles(700, pool=0)
    add(workspace, "a", table)
    add(workspace, "pairs", table.assign(run=np.arange(700) // 2))
    Audit(workspace, "a").run(LOGISTIC)
    spent = {int(particle[1:]) // 2 for particle in read_ids(workspace)}
    assert not spent & set(fold_rows(workspace, open_round(workspace, "pairs")) // 2)


def test_two_jobs_at_once_read_one_fold_once(workspace):
    add(workspace, "a", particles())
    command = [sys.executable, "-m", "spms", *AUDIT, "--workers", "1"]
    jobs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(2)]
    first, second = (job.communicate()[0] for job in jobs)
    assert [job.returncode for job in jobs] == [0, 0] and first == second
    assert [r.state for r in list_rounds(workspace, "a")] == ["read"]
    assert len(read_ids(workspace)) == 40


def test_tuning_spends_nothing_and_hides_the_fold_under_every_name(workspace, trained):
    add(workspace, "a", particles())
    add(workspace, "copy", particles())
    audit = Audit(workspace, "a")
    audit.tune(LOGISTIC)
    current = audit.tune(Tuning.of("smoke", ["logistic"], 2))
    assert len(list_rounds(workspace, "a")) == 1 and not read_ids(workspace)
    assert sealed(workspace, load_dataset(workspace, "copy")).sum() == 40
    with pytest.raises(UserError, match="no frozen plan"):
        audit.read()

    freeze(workspace, current)
    with pytest.raises(UserError, match="is frozen"):
        audit.tune(LOGISTIC)
    audit.read()
    assert len(read_ids(workspace)) == 40 and not sealed(workspace, load_dataset(workspace, "copy")).any()


def test_only_the_plan_that_was_seen_can_be_frozen(workspace, trained):
    add(workspace, "a", particles())
    seen = Audit(workspace, "a").tune(LOGISTIC)
    Audit(workspace, "a").tune(Tuning.of("smoke", ["logistic"], 1))
    with pytest.raises(UserError, match="tuned again"):
        freeze(workspace, seen)


def test_a_fold_that_another_import_spends_is_sealed_afresh(workspace, trained):
    table = particles(700, pool=0)
    add(workspace, "a", table)
    add(workspace, "grouped", table.assign(run=np.arange(700) // 20))
    tuned = Audit(workspace, "a").tune(LOGISTIC)
    Audit(workspace, "grouped").run(LOGISTIC)  # tuning under the other name has spent nothing
    with pytest.raises(UserError, match="has spent the test fold"):
        freeze(workspace, tuned)
    assert Audit(workspace, "a").run(LOGISTIC).number == 1
    assert len(read_ids(workspace)) == len(set(read_ids(workspace))) > 180


def test_a_group_stays_spent_when_the_filter_drops_its_read_spectra(workspace, trained):
    table = particles(1400, pool=0).assign(run=np.arange(1400) // 40, size_um=np.arange(1400) % 2 + 1.0)
    add(workspace, "small", table, max_size=1.5)
    add(workspace, "large", table, min_size=1.5)
    Audit(workspace, "small").run(LOGISTIC)
    spent = {int(particle[1:]) // 40 for particle in read_ids(workspace)}
    assert not spent & set(fold_rows(workspace, open_round(workspace, "large")) // 40)


def changed(table, transform):
    """The same particles in another order, without their ids. The index still tells which is which."""
    peaks = table.drop(columns=["id", "label"], errors="ignore")
    return transform(peaks).assign(label=table["label"]).sample(frac=1, random_state=0)


def spent(workspace, table, **options):
    dataset = dataset_of(table, **options)
    return sorted(table.index[~unread(workspace, dataset) & (dataset.y >= 0)])


def spend(workspace, name, table):
    add(workspace, name, table)
    tuned = Audit(workspace, name).tune(LOGISTIC)
    freeze(workspace, tuned)
    return sorted(table.index[fold_rows(workspace, tuned)])


def test_transformed_spectra_stay_spent_when_their_dataset_is_deleted(workspace, trained):
    table = particles()
    fold = spend(workspace, "a", table)
    delete(workspace, "a")
    for transform in (
        np.sqrt,
        lambda x: np.log1p(x).round(4),
        lambda x: x.div(x.sum(axis=1), axis=0).round(3),
        lambda x: np.sqrt(x.drop(columns="-16")).round(4),
        lambda x: np.sqrt(x).rename(columns=lambda name: name.lstrip("-")),
        lambda x: np.sqrt(x).rename(columns=lambda name: name.replace("-", "channel_")),
    ):
        assert spent(workspace, changed(table, transform)) == fold
    assert not spent(workspace, table.rename(columns=lambda name: name.replace("-", "+")))
    assert not spent(workspace, particles(seed=1))  # the same ids, and no times


def test_id_with_time_is_spent_whatever_the_spectrum(workspace, trained):
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(280) * 7, "s")
    fold = spend(workspace, "a", particles(pool=0).assign(time=time))
    assert spent(workspace, particles(pool=0, seed=1).assign(time=time), group="none") == fold
    assert not spent(workspace, particles(pool=0, seed=1).assign(time=time + pd.Timedelta("1h")))


def test_lone_peaks_are_spent_one_by_one(workspace, trained):
    table = few_peaks(280)
    as_shares = changed(table, lambda x: x.div(x.sum(axis=1), axis=0)).sort_index()  # every lone peak is 1
    fold = spend(workspace, "shares", as_shares)
    assert spent(workspace, as_shares) == spent(workspace, table) == fold and len(fold) == 40
    fold = spend(workspace, "other", few_peaks(280, seed=1))
    assert spent(workspace, changed(few_peaks(280, seed=1), lambda x: x)) == fold
    assert not spent(workspace, few_peaks(280, seed=2))


@pytest.mark.parametrize("deleted", [False, True])
def test_a_fold_of_format_1_is_protected_too(tmp_path, deleted):
    workspace = Workspace(unpacked(FOLDER / "format-001.zip", tmp_path))
    fold = sorted(fold_rows(workspace, list_rounds(workspace, "lab")[0]))
    if deleted:
        delete(workspace, "lab")
    assert spent(workspace, changed(particles(140, pool=40), np.sqrt)) == fold


def test_a_second_read_that_format_1_allowed_is_counted(workspace, trained, monkeypatch):
    spend(workspace, "a", particles())
    with monkeypatch.context() as blind:
        blind.setattr("spms.protocol.rounds.unread", lambda _, dataset: dataset.y >= 0)
        spend(workspace, "roots", changed(particles(), np.sqrt).sort_index())
    assert [read_before(workspace, list_rounds(workspace, name)[0]) for name in ("a", "roots")] == [0, 40]


def test_a_sealed_particle_is_hidden_in_its_transformed_copies_and_in_models(workspace, trained):
    add(workspace, "a", particles())
    Audit(workspace, "a").run(LOGISTIC)
    import_model(workspace, "m", model_bytes(load_model(workspace, "a")))
    roots = changed(particles(), np.sqrt)
    add(workspace, "roots", roots)
    fold = roots.index[fold_rows(workspace, open_round(workspace, "roots"))]
    assert np.flatnonzero(sealed(workspace, load_dataset(workspace, "a"))).tolist() == sorted(fold)
    assert [len(load_model(workspace, name).safeguards.reference.examples) for name in "am"] == [200, 200]
