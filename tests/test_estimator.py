import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from spms import MeanTeacherClassifier
from spms.models.transforms import TRANSFORMS


def small(**changes):
    options = {"hidden": (32,), "epochs": 3, "min_steps": 10, "batch_size": 64, "learning_rate": 0.02}
    return MeanTeacherClassifier(**options | {"ema_decay": 0.5, "random_state": 0} | changes)


@pytest.fixture
def spectra():
    """Peaks, true classes, and labels with the second half hidden."""
    truth = np.arange(120) % 3
    x = np.eye(6)[truth] + np.random.default_rng(0).exponential(0.05, (120, 6))
    return x, truth, np.where(np.arange(120) < 60, truth, -1)


def test_guard_mean_teacher_beats_its_control_on_digits_with_five_labels_a_class():
    x, truth = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(x))
    x, truth = x[order], truth[order]
    y = np.full(1200, -1)
    for digit in range(10):
        y[np.flatnonzero(truth[:1200] == digit)[:5]] = digit
    teacher = MeanTeacherClassifier(
        hidden=(128, 128),
        epochs=100,
        batch_size=160,
        unlabeled_fraction=0.8,
        peak_transform="relative",
        noise=0.6,  # about 0.3 on pixels / 16
        noise_kind="additive",
        consistency_loss="mse",
        consistency_weight=3,
        confidence_threshold=0,
        ramp_epochs=30,
        ema_decay=0.99,
        random_state=0,
    )
    control = clone(teacher).set_params(consistency_weight=0)
    with_pool, without = (
        f1_score(truth[1200:], model.fit(x[:1200], y).predict(x[1200:]), average="macro")
        for model in (teacher, control)
    )
    assert with_pool > without + 0.03


@parametrize_with_checks(
    [small()],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 marks unlabeled rows, not a class"},
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("container", [list, lambda labels: np.array(labels, object), pd.Series])
def test_string_labels_and_data_frames(spectra, container):
    x, truth, y = spectra
    names = ["soot", "dust", "pollen"]
    table = pd.DataFrame(x, columns=list("abcdef"))
    model = small().fit(table, container([-1 if label < 0 else names[label] for label in y]))
    assert list(model.classes_) == sorted(names)
    assert list(model.predict(table)) == [names[label] for label in truth]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[list("fedcba")])


def test_a_pipeline_survives_clone_and_pickle(spectra):
    x, truth, y = spectra
    pipeline = make_pipeline(StandardScaler(), small()).fit(x, y)
    assert pipeline.score(x, truth) == 1
    for copy in (pickle.loads(pickle.dumps(pipeline)), clone(pipeline).fit(x, y)):
        assert np.array_equal(copy.predict_proba(x), pipeline.predict_proba(x))


@pytest.mark.parametrize("kind", TRANSFORMS)
def test_the_unit_of_the_intensities_changes_nothing(spectra, kind):
    x, _, y = spectra
    first, *others = (small(peak_transform=kind).fit(x * unit, y).predict_proba(x * unit) for unit in (1, 1e-60, 7e9))
    assert all(np.array_equal(other, first) for other in others)


def test_the_control_ignores_the_pools_values(spectra):
    x, _, y = spectra
    other = np.where((y == -1)[:, None], 1000 * x[:, ::-1], x)
    first, second = (small(consistency_weight=0, peak_transform="raw").fit(each, y) for each in (x, other))
    assert np.array_equal(first.predict_proba(x), second.predict_proba(x))


def test_members_differ_and_are_averaged(spectra):
    x, _, y = spectra
    model = small(n_members=3).fit(x, y)
    together, apart = model.predict_proba(x), []
    for weights in model.members_:
        model.members_ = [weights]
        apart.append(model.predict_proba(x))
    assert not np.allclose(apart[0], apart[1])
    np.testing.assert_allclose(together, np.mean(apart, axis=0), atol=1e-6)


def test_validation_data_chooses_the_checkpoint(spectra):
    x, truth, y = spectra
    assert small().fit(x, y).best_epochs_ == [2]
    model = small().fit(x, y, X_val=x[60:], y_val=truth[60:])
    scores = model.history_[0]["val_macro_f1"]
    assert model.best_epochs_ == [np.argmax(scores)] != [2]
    assert f1_score(truth[60:], model.predict(x[60:]), average="macro") == pytest.approx(max(scores))


def test_bad_input_is_refused_with_its_cause(spectra):
    x, truth, y = spectra
    with pytest.raises(ValueError, match="at least one labeled row"):
        small().fit(x, np.full(120, -1))
    with pytest.raises(ValueError, match="given together"):
        small().fit(x, y, X_val=x)
    with pytest.raises(ValueError, match=r"only classes that y has, got \['3'\]"):
        small().fit(x, y, X_val=x, y_val=truth + 1)
    with pytest.raises(ValueError, match="n_members must be"):
        small(n_members=0).fit(x, y)
    with pytest.raises(FloatingPointError, match="diverged"):
        small(learning_rate=1e30).fit(x, y)


def test_the_example_in_the_docs_runs(request):
    page = (request.config.rootpath / "docs" / "networks.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert np.mean(names["proba"].argmax(1)[::2] == names["sample"].y[::2]) > 0.7
