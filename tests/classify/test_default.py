"""A smoke round never displaces a properly trained model, and says what it is wherever it shows."""

import pandas as pd
import pytest

import spms
from spms.classify.model import load_model
from spms.cli import main
from tests.small import audit, new_spectra, small_workspace
from tests.ui.test_shell import labeled, opened, text


@pytest.fixture(scope="module")
def rounds(tmp_path_factory):
    """Round 1 is properly trained, and round 2 is smoke."""
    workspace = small_workspace(tmp_path_factory, tmp_path_factory.mktemp("default") / "lab")
    audit(workspace, "smoke")
    return workspace


@pytest.fixture(autouse=True)
def beside_new_spectra(rounds, no_real_workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("SPMS_WORKSPACE", str(rounds.root))
    monkeypatch.chdir(tmp_path)
    new_spectra().to_csv("new.csv", index=False)


def test_the_default_is_the_properly_trained_model(rounds, capsys):
    assert [load_model(rounds, "lab", model).round for model in (None, "logistic")] == [1, 1]
    assert "training_preset" not in spms.classify_spectra("lab", new_spectra())
    assert (
        main(["classify", "lab", "new.csv", "--out", "out.csv"]) == main(["model", "export", "lab", "--out", "m"]) == 0
    )
    said = "".join(capsys.readouterr())
    assert said.count("logistic of round 1") == 2 and "smoke" not in said


def test_a_smoke_model_says_so_also_in_another_workspace(capsys, monkeypatch):
    assert main(["model", "export", "lab", "--round", "2", "--out", "m"]) == 0
    monkeypatch.setenv("SPMS_WORKSPACE", "other")
    assert main(["model", "import", "theirs", "m"]) == 0
    assert main(["classify", "theirs", "new.csv", "--out", "out.csv", "--composition", "shares.csv"]) == 0
    said = capsys.readouterr()
    assert said.out.count("logistic of smoke round 2") == said.err.count("This is a smoke model") == 3
    for table in (pd.read_csv("out.csv"), pd.read_csv("shares.csv"), spms.classify_spectra("theirs", new_spectra())):
        assert set(table["training_preset"]) == {"smoke"}
    page = opened("classify")
    assert labeled(page.selectbox, "Model").options == ["theirs · imported · smoke"] and "smoke model" in text(page)


def test_the_page_opens_on_the_properly_trained_model_and_says_what_its_score_is_on():
    page = opened("classify", round="2")  # as it is selected once it has been frozen
    first, second = labeled(page.selectbox, "Model").options
    assert "round 1 · macro-F1" in first and second.endswith("round 2 · smoke")
    assert "smoke model" not in text(page) and "score on new particles from familiar runs" in text(page)
    assert "smoke model" in text(labeled(page.selectbox, "Model").select_index(1).run())
