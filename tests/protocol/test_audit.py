import json
import pickle
import shutil

import numpy as np
import pytest
from sklearn import metrics

from spms.cli import main
from spms.data.fingerprint import digest
from spms.models import MODELS, family
from spms.models.networks import SHARED
from spms.protocol.audit import Audit
from spms.protocol.development import development
from spms.protocol.plan import Tuning
from spms.protocol.rounds import TEST, freeze, list_rounds, stored_folds
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from tests.tables import PEAKS, add, particles

TUNED = "SELECT model, trial, state, macro_f1, config FROM trials ORDER BY ALL"
CHOSEN = "SELECT model, dev_macro_f1, selected, config FROM finalists ORDER BY ALL"


def test_scores_derive_from_the_stored_predictions(audited):
    scores = audited.query("FROM scores").set_index("model")
    assert set(scores.index) == set(MODELS) - {"pseudo_label", "fixmatch", "vat"}
    for model, predictions in audited.query("FROM test_predictions").groupby("model"):
        runs = [(run["label"], run["predicted"]) for _, run in predictions.groupby("seed")]
        found = scores.loc[model]
        assert len(runs) == (1 if family(model).deterministic else 5)
        assert ("fitted once" in found["note"]) == (len(runs) == 1)
        assert found["macro_f1"] == pytest.approx(np.mean([metrics.f1_score(*run, average="macro") for run in runs]))
        assert found["accuracy"] == pytest.approx(np.mean([metrics.accuracy_score(*run) for run in runs]))
        assert found["low"] < found["macro_f1"] < found["high"]
    for row in audited.query("FROM comparisons").itertuples():
        assert row.difference == pytest.approx(scores["macro_f1"][row.model] - scores["macro_f1"][row.baseline])


def test_the_recorded_comparisons(audited):
    (best,) = audited.rows(
        "SELECT arg_max(model, dev_macro_f1) FROM scores WHERE list_contains(?, model)",
        [name for name, model in MODELS.items() if model.network],
    )[0]
    assert audited.rows("SELECT model, baseline FROM comparisons")[:6] == [
        ("mean_teacher", "control"),
        ("mean_teacher", "twin"),
        ("mean_teacher", "no_pool"),
        ("control", "plain"),
        ("self_training_svm", "svm"),
        (best, "xgboost"),
    ]


def test_arms_are_tuned_alike_and_the_twin_differs_in_its_weight_alone(audited):
    assert audited.rows("SELECT DISTINCT count(*) FROM trials GROUP BY model") == [(2,)]
    configs = {name: planned.config for name, planned in list_rounds(audited, "demo")[0].plan.models.items()}
    for name in SHARED:
        assert configs["mean_teacher"][name] == configs["control"][name] == configs["plain"][name]
    assert {name for name, value in configs["twin"].items() if value != configs["mean_teacher"][name]} == {
        "consistency_weight"
    }
    assert configs["no_pool"] == configs["mean_teacher"] | {"use_pool": False}
    assert configs["twin"]["consistency_weight"] == configs["control"]["consistency_weight"] == 0
    (first,) = audited.rows("SELECT config FROM trials WHERE model = 'mean_teacher' AND trial = 1")[0]
    assert json.loads(first)["consistency_weight"] == 1.37
    runs = "SELECT count(DISTINCT (fold, seed)) FROM curves WHERE model IN ('mean_teacher', 'control') GROUP BY model"
    assert audited.rows(runs) == [(10,), (10,)]


def test_the_values_of_a_sealed_fold_change_nothing_in_tuning(tmp_path, trained):
    tuning = Tuning.of("smoke", ["mean_teacher", "xgboost", "self_training_svm", "autoencoder"])
    honest, altered, table = Workspace(tmp_path / "honest"), Workspace(tmp_path / "altered"), particles()
    add(honest, "a", table)
    folds = stored_folds(honest, Audit(honest, "a").tune(tuning))
    test = folds.loc[folds["fold"] == TEST, "row"]
    table.loc[test, PEAKS] = np.random.default_rng(1).uniform(1, 1e6, (len(test), len(PEAKS)))
    add(altered, "a", table)

    assert stored_folds(altered, Audit(altered, "a").tune(tuning)).equals(folds)
    seen = [digest(pickle.dumps(development(load_dataset(each, "a"), folds)).hex()) for each in (honest, altered)]
    assert seen[0] == seen[1]
    for query in (TUNED, CHOSEN, "FROM curves ORDER BY ALL"):
        assert altered.rows(query) == honest.rows(query) != []


