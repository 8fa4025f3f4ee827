"""What an import holds out when nobody chose."""

import numpy as np
import pandas as pd
import pytest

from spms.cli import main
from spms.errors import UserError
from spms.protocol.rounds import TEST, draw_folds, free_pool
from spms.stats.design import MIN_GROUPS
from spms.workspace.datasets import load_dataset
from tests.tables import PEAKS, dataset_of, particles

START = pd.Timestamp("2024-01-01")


def runs(sizes=(30,) * 14):
    """Runs of two classes in turn. Each run has a spectrum of its own, and the classes have none."""
    rng = np.random.default_rng(0)
    run = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.lognormal(6, 0.6, (len(sizes), len(PEAKS)))[run] * rng.lognormal(0, 0.1, (len(run), len(PEAKS)))
    return pd.DataFrame(x.round(), columns=PEAKS).assign(label=np.array(["salt", "soot"])[run % 2]), run


def whole(dataset, key):
    folds = draw_folds(dataset, dataset.y >= 0, 1)
    return folds.groupby(np.asarray(key)[folds["row"]])["fold"].nunique().max() == 1


def test_run_files_whose_classes_carry_no_signal_do_not_score(workspace, trained, tmp_path, capsys):
    table, run = runs((10,) * 70)
    paths = [tmp_path / f"day{k // 2}" / f"{'ab'[k % 2]}.csv" for k in range(70)]  # only two names
    for k, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        table[run == k].to_csv(path, index=False)
    assert main(["import", "a", *map(str, paths)]) == 0
    assert "Scores will be on new runs (whole source files)" in capsys.readouterr().out
    assert whole(load_dataset(workspace, "a"), run)
    assert main(["audit", "a", "--trials", "0", "--models", "svm"]) == 0
    assert workspace.rows("SELECT avg(macro_f1) FROM store.seed_scores")[0][0] < 0.75
    assert main(["import", "b", *map(str, paths), "--group", "none"]) == 0
    assert load_dataset(workspace, "b").scored_on == "new particles from familiar runs"


@pytest.mark.parametrize("name", ["run_id", "RunID", "Sample name", "compound", "day_of_year", "cartridge"])
def test_the_finest_group_like_column_is_held_out(name):
    table, run = runs()
    row = np.arange(len(table))
    table = table.assign(lab=run // 2, run_time=row // 3, sample_temperature=row % 50, group=table["label"])
    table[name] = [f"r{k}" for k in run]
    dataset = dataset_of(table if name != "cartridge" else table.drop(columns="lab"))
    assert dataset.grouped_by == name and whole(dataset, run) and name in dataset.scored_on


def test_what_cannot_be_split_falls_through_and_the_import_says_why():
    table = particles(pool=0)
    row = np.arange(len(table))
    table = table.assign(group=np.where(table["label"] == "soot", "carbon", "mineral"), day=row // 70)
    assert dataset_of(table).scored_on == "new particles from familiar runs"
    timed = dataset_of(table.assign(time=START + pd.to_timedelta(row, "s")))
    assert timed.grouped_by == "time blocks" and len(timed.classes) == 3
    assert "'group' cannot be held out: 3 of 3 classes" in timed.grouping_note
    assert "'day' cannot be held out: they are too few" in timed.grouping_note
    with pytest.raises(UserError, match=r"cannot be held out.*--group time-blocks"):
        dataset_of(table, group="group")


def test_a_class_from_one_run_is_kept_and_the_score_says_so():
    table, run = runs((30,) * 15)
    table.loc[run == 14, "label"] = "dust"
    dataset = dataset_of(table.assign(run=run))
    assert dataset.classes == ("dust", "salt", "soot")
    assert whole(dataset, np.where(run < 14, run, np.arange(len(run))))
    assert dataset.scored_on == "new runs (by the column run), but for dust on new particles from familiar runs"


def test_rows_whose_run_is_blank_are_not_parted():
    table, run = runs()
    assert whole(dataset_of(table.assign(run=np.where(run == 3, "", run.astype(str)))), run)


@pytest.mark.parametrize(("pause", "mixed"), [(3600, False), (0, False), (3600, True)])
def test_time_blocks_end_where_runs_do(pause, mixed):
    table, run = runs(np.random.default_rng(0).integers(20, 60, 18))
    if mixed:  # each run holds both classes, but mostly its own
        table.loc[::4, "label"] = table["label"].map({"salt": "soot", "soot": "salt"})
    waits = np.random.default_rng(1).exponential(2, len(run))
    dataset = dataset_of(table.assign(time=START + pd.to_timedelta(waits.cumsum() + pause * run, "s")))
    assert dataset.grouped_by == "time blocks" and whole(dataset, run)


@pytest.mark.parametrize("n_runs", [1, 8, 14, 25])
def test_a_file_with_times_has_test_groups_enough_for_a_verdict(n_runs):
    """One run of each of two classes, or runs that all hold the same mixture."""
    table = particles(840, pool=0).sample(frac=1, random_state=0, ignore_index=True)
    if n_runs == 1:
        table = table.query("label != 'dust'").sort_values("label", ignore_index=True)
    run = np.arange(len(table)) * n_runs // len(table)
    dataset = dataset_of(table.assign(time=START + pd.to_timedelta(np.arange(len(table)) + 3600 * run, "s")))
    tested = draw_folds(dataset, dataset.y >= 0, 1).query(f"fold == {TEST}")["row"]
    assert dataset.grouped_by == "time blocks" and len(set(dataset.bundles[tested])) >= MIN_GROUPS
    assert pd.Series(run).groupby(dataset.bundles).nunique().max() == 1


def test_interleaved_classes_share_their_blocks_with_each_other_and_the_pool():
    table = particles(420, pool=420)
    second = np.random.default_rng(0).permutation(len(table))
    dataset = dataset_of(table.assign(time=START + pd.to_timedelta(second, "s")))
    folds = draw_folds(dataset, dataset.y >= 0, 1)
    test = folds.loc[folds["fold"] == TEST, "row"].to_numpy()
    seen = np.r_[folds.loc[folds["fold"] != TEST, "row"], free_pool(dataset, test)]
    spans = pd.Series(second[test]).groupby(dataset.particles["unit"].to_numpy()[test]).agg(["min", "max"])
    assert len(spans) == 6
    assert not any(((first <= second[seen]) & (second[seen] <= last)).any() for first, last in spans.to_numpy())


def test_classes_measured_one_after_another_are_each_cut_into_blocks():
    table = particles(pool=0).sort_values("label")
    blocks = dataset_of(table.assign(time=START + pd.to_timedelta(np.arange(280), "s"))).particles
    for _, one_class in blocks.groupby("label"):
        assert one_class["unit"].nunique() == 14 == 1 + np.count_nonzero(np.diff(one_class["unit"]))
