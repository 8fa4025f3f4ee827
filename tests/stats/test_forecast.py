"""What an inconclusive difference asks for, and intervals over outer folds."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benchmarks.outer_folds import World
from spms.data.simulate import CLASSES
from spms.stats.forecast import Forecast, needs, way_on
from spms.stats.intervals import bootstrap, by_paired_seed, paired_interval


def scored(rng, n, *, n_seeds=5, seed_luck=0.0, model_luck=0.3, group_size=1, group_sd=0.0, **options):
    """Two models that are right on 80%. A model and a seed each redraw that share of which particles those are."""
    y, group, hardness = rng.integers(0, 4, n), np.arange(n) // group_size, rng.random(n)
    predictions = []
    for _ in range(2):
        own = np.where(rng.random(n) < model_luck, rng.random(n), hardness)
        draws = np.where(rng.random((n_seeds, n)) < seed_luck, rng.random((n_seeds, n)), own)
        predictions.append(np.where(draws < 0.8 + rng.normal(0, group_sd, n)[group], y, (y + 1) % 4))
    return bootstrap(y, predictions, group, n_resamples=500, **options)


def half_width(pair):
    interval = paired_interval(*pair)
    return (interval.high - interval.low) / 2


@pytest.mark.parametrize(
    ("limit", "setting"),
    [
        ("particles", {}),
        ("seeds", {"seed_luck": 0.9, "model_luck": 0.0}),
        ("groups", {"group_size": 40, "group_sd": 0.1}),
    ],
)
def test_it_names_the_limit_and_the_stated_number_gives_the_promised_width(limit, setting):
    rng, named, ratios = np.random.default_rng(0), [], []
    for _ in range(12):
        pair = scored(rng, 800, **setting)
        need = needs(*pair, paired_interval(*pair), 0.02)
        named.append(need.limited_by)
        if need.particles:  # one time in twenty, chance passes for the lasting luck of whole fits
            ratios.append(half_width(scored(rng, need.particles, **setting)) / need.half_width)
    assert min(named.count(limit), len(ratios)) >= 11 and np.median(ratios) == pytest.approx(1, abs=0.15)


def test_the_stated_number_of_seeds_gives_the_promised_width():
    rng, setting = np.random.default_rng(1), {"seed_luck": 0.9, "model_luck": 0.0}
    pairs = [scored(rng, 2000, **setting) for _ in range(10)]
    found = [needs(*pair, paired_interval(*pair), 0.02) for pair in pairs]
    ratios = [half_width(scored(rng, 2000, n_seeds=need.seeds, **setting)) / need.half_width for need in found]
    assert np.median(ratios) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("setting", "margin", "n_seeds"),
    [({"seed_luck": 0.9, "model_luck": 0}, 0.01, 20), ({"seed_luck": 0.9, "model_luck": 0}, 0.1, 5), ({}, 0.01, 5)],
)
def test_a_plan_takes_more_seeds_only_where_they_are_the_limit(setting, margin, n_seeds):
    development = scored(np.random.default_rng(2), 4800, n_seeds=2, **setting)
    assert Forecast(*development).seeds_for(800, 800, margin) == n_seeds


def test_the_sentence_gives_the_bounds_the_limit_and_the_number():
    pair = scored(np.random.default_rng(3), 800)
    interval = paired_interval(*pair)
    said, need = way_on(*pair, interval, 0.01), needs(*pair, interval, 0.01)
    gain, loss = (float(said.split(word)[1].split()[0]) for word in ("gain above", "loss beyond"))
    assert 0 <= gain - interval.high < 0.001 and 0 <= loss + interval.low < 0.001
    assert "particles limits" in said and f"{need.particles:,} scored particles ({need.particles - 800:,} more)" in said


@pytest.mark.parametrize(("limit", "shape"), [("seeds", (5, 1)), ("tuning", (1, 7))])
def test_more_particles_are_not_promised_to_undo_the_luck_of_whole_fits(limit, shape):
    rng, fold = np.random.default_rng(5), np.arange(7000) // 1000
    y, luck = rng.integers(0, 4, 7000), np.linspace(-0.06, 0.06, max(shape)).reshape(shape)
    skills = 0.8 + np.broadcast_to(luck, (5, 7))[:, fold], np.full((5, 7000), 0.8)
    models = [np.where(rng.random((5, 7000)) < skill, y, (y + 1) % 4) for skill in skills]
    pair = bootstrap(y, models, np.arange(7000), outer_fold=fold)
    need = needs(*pair, paired_interval(*pair), 0.01)
    assert (need.limited_by, need.particles) == (limit, None)
    assert "More particles alone would not" in way_on(*pair, paired_interval(*pair), 0.01)


def test_unequal_numbers_of_seeds_keep_the_difference_of_the_means():
    ten, five = np.arange(10.0) ** 2, np.arange(5.0)
    assert by_paired_seed(ten, five).mean() == pytest.approx(ten.mean() - five.mean())
    assert by_paired_seed(five[:1], ten).tolist() == (-ten).tolist()


def test_the_luck_of_each_outer_folds_tuning_widens_the_interval():
    """Equal methods, whose tuned models differ by chance in each fold."""
    rng, fold = np.random.default_rng(4), np.arange(2800) // 400
    false = {"apart": 0, "ignored": 0}
    for _ in range(200):
        y = rng.integers(0, 4, 2800)
        models = [np.where(rng.random(2800) < rng.normal(0.8, 0.05, 7)[fold], y, (y + 1) % 4)[None] for _ in range(2)]
        for name, outer in (("apart", fold), ("ignored", None)):
            interval = paired_interval(*bootstrap(y, models, np.arange(2800), n_resamples=100, outer_fold=outer))
            false[name] += not interval.low <= 0 <= interval.high
    assert false["apart"] <= 14 and false["ignored"] > 50


@pytest.mark.parametrize("grouped", [False, True])
def test_intervals_over_outer_folds_cover_with_real_learners(grouped):
    with threadpool_limits(1):
        assert World(CLASSES[:6], grouped, 30_000).trials("different", 40, n=700)["covered"] >= 0.9
