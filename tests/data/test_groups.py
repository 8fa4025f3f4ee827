import numpy as np
import pandas as pd

from spms.data.groups import near_duplicates, with_calendar_days
from spms.models.transforms import transform
from tests.tables import dataset_of, particles


def described():
    table = particles(300, pool=0)
    row = np.arange(len(table))
    return table.assign(
        day=row // 60,
        molecule=[f"m{k}" for k in row // 6],
        laser_energy=row % 4,
        size=(row % 7) / 10,
        kind=table["label"] + " type",  # as good as the label
        remark=[f"r{k}" for k in row],
        time=pd.Timestamp("2024-01-01") + pd.to_timedelta(row // 60 * 86_400 + row, "s"),
    )


def test_only_what_can_be_held_out_looks_like_a_group():
    assert list(with_calendar_days(dataset_of(described(), group="none"))) == ["day", "molecule"]
    assert list(with_calendar_days(dataset_of(described().drop(columns="day"), group="none"))) == [
        "molecule",
        "calendar day",
    ]


def test_a_group_is_the_same_however_a_file_spells_it():
    table = particles(pool=0)
    runs = np.resize(["4", "4.0", " 04", "4,0", "Ab", "aB ", "40", "4.5", "", "x", "y"], len(table))
    groups = dataset_of(table.assign(run=runs), group="run").particles["group"][:9]
    assert groups.fillna("").tolist() == ["4"] * 4 + ["Ab", "Ab", "40", "4.5", ""]


def test_near_copies_are_linked_and_a_dense_class_is_not_chained():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, (200, 40))
    sets, cut = near_duplicates(transform(np.vstack([x, x[:50] * rng.lognormal(0, 0.04, (50, 40))]), "sqrt"))
    assert cut == 0.99 and (sets[200:] == sets[:50]).all() and len(set(sets)) == 200

    sets, cut = near_duplicates(transform(rng.lognormal(0, 1, (600, 4)), "sqrt"))
    assert cut > 0.99 and np.bincount(sets).max() <= 20
