"""A search over a planted objective."""

import asyncio
from types import SimpleNamespace

import pytest

from spms.methods.space import Choice, Range
from spms.protocol import search
from spms.protocol.plan import PRESETS
from spms.workspace.fits import StoredFit

SPACE = {"kind": Choice(("a", "b", "c")), "rate": Range(1e-3, 1e-1, log=True), "share": Range(0.0, 1.0)}
FIRST = {"kind": "a", "rate": 0.01, "share": 0.5}


@pytest.fixture
def planted(workspace):
    async def fit(model, config, members, budget, prune_below):
        return [StoredFit("key", [0.5 * (config["kind"] == "b") + config["rate"]], False, 0.0, [])]

    family = SimpleNamespace(space=lambda _: SPACE, default=lambda _: FIRST, resolve=dict, checkpointed=False)
    lineup = SimpleNamespace(family=lambda _: family)
    runner = SimpleNamespace(workspace=workspace, lineup=lineup, fit=fit, score=lambda _, records: records[0].scores[0])
    return search.Search(runner, "r", "m", PRESETS["smoke"].budget, {})


def test_the_search_starts_at_the_recipe_and_finds_what_matters(planted):
    asyncio.run(planted.run(16, [object()], seed=1))
    assert len(planted.trials) == 16 and planted.trials[0].config == FIRST
    assert planted.best(1)[0].config["kind"] == "b"
    assert planted.importance()["kind"] > 0.7


@pytest.mark.parametrize(
    ("rate", "share", "flagged"), [(0.01, 0.0, []), (0.0011, 1.0, ["rate"]), (0.095, 0.5, ["rate"]), (0.002, 0.99, [])]
)
def test_an_edge_is_flagged_where_the_range_could_be_wider(planted, rate, share, flagged):
    point = {"kind": "c", "rate": rate, "share": share}
    assert planted.settings(point, point).query("at_edge")["name"].tolist() == flagged


@pytest.mark.filterwarnings("error")
def test_the_bar_is_the_median_of_complete_trials_however_long_they_ran(planted):
    curves = [("complete", [0.1, 0.5, 0.9]), ("complete", [0.2]), ("complete", [0.3, 0.4]), ("pruned", [0.0])]
    curves.append(("complete", [0.4, 0.6, 0.8]))
    planted.trials = [search.Trial(1, {}, {}, state, curve[-1], 0.0, curve) for state, curve in curves]
    assert planted._medians() == pytest.approx((0.25, 0.45, 0.6))
