import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spms.errors import UserError
from spms.protocol.development import development
from spms.protocol.rounds import TEST, draw_folds, free_pool
from tests.tables import PEAKS, dataset_of, particles


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), n_groups=st.integers(120, 600), n_copies=st.integers(0, 25))
def test_no_group_or_duplicate_crosses_a_split(seed, n_groups, n_copies):
    rng = np.random.default_rng(seed)
    table = particles(seed=seed).assign(run=rng.integers(0, n_groups, 340))
    original = np.arange(340)
    original[rng.choice(np.arange(100, 340), n_copies, replace=False)] = rng.integers(0, 100, n_copies)
    table[PEAKS] = table[PEAKS].to_numpy()[original] * rng.choice([1, 0.37, 1e-9], (340, 1))
    dataset = dataset_of(table, group="run")

    folds = draw_folds(dataset, dataset.y >= 0, 1).set_index("row")["fold"]

    assert sorted(folds.index) == list(range(280)) and set(folds) == set(range(6))
    pool = free_pool(dataset, folds.index[folds == TEST].to_numpy())
    data = development(dataset, folds.reset_index())
    rows = np.concatenate([folds.index[folds != TEST], pool])  # the dataset's row for each row of `data`
    for key in (table["run"].to_numpy(), original):
        assert folds.groupby(key[folds.index]).nunique().max() == 1
        assert not set(key[rows]) & set(key[folds.index[folds == TEST]])
        for fold in range(5):
            split = data.split(fold)
            assert not set(key[rows[split.scored]]) & set(key[rows[np.r_[split.train, split.pool]]])


def test_folds_are_stratified_and_the_test_fold_is_a_seventh():
    table = particles(1400, pool=0)
    table.loc[:69, "label"] = "pollen"
    dataset = dataset_of(table)
    folds = draw_folds(dataset, dataset.y >= 0, 1)["fold"]
    assert (folds == TEST).sum() == pytest.approx(200, abs=2)
    assert folds[:70].value_counts().to_dict() == {TEST: 10, 0: 12, 1: 12, 2: 12, 3: 12, 4: 12}


def test_a_fold_that_would_be_skewed_is_refused():
    dataset = dataset_of(particles(pool=0))
    mostly_dust = (dataset.y == 0) & (np.arange(280) < 120) | (np.arange(280) < 3)
    with pytest.raises(UserError, match="class shares"):
        draw_folds(dataset, mostly_dust, 2)
