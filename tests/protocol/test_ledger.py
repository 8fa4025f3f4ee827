"""A test fold is read once, however it is asked for."""

import subprocess
import sys

import numpy as np
import pytest

from spms.cli import main
from spms.errors import UserError
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import fold_rows, freeze, list_rounds, open_round, sealed
from spms.workspace.datasets import load_dataset
from tests.tables import PEAKS, add, particles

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
