"""A user's scikit-learn estimator is audited against itself without the pool."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import LinearSVC

from spms.errors import UserError
from spms.protocol.audit import Audit
from spms.protocol.development import development, in_unit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import fold_rows, freeze, list_rounds, stored_folds
from spms.workspace.datasets import load_dataset
from tests.tables import add, particles


class Watched(SelfTrainingClassifier):
    seen: ClassVar[list] = []

    def fit(self, x, y):
        self.seen.append((x, y, self.estimator.random_state))
        return super().fit(x, y)


def watched():
    return make_pipeline(Watched(ExtraTreesClassifier(3, max_depth=1), threshold=0.3, max_iter=1))


def without_probabilities():
    return LinearSVC()


def supervised():
    return LogisticRegression()


class NotANumber(Watched):
    def predict_proba(self, x):
        return super().predict_proba(x) * np.nan


def not_a_number():
    return NotANumber(ExtraTreesClassifier(1))


class Singular(Watched):
    def fit(self, x, y):
        raise np.linalg.LinAlgError("singular")


def singular():
    return Singular(ExtraTreesClassifier(1))


def tuning(factory="watched"):
    return Tuning.of("smoke", ["logistic"], 0, estimators={"mine": f"{__name__}:{factory}"})


@pytest.fixture
def audit(workspace, trained):
    Watched.seen.clear()
    add(workspace, "a", particles())
    return Audit(workspace, "a")


@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
def test_it_gets_the_rounds_folds_and_seeds_and_never_a_test_spectrum(workspace, audit):
    current = audit.run(tuning())
    dataset, rows = load_dataset(workspace, "a"), fold_rows(workspace, current)
    data, tested = development(dataset, stored_folds(workspace, current)), dataset.x[rows]
    tested = in_unit(tested, current.plan.intensity_unit)
    assert not {row.tobytes() for x, _, _ in Watched.seen for row in x} & {row.tobytes() for row in tested}
    whole = [((y < 0).sum(), seed) for _, y, seed in Watched.seen if (y >= 0).sum() == current.n_development]
    assert sorted(whole) == [(n_pool, seed) for n_pool in (0, current.n_pool) for seed in range(5)]

    assert workspace.rows("SELECT model, baseline FROM comparisons") == [("mine", "mine_no_pool")]
    for model, used in (("mine", np.ones(len(data.y), bool)), ("mine_no_pool", data.y >= 0)):
        by_hand = watched().set_params(watched__estimator__random_state=3).fit(data.x[used], data.y[used])
        query = "SELECT confidence FROM test_predictions WHERE model = ? AND seed = 3 ORDER BY row"
        assert workspace.query(query, model)["confidence"].to_numpy() == pytest.approx(
            by_hand.predict_proba(tested).max(axis=1)
        )


def test_its_fits_are_never_reused_since_its_code_may_have_changed(audit, trained):
    audit.tune(tuning())
    trained.clear()
    audit.tune(tuning())
    assert {task.model for task in trained} == {"mine", "mine_no_pool"}


def test_its_code_is_never_taken_from_the_workspace(workspace, audit):
    freeze(workspace, audit.tune(tuning()))
    Watched.seen.clear()
    for attempt in (audit.read, lambda: audit.run(Tuning.of("smoke")), lambda: audit.run(tuning("singular"))):
        with pytest.raises(UserError, match=r"--model mine=.*:watched"):
            attempt()
    assert not Watched.seen
    assert audit.run(tuning()).state == "read"


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        ("missing", "must be a function or class"),
        ("tuning", "must be a function or class"),
        ("without_probabilities", "no predict_proba"),
        ("supervised", "takes the label -1 for a class"),
        ("not_a_number", "not numbers"),
        ("singular", "could not train .*mine.*singular"),
    ],
)
def test_one_that_cannot_be_audited_spends_no_fold(workspace, audit, factory, message):
    with pytest.raises(UserError, match=message):
        audit.run(tuning(factory))
    assert all(current.state == "sealed" for current in list_rounds(workspace, "a"))


@pytest.mark.parametrize(
    ("name", "factory"), [("control", "a:b"), ("XGBoost", "a:b"), ("a_no_pool", "a:b"), ("a b", "a:b"), ("a", "a.py")]
)
def test_a_name_that_would_mislead_is_refused(name, factory):
    with pytest.raises(UserError):
        Tuning.of(estimators={name: factory})
