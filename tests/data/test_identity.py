"""Which rows of a dataset hold one particle."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from benchmarks import copies
from benchmarks.copies import DISGUISES, shares
from spms.data.dataset import build
from spms.data.filter import Filter
from spms.data.peaks import PeakAxis
from spms.data.simulate import PEAKS, draw
from spms.protocol.development import development
from spms.protocol.rounds import TEST, draw_folds
from spms.readers import ReadOptions, read_spectra
from tests.data.test_grouping import START, runs, whole
from tests.tables import dataset_of, few_peaks

OTHER_CURVES = {"cube roots": np.cbrt, "asinh": np.arcsinh, "saturation": lambda x: x / (x + 500)}
REQUIRED = {title: disguise for title, disguise in DISGUISES.items() if "two decimals" not in title}


def of_files(*tables, unlabeled=(), **options):
    return build(read_spectra(tables, ReadOptions(**options), unlabeled=unlabeled), Filter())


def joined(dataset):
    """The share of the first half's rows that are in one unit with their place in the second."""
    first, second = np.split(dataset.particles["unit"].to_numpy(), 2)
    return np.mean(first == second)


@pytest.fixture(scope="module")
def counts():
    x = draw(500, duplicates=0).counts.astype(float)
    return x[np.count_nonzero(x, axis=1) >= 12]


@pytest.mark.parametrize("title", REQUIRED | OTHER_CURVES)
def test_disguised_copies_are_recognized_and_nothing_else(counts, title):
    copy = (REQUIRED | OTHER_CURVES)[title](counts)
    order = np.random.default_rng(0).permutation(len(counts))
    dataset = dataset_of(pd.DataFrame(np.vstack([counts, copy[order]]), columns=PEAKS).assign(label="a"))
    original, second = np.split(dataset.particles["unit"].to_numpy(), 2)
    assert np.mean(original[order] == second) >= 0.99 and len(set(original)) == len(counts)
    assert copies.found_in_ledger(counts, copy, PeakAxis(PEAKS)) >= 0.99


@pytest.mark.parametrize("name", copies.SETS)
def test_real_copies_are_recognized_with_few_false_matches(real_data, name):
    x, peaks = copies.different_particles(real_data, name)
    assert max(copies.false_matches(x, peaks)) < 0.001
    x = x[np.count_nonzero(x, axis=1) >= copies.RICH][:1400]
    for title in ("shares, three decimals", "log(1 + x)", "lost columns, square roots, four decimals"):
        copy = DISGUISES[title](x)
        assert min(copies.found_within(x, copy, peaks), copies.found_in_ledger(x, copy, peaks)) >= 0.99, title


def test_copies_are_recognized_where_rounding_ties_most_peaks():
    x, peaks = load_digits().data[:600], PeakAxis(f"f{k}" for k in range(64))
    copy = DISGUISES["shares, two decimals"](x)  # about four heights are left
    assert min(copies.found_within(x, copy, peaks), copies.found_in_ledger(x, copy, peaks)) >= 0.99


def test_no_copy_of_a_scored_particle_is_in_the_pool(counts):
    labeled = pd.DataFrame(counts, columns=PEAKS).assign(label=np.resize(["a", "b"], len(counts)))
    pool = pd.DataFrame(shares(counts).round(3), columns=PEAKS).drop(columns="-46")
    dataset = of_files(labeled, unlabeled=[pool], missing_as_zero=True)
    folds = draw_folds(dataset, dataset.y >= 0, 1)
    assert (development(dataset, folds).y < 0).sum() == (folds["fold"] != TEST).sum()


@pytest.mark.parametrize("n_peaks", [2, 10])
def test_polarities_are_not_duplicates(n_peaks):
    heights, masses = np.arange(1, n_peaks + 1) ** 2 * 37.0, range(23, 23 + 16 * n_peaks, 16)
    x = np.kron([[1, 0], [0, 1], [2, 0]], heights)
    table = pd.DataFrame(x, columns=[f"{sign}{mz}" for sign in "-+" for mz in masses]).assign(label="a")
    assert dataset_of(table).particles["duplicate"].tolist() == [0, 1, 0]


def test_id_with_time_names_a_particle_whatever_became_of_its_spectrum():
    about = {"id": np.arange(300), "time": START + pd.to_timedelta(np.arange(300) * 7, "s")}
    first, second = (few_peaks(300, seed).assign(**about) for seed in (0, 1))
    assert np.array_equal(*np.split(of_files(first, second).particles["duplicate"].to_numpy(), 2))


@pytest.mark.parametrize("seconds", [np.zeros(300), np.arange(300) // 5 * 60, np.arange(300) // 100 + 1])
def test_ids_that_start_again_with_coarse_times_join_nothing(seconds):
    about = {"id": np.arange(300), "time": START + pd.to_timedelta(seconds, "s")}
    dataset = of_files(*(few_peaks(300, seed).assign(**about) for seed in (0, 1)))
    assert dataset.particles["duplicate"].nunique() == 600


def test_runs_whose_ids_and_clocks_all_start_again_stay_apart():
    table, run = runs()
    about = {"id": np.arange(30), "time": START + pd.to_timedelta(np.arange(30), "s")}
    dataset = of_files(*(table[run == k].assign(**about) for k in range(14)))
    assert dataset.grouped_by == "source files" and dataset.particles["unit"].nunique() == 14


def test_spectra_of_few_peaks_are_recognized_by_their_order_or_their_ids():
    table = few_peaks(300)
    roots = table.assign(**np.sqrt(table.drop(columns="label")).round(2))
    assert joined(of_files(table, roots)) == 1
    order = np.random.default_rng(0).permutation(300)
    unit = of_files(table.assign(id=table.index), roots.assign(id=table.index).iloc[order]).particles["unit"].to_numpy()
    assert np.array_equal(unit[order], unit[300:]) and len(set(unit)) == 300


@pytest.mark.parametrize("ordered", [False, True])
def test_two_files_that_list_like_particles_in_one_order_are_not_copies(ordered):
    files = []
    for seed in (0, 1):
        x = np.resize([[900, 400], [9000, 900]], (400, 2)) * np.random.default_rng(seed).lognormal(0, 0.1, (400, 2))
        table = pd.DataFrame(x, columns=["Ti", "Fe"]).assign(label=np.resize(["a", "b"], 400))
        files.append(table.sort_values("Ti") if ordered else table)
    assert of_files(*files).particles["duplicate"].nunique() == 800


def test_lone_peaks_saved_as_shares_stay_separate_particles():
    table = few_peaks(300)
    table = table.assign(**table.drop(columns="label").pipe(lambda x: x.div(x.sum(axis=1), axis=0)))
    assert dataset_of(table).class_sizes.loc["ENP"].tolist() == [150, 150, True]


def test_chance_likeness_does_not_chain_runs():
    table, run = few_peaks(1400), np.arange(1400) // 100
    table = table.assign(**(table.drop(columns="label") / 20).round(), run=run)
    dataset = dataset_of(table)
    assert dataset.grouped_by == "run" and dataset.particles["unit"][dataset.kept].nunique() == 14


@pytest.mark.parametrize("as_pool", [False, True])
def test_a_file_that_repeats_all_runs_does_not_join_them(as_pool):
    table, run = runs()
    files = [table[run == k] for k in range(14)]
    dataset = of_files(*files, unlabeled=[table]) if as_pool else of_files(*files, table)
    assert dataset.grouped_by == "source files" and whole(dataset, np.tile(run, 2)) and joined(dataset) == 1
