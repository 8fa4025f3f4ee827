"""With three runs a class, an inner fold holds only a few of the classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.report.results import Results
from tests.tables import add


def three_runs_a_class():
    """Six overlapping classes. The runs are dealt at random, so holding them out should change nothing."""
    rng = np.random.default_rng(0)
    y = np.arange(900) % 6
    x = rng.lognormal(0, 0.6, (900, 12)) * (1 + 2 * (np.arange(12) == y[:, None]))
    table = pd.DataFrame(x, columns=[f"-{mz}" for mz in range(20, 32)])
    return table.assign(label=[f"c{k}" for k in y], run=[f"c{k} run {rng.integers(3)}" for k in y])


def test_the_development_score_is_near_the_test_score(workspace, trained):
    add(workspace, "a", three_runs_a_class())
    current = Audit(workspace, "a").run(Tuning.of("quick", ["logistic"], 0))
    tested = workspace.query("FROM test_predictions")
    truth = f1_score(tested["label"], tested["predicted"], average="macro")
    assert 0.5 < truth < 0.8
    assert current.plan.models["logistic"].dev_macro_f1 == pytest.approx(truth, abs=0.1)
    shown = Results(workspace, current).development_means["dev_macro_f1"].item()
    assert shown == current.plan.models["logistic"].dev_macro_f1


def test_a_fold_of_few_classes_chooses_no_checkpoint(workspace, trained):
    add(workspace, "a", three_runs_a_class())
    Audit(workspace, "a").tune(Tuning.of("smoke", ["plain", "xgboost"], 0))
    last = "SELECT best_epoch = max(epoch) FROM development_scores JOIN curves USING (model, fold, seed) "
    assert workspace.rows(last + "GROUP BY model, fold, seed, best_epoch") == [(True,)] * 15
