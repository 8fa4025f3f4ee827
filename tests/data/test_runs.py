"""Runs are held out however the data shows them, and a score says so only if they were."""

import numpy as np
import pandas as pd
import pytest

from spms.data.dataset import build
from spms.data.filter import Filter
from spms.readers import ReadOptions, read_spectra
from tests.data.test_grouping import START, runs, whole
from tests.tables import dataset_of, particles

TABLE, RUN = runs((20,) * 14)
PLACE = np.arange(len(RUN)) % 20  # of each particle in its run
SECONDS = 86_400 * RUN + 36_000 + 7 * PLACE
TIME = START + pd.to_timedelta(SECONDS, "s")
BINS = np.random.default_rng(0).choice([f"bin{k}" for k in range(16)], len(RUN))
PARTS = 2 * RUN + PLACE // 10


def in_files(table, file, group="auto"):
    return build(read_spectra([part for _, part in table.groupby(file)], ReadOptions()), Filter(), group)


SHOWN = {
    "numbers": {"expt": RUN + 101},
    "numbers in any order": {"vial": np.random.default_rng(0).permutation(14)[RUN]},
    "a numbering": {"filter_no": 3 * RUN},
    "dates as numbers": {"acq": 20210301 + RUN},
    "names in ids": {"id": [f"run{run:02}_{place:04}" for run, place in zip(RUN, PLACE, strict=True)]},
    "ids that restart": {"id": 3 * PLACE + 1},
    "an index that restarts": {"Unnamed: 0": PLACE},
    "hours and minutes": {"time": [f"10:{place // 3:02}" for place in PLACE]},
    "folders": {"file": [f"D:/data/run{run}/p{place}.amz" for run, place in zip(RUN, PLACE, strict=True)]},
    "elapsed seconds": {"time": SECONDS - 36_000.5 + 1},
    "the time of day": {"time": TIME.strftime("%H:%M:%S")},
    "merged cells": {"run": np.where(PLACE == 0, np.char.add("R", RUN.astype(str)), "")},
    "beside a counter": {"run": RUN, "sample_no": PLACE + 1},
    "a counter alone": {"measurement": PLACE + 1},
    "beside finer batches": {"run": RUN, "batch": PARTS},
    "times beside finer batches": {"time": TIME, "batch": PARTS},
    "times beside size bins": {"time": TIME, "sizebin": BINS},
    "numbers beside size bins": {"expt": RUN, "size_group": BINS},
}


@pytest.mark.parametrize("columns", SHOWN.values(), ids=SHOWN)
def test_runs_stay_whole_however_they_show(columns):
    assert whole(dataset_of(TABLE.assign(**columns)), RUN)


def test_runs_are_found_in_time_when_the_rows_are_shuffled():
    table = TABLE.assign(expt=RUN + 101, time=TIME).sample(frac=1, random_state=0)
    assert dataset_of(table).scored_on == "new groups (by the column expt)"


@pytest.mark.parametrize("columns", [{"second_ion": BINS}, {"sample": PLACE}, {"material": TABLE["label"] + " dust"}])
def test_a_column_that_cuts_across_run_files_does_not_displace_them(columns):
    dataset = in_files(TABLE.assign(**columns), RUN)
    assert whole(dataset, RUN) and dataset.scored_on == "new runs (whole source files)"


@pytest.mark.parametrize("columns", [{"run_id": RUN}, {"expt": RUN}, {"time": TIME}])
def test_runs_saved_in_parts_stay_whole(columns):
    assert whole(in_files(TABLE.assign(**columns), PARTS), RUN)


@pytest.mark.parametrize("name", ["run_id", "expt", "sample", "time"])
def test_parts_of_runs_too_few_to_hold_out_are_not_called_new_runs(name):
    table, run = runs((140, 140))
    values = START + pd.to_timedelta(86_400 * run + np.arange(280), "s") if name == "time" else run
    assert in_files(table.assign(**{name: values}), RUN).scored_on == "new source files from familiar runs"


def test_a_chosen_grouping_that_parts_runs_says_so():
    dataset = dataset_of(TABLE.assign(run=RUN, batch=PARTS), group="batch")
    assert dataset.scored_on == "new batches (by the column batch) from familiar runs"
    assert dataset_of(TABLE.assign(sizebin=BINS)).scored_on.endswith("from familiar runs")


def test_measured_quantities_are_no_groups():
    hourly = np.array([31, 44, 38, 52, 47, 29, 61, 35, 58, 40, 66, 25, 49, 55])[RUN]
    steps = {"temperature": RUN, "ozone_ppb": RUN, "flow": RUN / 4, "wind": hourly, "charge": PLACE % 7}
    assert dataset_of(particles(pool=0).assign(**steps)).grouped_by is None


def test_compounds_measured_in_several_labs_are_held_out():
    compound = np.random.default_rng(0).integers(30, size=len(RUN)) * 2 + RUN % 2
    dataset = dataset_of(TABLE.assign(lab=RUN, compound=compound))
    assert dataset.grouped_by == "compound" and whole(dataset, compound)


def test_real_library_spectra_are_held_out_by_compound(real_data):
    table = pd.read_parquet(real_data / "massbank_negative" / "spectra.parquet")
    assert dataset_of(table.iloc[::3]).grouped_by == "compound"


def test_the_import_says_when_a_test_fold_will_be_one_group():
    dataset = dataset_of(particles(300, pool=0).assign(day=np.arange(300) // 50))
    assert dataset.grouped_by == "day" and "only 1 of them, which gives no interval" in dataset.grouping_note
