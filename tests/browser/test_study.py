"""The whole study, as a user carries it out in the browser."""

import pandas as pd
from playwright.sync_api import expect

from benchmarks.pages import wait_until_drawn
from spms.data.dataset import build
from spms.data.filter import Filter
from spms.data.simulate import mixture
from spms.methods import METHODS
from spms.models import MODELS
from spms.protocol.rounds import list_rounds
from spms.readers import Upload, read_spectra
from spms.ui.shell import PAGES
from spms.workspace.datasets import save_dataset
from spms.workspace.jobs import list_jobs

EASY = {"Bacteria": 0.4, "SOA": 0.3, "Illite": 0.3}
# Were any of it taken as markup, it would add an image, a link, an icon or a formula to the page.
HOSTILE = "![i](/i.png) <img src=i> **b** :red[r] :smile: $x$ www.a.test a@b.test ../'\""
MARKUP = "img, a, .katex, .stMarkdownColoredText"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def go_to(page, title):
    page.get_by_test_id("stSidebarNavLink").get_by_text(title, exact=True).click()
    wait_until_drawn(page, title)


def start_tuning(page, models, trials):
    button(page, "Start tuning").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_text("Smoke", exact=True).click()
    expect(dialog).to_contain_text("up to 3 epochs")
    for name, model in MODELS.items():
        if name not in (*models, *METHODS, "twin", "no_pool"):
            dialog.get_by_text(model.title, exact=True).click()
    dialog.get_by_role("spinbutton").fill(str(trials))
    dialog.get_by_role("spinbutton").press("Enter")
    button(dialog, "Start").click()


def test_upload_tune_read_browse_and_classify(page, serve, workspace, tmp_path):
    labeled = mixture(EASY, 420, seed=1).replace({"label": {"Bacteria": HOSTILE}})
    labeled.to_csv(tmp_path / "lab.csv", index=False)
    labeled.drop(columns="label").head(50).assign(**{"-16": 1e6}).to_csv(tmp_path / "pool.csv", index=False)
    new = mixture(EASY, 60, seed=2).replace({"label": {"Bacteria": HOSTILE}}).rename(columns={"label": "truth"})
    new.loc[7, new.columns.str.startswith("-")] = 0
    new.to_csv(tmp_path / "new.csv", index=False)
    main = page.get_by_test_id("stMain")

    page.goto(f"{serve(workspace).url}/data")
    page.locator("input[type=file]").nth(0).set_input_files(tmp_path / "lab.csv")
    expect(main).to_contain_text("420 labeled")
    page.locator("input[type=file]").nth(1).set_input_files(tmp_path / "pool.csv")
    expect(main).to_contain_text("50 unlabeled")
    page.get_by_label("Dataset name").fill(HOSTILE)
    button(page, "Import").click()
    expect(page.get_by_role("tab", name="Class counts")).to_have_attribute("aria-selected", "true")
    assert workspace.rows("SELECT name, labeled, unlabeled, classes FROM datasets") == [(HOSTILE, 420, 50, 3)]
    sentence = main.locator("p", has_text="420 labeled").first
    assert f"“{HOSTILE}”" in sentence.inner_text()

    start_tuning(page, ["mean_teacher", "control", "logistic"], trials=1)
    page.get_by_role("tab", name="Spectra").click()
    expect(main).to_contain_text("spectra of a sealed test fold are hidden")
    button(page, "Freeze and read").click()
    (tuned,) = list_rounds(workspace, HOSTILE)
    assert (tuned.state, tuned.tuning.trials) == ("sealed", 1)
    assert set(tuned.plan.models) == {"mean_teacher", "control", "logistic", "twin", "no_pool"}
    expect(page.get_by_role("dialog")).to_contain_text(f"{tuned.n_test} spectra")
    expect(page.get_by_role("dialog")).to_contain_text("spends the test fold, and gives no verdict")
    assert workspace.rows("SELECT count(*) FROM scores") == [(0,)]
    button(page, "Freeze and read the fold").click()
    expect(page.get_by_role("dialog")).to_be_hidden()

    go_to(page, "Overview")
    expect(main).not_to_contain_text("has not been read")  # with no reload
    for title in PAGES.values():
        go_to(page, title)
        assert page.locator("[data-testid=stException], [data-testid=stAlertContentError]").count() == 0, title
        assert "has not been read" not in main.inner_text(), title
        assert page.get_by_test_id("stMarkdownContainer").locator(MARKUP).count() == 0, title
        assert "round=1" in page.url

    page.locator("input[type=file]").set_input_files(tmp_path / "new.csv")
    expect(main).to_contain_text("of 60 particles were given a class")
    assert page.get_by_test_id("stMarkdownContainer").locator(MARKUP).count() == 0
    with page.expect_download() as download:
        page.get_by_role("button", name="Download results (CSV)").click()
    results = pd.read_csv(download.value.path())
    assert results["id"].tolist() == new["id"].tolist()
    assert results.index[results["status"] == "rejected"].tolist() == [7]
    ok = results[results["status"] == "ok"]
    probabilities = ok[[f"p_{name}" for name in (HOSTILE, "Illite", "SOA")]]
    assert (probabilities.sum(axis=1) - 1).abs().max() < 1e-4
    assert probabilities.idxmax(axis=1).tolist() == ("p_" + ok["predicted"]).tolist()
    assert (ok["predicted"] == ok["truth"]).mean() > 0.8


def test_a_job_outlives_its_tab_and_can_be_cancelled_and_resumed(page, serve, workspace):
    upload = Upload("lab.csv", mixture(EASY, 200).to_csv(index=False).encode())
    save_dataset(workspace, "lab", build(read_spectra([upload]), Filter()))
    url = serve(workspace).url
    page.goto(url)
    start_tuning(page, list(MODELS), trials=1000)
    expect(button(page, "Cancel")).to_be_visible()
    page.goto("about:blank")
    page.goto(url)
    expect(page.get_by_test_id("stMain")).to_contain_text("A job is on its way")
    button(page, "Cancel").click()
    expect(button(page, "Resume")).to_be_visible()
    assert [job.state for job in list_jobs(workspace)] == ["cancelled"]
    button(page, "Resume").click()
    expect(button(page, "Cancel")).to_be_visible()
    first, second = list_jobs(workspace)
    assert second.active
    assert second.arguments == first.arguments