def test_counts_and_grams_give_the_same_results(tmp_path, trained):
    found = []
    for unit in (1, 1.66e-17):
        workspace, table = Workspace(tmp_path / str(unit)), particles()
        table[PEAKS] *= unit
        add(workspace, "a", table)
        Audit(workspace, "a").run(Tuning.of("smoke", ["control", "xgboost", "svm", "logistic"], 1))
        found.append(workspace.rows("FROM test_predictions ORDER BY ALL"))
    assert found[0] == found[1]


def test_more_trials_reuse_the_finished_fits(workspace, trained):
    add(workspace, "a", particles())
    Audit(workspace, "a").tune(Tuning.of("smoke", ["logistic"], 1))
    earlier = list(trained)
    Audit(workspace, "a").tune(Tuning.of("smoke", ["logistic"], 3))
    later = trained[len(earlier) :]
    assert len(earlier) == 5 and len(later) == 10 and not any(task in earlier for task in later)


def test_a_failing_trial_is_recorded_and_the_round_goes_on(workspace, trained, monkeypatch):
    kind = type(family("logistic"))
    fit = kind.fit

    def fit_only_the_default(self, data, config, members, budget, prune_below=()):
        if config != self.default(budget):
            raise FloatingPointError("overflow")
        return fit(self, data, config, members, budget, prune_below)

    monkeypatch.setattr(kind, "fit", fit_only_the_default)
    add(workspace, "a", particles())
    assert Audit(workspace, "a").run(Tuning.of("smoke", ["logistic"], 2)).state == "read"
    assert workspace.rows("SELECT state, error FROM trials ORDER BY trial") == [
        ("complete", None),
        ("failed", "FloatingPointError: overflow"),
    ]


def test_an_untuned_control_is_its_twin_and_an_empty_pool_is_stated(workspace, trained):
    add(workspace, "a", particles(pool=0))
    Audit(workspace, "a").run(Tuning.of("smoke", ["mean_teacher", "control"], 0))
    n_fits = sum(len(task.members) for task in trained if task.model in ("control", "twin"))
    assert n_fits == 10 + 5 + 5  # for development, safeguards and the read, once each
    (control, twin) = workspace.rows("SELECT macro_f1 FROM scores WHERE model IN ('control', 'twin')")
    assert control == twin and len(workspace.rows("FROM scores")) == 3 and not workspace.rows("FROM failures")
    assert main(["replay", "a"]) == 0
    assert "no unlabeled data was tested" in workspace.rows("SELECT note FROM comparisons")[0][0]


def test_a_frozen_round_is_read_although_its_development_fits_are_damaged(workspace, trained):
    add(workspace, "a", particles())
    freeze(workspace, Audit(workspace, "a").tune(Tuning.of("smoke", ["logistic", "ensemble"], 0)))
    for path in (workspace.root / "fits").glob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-8])
    assert set(Audit(workspace, "a").read().trained) == {"logistic", "ensemble"}


@pytest.fixture
def copy(audited, tmp_path):
    return Workspace(shutil.copytree(audited.root, tmp_path / "workspace"))


def test_replay_is_exact_with_another_number_of_workers(copy, capsys):
    assert main(["replay", "demo", "--workers", "1"]) == 0
    assert "20 of 20 runs replayed exactly" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("tampering", "said"),
    [
        (
            "UPDATE store.fits SET macro_f1 = 0, "
            """environment = json_merge_patch(environment, '{"processor": "Another maker"}')""",
            "processor was Another maker",
        ),
        (
            "UPDATE store.fits SET macro_f1 = macro_f1 + 1e-9 WHERE fold = 2",
            "the code, the data or the record has changed",
        ),
        ("UPDATE store.fits SET best_epoch = best_epoch + 1 WHERE seed = 101", "10 of 20"),
        (
            "UPDATE store.epochs SET val_macro_f1 = 0 WHERE epoch = 1;"
            """UPDATE store.fits SET environment = json_merge_patch(environment, '{"torch": "1.0"}')""",
            "torch was 1.0",
        ),
    ],
)
def test_replay_fails_on_a_tampered_record(copy, trained, capsys, tampering, said):
    copy.execute(tampering)
    assert main(["replay", "demo"]) == 1
    assert said in capsys.readouterr().out
