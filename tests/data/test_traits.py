"""Particles that come again with other heights are known by their ids, times, sizes and sets of peaks."""

import numpy as np
import pandas as pd
import pytest

from spms.data.copies import copies_of
from spms.data.dataset import FINGERPRINTS
from spms.data.sketch import sketch
from tests.data.test_grouping import START
from tests.data.test_identity import of_files
from tests.protocol.test_ledger import spend, spent
from tests.tables import dataset_of

N, PEAKS = 280, [f"-{mz}" for mz in range(1, 41)]
FOLD = np.arange(3, N, 7)


def run(seed, n=N, *, wait=20):
    """Every run starts on the hour and numbers its particles from 0."""
    rng = np.random.default_rng(seed)
    x = rng.lognormal(5, 1, (n, len(PEAKS))) * (rng.random((n, len(PEAKS))) < 0.4)
    time = START.floor("h") + pd.to_timedelta(seed * 86_400 + rng.exponential(wait, n).cumsum().round(), "s")
    about = {"id": np.arange(n), "time": time, "size_um": rng.lognormal(-0.6, 0.5, n).round(4)}
    return pd.DataFrame(x, columns=PEAKS).assign(**about, label=rng.choice(list("abc"), n))


def recalibrated(table):
    moved = np.roll(as_heights(table)[PEAKS].to_numpy(), 1, axis=1)
    return table.assign(**dict(zip(PEAKS, moved.T, strict=True)))


def as_heights(table):
    return table.assign(**table[PEAKS] * np.random.default_rng(99).lognormal(0, 0.3, (len(table), len(PEAKS))))


def only(table, *names):
    return table[[*PEAKS, "label", *names]]


def shuffled(table):
    return table.sample(frac=1, random_state=0)


def to_minutes(table):
    return table.assign(time=table["time"].dt.floor("min"))


def other_zone(table):
    return table.assign(time=table["time"] + pd.Timedelta("5h30min"))


EXPORTS = {
    "id, size": lambda t: shuffled(only(recalibrated(t), "id", "size_um")),
    "id, rounded size": lambda t: shuffled(only(recalibrated(t), "id", "size_um").round({"size_um": 2})),
    "id, minute": lambda t: shuffled(only(to_minutes(recalibrated(t)), "id", "time")),
    "id, other zone": lambda t: shuffled(only(other_zone(recalibrated(t)), "id", "time")),
    "time, size, new ids": lambda t: shuffled(recalibrated(t)).assign(id=np.arange(len(t))),
    "minute, size": lambda t: shuffled(only(to_minutes(recalibrated(t)), "time", "size_um")),
    "other zone, size": lambda t: shuffled(only(other_zone(recalibrated(t)), "time", "size_um")),
    "rows of sizes": lambda t: only(recalibrated(t), "size_um")[2:],
    "rows of times": lambda t: only(recalibrated(t), "time")[2:],
    "sets of peaks": lambda t: shuffled(only(as_heights(t))),
}


def in_ledger(read, new):
    """The rows of `new` that are taken for those of the fold of `read`."""
    read, new = dataset_of(read, group="none"), dataset_of(new, group="none")
    fold = sketch(read.x[FOLD], read.peaks, read.particles.iloc[FOLD].assign(label=""))
    fold.particles["row"] = FOLD
    both = pd.concat([new.particles, read.particles.iloc[FOLD]])[FINGERPRINTS].to_numpy(np.uint64)
    return copies_of(fold, sketch(new.x, new.peaks, new.particles), both).likely


@pytest.mark.parametrize("title", EXPORTS)
def test_an_export_with_other_heights_is_recognized(title):
    table = run(0)
    again = EXPORTS[title](table)
    first, second = np.split(of_files(table, again).particles["duplicate"].to_numpy(), [N])
    assert np.mean(first[again.index] == second) >= 0.99 and len(set(first)) == N
    assert sorted(again.index[in_ledger(table, again)]) == FOLD.tolist()


def test_a_spent_fold_stays_spent_after_a_recalibration(workspace, trained):
    table = run(0)
    fold = spend(workspace, "a", only(table, "id", "size_um"))
    assert spent(workspace, EXPORTS["id, size"](table)) == spent(workspace, EXPORTS["sets of peaks"](table)) == fold


def test_spectra_of_few_peaks_are_known_by_the_order_of_their_sets():
    table = only(run(0))
    table[PEAKS[8:]] = 0
    first, second = np.split(of_files(table, as_heights(table)).particles["duplicate"].to_numpy(), 2)
    assert (first == second)[table[PEAKS].any(axis=1)].all()


def test_runs_exported_twice_are_not_chained_by_ids_that_start_again():
    files = [only(run(seed, 100), "id", "size_um").round({"size_um": 2}) for seed in range(8)]
    first, second = np.split(of_files(*files, *map(recalibrated, files)).particles["duplicate"].to_numpy(), 2)
    assert np.mean(first == second) >= 0.99 and len(set(first)) == 800


def in_one_order(table):
    """Each class has its own peaks, and every run lists the classes in the same irregular order."""
    shared, own = np.random.default_rng(0), np.random.default_rng(table["time"][0].day)
    y, present = shared.integers(20, size=N), shared.random((20, len(PEAKS))) < 0.4
    x = own.lognormal(5, 1, (N, len(PEAKS))) * present[y]
    return table.assign(label=y.astype(str), **dict(zip(PEAKS, x.T, strict=True)))


ALIKE = {
    "sizes of two decimals": lambda t: t.round({"size_um": 2}),
    "sorted sizes": lambda t: t.assign(size_um=np.sort(t["size_um"]).round(2)),
    "a scan of sizes": lambda t: t.assign(size_um=np.linspace(0.1, 2, N)),
    "selected sizes": lambda t: t.assign(size_um=np.resize(np.repeat([0.1, 0.25, 0.3, 0.7, 1.5], 3), N)),
    "an even clock": lambda t: t.assign(time=t["time"][0].floor("h") + pd.to_timedelta(np.arange(N) * 7, "s")),
    "minutes": to_minutes,
    "one order of classes": in_one_order,
}


@pytest.mark.parametrize("title", ALIKE)
def test_runs_that_are_only_set_up_alike_are_not_copies(title):
    first, second = (ALIKE[title](run(seed, wait=2)) for seed in (1, 2))
    assert of_files(first, second).particles["duplicate"].nunique() == 2 * N
    assert not len(in_ledger(first, second))


def test_real_particles_under_another_mass_calibration(real_data):
    folder = real_data / "atofms_milwaukee"
    first, second = (pd.read_csv(folder / name, nrows=N) for name in ("ambient.csv", "ambient_miscalibrated.csv"))
    dataset = of_files(first.copy().assign(label="a"), second.drop(columns="time").copy().assign(label="a"))
    assert np.array_equal(*np.split(dataset.particles["duplicate"].to_numpy(), 2))
    assert dataset.particles["duplicate"].nunique() == N
