"""A round may hold models that cannot classify: a user's estimator, or one that has since left the registry."""

from unittest.mock import patch

import pytest
from sklearn.semi_supervised import LabelSpreading

from spms.classify.model import import_model, load_model, model_bytes
from spms.errors import UserError
from spms.models import MODELS
from spms.protocol import runner
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from tests.small import small_workspace
from tests.ui.test_shell import labeled, opened
from tests.workers import in_this_process


def spreading():
    return LabelSpreading("knn")


@pytest.fixture(scope="module")
def rounds(tmp_path_factory):
    """Round 1 has logistic regression, and round 2 only a user's estimator."""
    workspace = small_workspace(tmp_path_factory, tmp_path_factory.mktemp("unusable") / "lab")
    tuning = Tuning.of("quick", [], 0, estimators={"mine": f"{__name__}:spreading"})
    with patch.object(runner, "start_workers", in_this_process([])):
        Audit(workspace, "lab").run(tuning)
    return workspace


def test_the_default_passes_over_a_users_estimator(rounds):
    model = load_model(rounds, "lab")
    assert (model.name, model.round) == ("logistic", 1)


@pytest.mark.parametrize(("model", "number"), [("mine", None), ("mine_no_pool", None), (None, 2)])
def test_asking_for_a_users_estimator_says_why_not(rounds, model, number):
    with pytest.raises(UserError, match=f"'{model or 'mine'}' of round 2 cannot classify.*never stored"):
        load_model(rounds, "lab", model, number)


def test_the_page_says_why_a_linked_estimator_is_not_offered(rounds, no_real_workspace, monkeypatch):
    monkeypatch.setenv("SPMS_WORKSPACE", str(rounds.root))
    page = opened("classify", round="2", classifier="mine")
    (offered,) = labeled(page.selectbox, "Model").options
    assert offered.startswith("Logistic regression · round 1")
    assert "never stored" in page.error[0].value


def test_a_model_that_left_the_registry_is_refused_in_a_round_and_in_a_file(rounds, workspace, monkeypatch):
    data = model_bytes(load_model(rounds, "lab"))
    import_model(workspace, "theirs", data)
    monkeypatch.delitem(MODELS, "logistic")
    with pytest.raises(UserError, match=r"'logistic' of round 1 cannot classify.*no such model"):
        load_model(rounds, "lab", "logistic")
    for refused in (lambda: load_model(workspace, "theirs"), lambda: import_model(workspace, "again", data)):
        with pytest.raises(UserError, match="unknown kind of model, 'logistic'"):
            refused()
