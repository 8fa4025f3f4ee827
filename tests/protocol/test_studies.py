from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score

from spms.data.simulate import simulate
from spms.errors import UserError
from spms.models import family
from spms.protocol.audit import Audit
from spms.protocol.plan import PRESETS
from spms.protocol.rounds import fold_rows, open_round
from spms.protocol.studies import STUDIES, labels
from spms.protocol.studies.bench import Arm, Bench, resample, result
from spms.report.html import report_html
from spms.report.sections.studies import study_sections
from spms.stats.intervals import mean_of_groups, paired_interval
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from tests.tables import PEAKS, add, particles


@pytest.fixture
def arms(monkeypatch, trained):
    """Each arm that a study trains, with its bench and its predictions."""
    seen, train = [], Bench.train

    def listing(bench, asked):
        found = train(bench, asked)
        seen.extend((arm, bench, probas) for arm, probas in found.items())
        return found

    monkeypatch.setattr(Bench, "train", listing)
    return seen


def with_days(table):
    return table.assign(day=np.arange(len(table)) // 3 % 3 + 1)


def results(workspace, study):
    return workspace.query("FROM study_results WHERE study = ?", study).set_index("setting")


def answer(workspace, study):
    return study_sections(workspace, "a", study)[0].sentences[0]


@pytest.fixture
def brief(monkeypatch, trained):
    """The quick preset, at the smoke budget: the SVM of `leakage` has no use for more."""
    monkeypatch.setitem(PRESETS, "quick", PRESETS["smoke"])


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_spends_no_fold_sees_none_and_resumes(study, workspace, tmp_path, trained, arms):
    table = with_days(particles())
    add(workspace, "a", table)
    Audit(workspace, "a").study(study, "smoke")
    found, n_trained = results(workspace, study), len(trained)
    assert workspace.rows("SELECT state FROM ledger") == [("sealed",)]
    for arm, _, _ in arms:
        for holdout in arm.holdouts:
            parts = [holdout.train, holdout.checkpoint, holdout.pool, holdout.scored]
            assert len(np.unique(np.concatenate(parts))) == sum(map(len, parts))

    Audit(workspace, "a").study(study, "smoke")
    assert len(trained) == n_trained and results(workspace, study).equals(found)
    report = report_html(workspace, "a")
    question = STUDIES[study].question.format(method="Mean Teacher")
    assert question.replace("'", "&#39;") in report and "This is a smoke study" in report
    assert found["verdict"].isna().all() and found["smoke"].all() and found["difference"].notna().any()
    assert answer(workspace, study).startswith("This is a smoke study")
    assert "Scores are on " in study_sections(workspace, "a", study)[0].sentences[1]

    test = fold_rows(workspace, open_round(workspace, "a"))
    table.loc[test, PEAKS] = np.random.default_rng(1).integers(1, 9999, (len(test), len(PEAKS)))
    add(other := Workspace(tmp_path / "other"), "a", table)
    Audit(other, "a").study(study, "smoke")
    assert results(other, study).equals(found)


def test_a_label_budget_counts_every_label_and_scores_equal_scikit_learns(workspace, arms):
    add(workspace, "a", particles())
    Audit(workspace, "a").study("labels", "smoke")
    budgets = workspace.query("FROM label_budgets")
    assert budgets["labels_per_class"].tolist() == [5, 10, 20, 50, 64]
    assert budgets["all_labels"].tolist() == [False] * 4 + [True]
    scores = results(workspace, "labels").set_index("model", append=True)["macro_f1"]
    for arm, bench, probas in arms:
        y = bench.data.y
        for holdout in arm.holdouts:
            assert np.bincount(y[holdout.train]).max() <= arm.columns["labels_per_class"]
            assert len(holdout.checkpoint) == 0
            assert len(holdout.train) + len(holdout.pool) + len(holdout.scored) == len(y)
        fits = zip(arm.holdouts, probas, strict=True)
        expected = np.mean([f1_score(y[each.scored], proba.argmax(1), average="macro") for each, proba in fits])
        assert scores[arm.setting, arm.model] == pytest.approx(expected)


def test_the_pool_is_worth_the_labels_that_it_would_take_without_it():
    alone = pd.DataFrame({"model": "no_pool", "labels": [10, 1000], "macro_f1": [0.5, 0.9], "verdict": None})
    teacher = {"model": "mean_teacher", "labels": 10, "macro_f1": 0.7, "difference": 0.2, "low": 0.1, "high": 0.5}
    table = pd.concat([alone, pd.DataFrame([teacher] * 2).assign(verdict=["helps", "inconclusive"])], ignore_index=True)
    assert labels.worth(table.assign(setting="5 a class")).to_dict("index") == {
        2: {"worth": 100 - 10, "worth_low": 32 - 10, "worth_high": np.inf}
    }


def test_on_digits_the_pool_helps_five_labels_a_class_and_not_all(workspace, monkeypatch):
    digits = load_digits()
    table = pd.DataFrame(digits.data, columns=[f"mz{k + 1}" for k in range(64)]).assign(label=digits.target.astype(str))
    add(workspace, "a", table)
    monkeypatch.setattr(labels, "BUDGETS", (5,))
    Audit(workspace, "a").study("labels", "quick")
    scarce, plenty = workspace.query("FROM label_budgets").itertuples()
    assert scarce.verdict == "helps" and scarce.worth > 0 and plenty.verdict != "helps"
    assert answer(workspace, "labels").startswith("The pool helps with 5 labels a class")


def test_the_ladder_changes_one_thing_a_rung_and_ends_at_mean_teacher(workspace, arms):
    add(workspace, "a", particles())
    Audit(workspace, "a").study("recipe", "smoke")
    configs = [arm.config for arm, _, _ in arms]
    changed = [{name for name in a if a[name] != b[name]} for a, b in pairwise(configs)]
    assert changed == [
        {"noise"},
        {"ema_decay"},
        {"unlabeled_fraction"},
        {"consistency_weight"},
        {"use_pool"},
    ]
    assert configs[-1] == family("mean_teacher").default(PRESETS["smoke"].budget) | {"use_pool": True}
    ladder = results(workspace, "recipe")
    steps = ladder["macro_f1"].diff().iloc[1:-1].tolist()
    assert ladder["difference"].iloc[1:].tolist() == pytest.approx([*steps, sum(steps)])


def test_leakage_finds_a_score_that_rests_on_recognizing_runs(workspace, brief):
    """Each run has a spectrum of its own and one class, and nothing else tells the classes apart."""
    rng, run = np.random.default_rng(0), np.arange(600) % 30
    x = rng.lognormal(3, 1, (30, len(PEAKS)))[run] * rng.lognormal(0, 0.3, (600, len(PEAKS)))
    add(workspace, "a", pd.DataFrame(x, columns=PEAKS).assign(label=run % 3, batch=run))
    Audit(workspace, "a").study("leakage", "quick")
    found = results(workspace, "leakage")
    assert found.loc["Plain stratified split", "macro_f1"] > 0.85
    assert found.loc["Each batch held out", "macro_f1"] < 0.55
    assert "A plain split flatters" in answer(workspace, "leakage") and "each batch" in answer(workspace, "leakage")


def test_leakage_finds_near_copies_beside_a_spectrum_that_repeats(workspace, brief):
    rng, source = np.random.default_rng(0), np.r_[np.arange(900) % 300, [0] * 40]
    noise = rng.lognormal(0, 0.02, (940, 30)) ** (np.arange(940) < 900)[:, None]
    table = pd.DataFrame(rng.lognormal(0, 2, (300, 30))[source] * noise, columns=[f"-{k + 1}" for k in range(30)])
    add(workspace, "a", table.assign(label=source % 3))
    Audit(workspace, "a").study("leakage", "quick")
    assert results(workspace, "leakage").loc["Near-duplicates grouped", "difference"] < -0.3


def test_a_class_of_one_day_is_named_and_not_taken_for_leakage(workspace, brief):
    table = particles(600, pool=0)
    add(workspace, "a", table.assign(day=np.where(table["label"] == "soot", 0, table.index // 3 % 8)))
    Audit(workspace, "a").study("leakage", "quick")
    held = results(workspace, "leakage").loc["Each day held out"]
    assert held["verdict"] != "hurts" and "left out of both scores: soot" in held["note"]


@pytest.mark.parametrize("study", STUDIES)
def test_a_dataset_of_too_few_runs_for_a_test_fold_can_be_studied(study, workspace, trained):
    add(workspace, "a", with_days(particles()).rename(columns={"day": "run"}), group="run")
    Audit(workspace, "a").study(study, "smoke")
    assert "No test fold can be drawn" in study_sections(workspace, "a", study)[0].sentences[1]
    assert workspace.rows("FROM ledger") == [] and results(workspace, study)["score_low"].notna().any()


def test_a_split_of_two_groups_gets_no_interval_however_well_they_agree(workspace, brief):
    """The days mirror each other, so each scores alike on the other: a third could score anything."""
    table = particles(420, pool=0)
    mirrored = table.rename(columns={"-16": "-17", "-17": "-16"}).assign(id=table["id"] + "b")
    add(workspace, "a", pd.concat([table.assign(day=1), mirrored.assign(day=2)], ignore_index=True), group="none")
    Audit(workspace, "a").study("leakage", "quick")
    found = results(workspace, "leakage")
    held = found.loc["Each day held out"]
    assert held[["score_low", "score_high", "low", "high"]].isna().all() and held["verdict"] == "inconclusive"
    assert found["score_low"].notna().sum() == len(found) - 1
    assert "though the groups are too few for a verdict" in answer(workspace, "leakage")


def test_blank_cells_do_not_turn_two_groups_into_many():
    y, group = np.arange(600) % 3, np.r_[np.arange(594) % 2, 2:8]
    score = resample(y, y[None], group)
    row = result(Arm("Each day held out", "svm", {}, []), score, score)
    assert np.isnan(row["low"]) and np.isnan(row["score_low"]) and row["verdict"] == "inconclusive"


@pytest.mark.parametrize("study", ["labels", "shift"])
def test_the_pool_is_all_that_mean_teacher_has_over_its_baseline(study, workspace, arms):
    add(workspace, "a", with_days(particles(pool=0)), group="none")
    Audit(workspace, "a").study(study, "smoke")
    compared = [arm for arm, _, _ in arms if arm.baseline]
    assert compared and all(arm.baseline.config == arm.config | {"use_pool": False} for arm in compared)
    assert all(arm.config.get("use_pool", True) and arm.config["consistency_weight"] > 0 for arm in compared)


def test_the_mean_over_targets_is_as_unsure_as_the_targets_differ():
    y, gains = np.arange(4000) % 4, np.array([0.02, -0.01, 0.016, 0.0, -0.008, 0.012])
    predicted = [np.where(np.arange(4000) < 4000 * (0.8 + gain), y, (y + 1) % 4)[None] for gain in [0, *gains]]
    baseline, *targets = (resample(y, each, np.arange(4000)) for each in predicted)
    interval = paired_interval(mean_of_groups(targets), mean_of_groups([baseline] * 6))
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    assert interval.value == pytest.approx(gains.mean(), abs=0.001)
    assert 2 * low - gains.mean() < interval.low <= low < 0 < high <= interval.high < 2 * high - gains.mean()


def test_leakage_finds_nothing_without_drift_or_duplicates(workspace, brief):
    add(workspace, "a", simulate(labeled=3000, unlabeled=0, drift=0, duplicates=0)[0])
    Audit(workspace, "a").study("leakage", "quick")
    found = results(workspace, "leakage")
    assert "Each day held out" in found.index and "hurts" not in set(found["verdict"])
    reasons = workspace.query("FROM suspects")["reason"]  # the simulator has no label errors
    assert len(reasons) > 50 and (reasons == "likely label error").mean() < 0.05


def test_a_planted_label_error_is_named_unless_a_later_fold_seals_it(workspace, trained):
    table = particles(pool=0)
    table[PEAKS[:3]] *= np.where(np.arange(len(table))[:, None] % 3 == np.arange(3), 30, 1)  # classes far apart
    flipped = table.index[:60:3]  # all dust
    table.loc[flipped[::4], "label"] = "soot"
    add(workspace, "a", table)
    Audit(workspace, "a").study("leakage", "quick")
    suspects = workspace.query("FROM suspects")
    scored = flipped[::4].difference(fold_rows(workspace, open_round(workspace, "a")))
    assert sorted(suspects["row"]) == scored.tolist()
    assert set(suspects["predicted"]) == {"dust"} and "likely label error" in set(suspects["reason"])

    hidden = suspects["particle_id"].iloc[0]
    workspace.execute(
        "INSERT INTO store.ledger SELECT id, ? FROM store.rounds",
        int(load_dataset(workspace, "a").particles.loc[suspects["row"].iloc[0], "fingerprint_0"]),
    )
    shown = study_sections(workspace, "a", "leakage")[-1].tables["Suspects"]
    assert set(shown["particle_id"]) == set(suspects["particle_id"]) - {hidden}


def test_shift_has_no_label_of_its_target_and_finds_the_peak_in_which_the_pool_differs(workspace, arms):
    table = with_days(particles(400, pool=300))
    add(workspace, "alike", table)
    table.loc[table["label"] == "", "-97"] *= 20
    add(workspace, "a", table)
    Audit(workspace, "a").study("shift", "smoke", "Day")
    gains = results(workspace, "shift")["difference"].dropna()
    assert results(workspace, "shift").loc["Mean of the targets", "low"].isna().all()  # three are too few
    assert len(arms) == 6 and gains["Mean of the targets"] == pytest.approx(gains.iloc[1:].mean())
    for arm, bench, _ in arms:
        day, target = bench.of_rows(table["day"]), int(arm.setting.removeprefix("day "))
        holdout = arm.holdouts[0]
        assert set(day[holdout.scored]) == set(day[holdout.pool]) == {target}
        assert set(day[holdout.train]) == {1, 2, 3} - {target}
    assert (
        "lies far from its labeled set, most in the peaks -97"
        in study_sections(workspace, "a", "shift")[1].sentences[0]
    )

    Audit(workspace, "alike").study("shift", "smoke")
    assert abs(workspace.rows("SELECT auc FROM pool_distance WHERE dataset = 'alike'")[0][0] - 0.5) < 0.08


def test_shift_says_why_it_cannot_run(workspace, trained):
    add(workspace, "a", particles(pool=0))
    with pytest.raises(UserError, match="No column looks like a day, run or lab"):
        Audit(workspace, "a").study("shift", "smoke")
    with pytest.raises(UserError, match="'site' cannot be held out"):
        Audit(workspace, "a").study("shift", "smoke", "site")
