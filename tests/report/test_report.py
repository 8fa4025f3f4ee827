import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from spms.errors import UserError
from spms.report import figures
from spms.report.charts.export import COLUMNS
from spms.report.charts.style import WIDE
from spms.report.html import report_html
from spms.report.sections import round_sections
from spms.workspace.datasets import load_dataset, save_categories, save_dataset

MARKUP = "../</script><img src=x onerror=alert(1)>"


@pytest.fixture
def marked_up(copied):
    """A workspace in which a class, a map, a category and the reader have names that look like HTML."""
    classes = load_dataset(copied, "demo").classes
    for column in ("label", "predicted"):
        copied.execute(f"UPDATE store.predictions SET {column} = ? WHERE {column} = ?", MARKUP, classes[0])
    copied.execute("UPDATE store.rounds SET read_by = ?", MARKUP)
    save_categories(copied, "demo", MARKUP, dict.fromkeys(classes[1:5], "=1+1"))
    return copied


@pytest.fixture
def offline_page():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_context(offline=True).new_page()


def test_the_report_draws_every_chart_offline_and_its_curves_play(marked_up, results, offline_page, tmp_path):
    page, path, requests, errors = offline_page, tmp_path / "report.html", [], []
    path.write_text(report_html(marked_up, "demo"), encoding="utf-8")
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]", timeout=120_000)

    n_figures = sum(len(section.figures) for section in round_sections(results)) + 2  # and the map's two
    charts = page.locator(".chart").evaluate_all(
        "charts => charts.map(chart => [chart.querySelectorAll('.role-mark > *').length, chart.textContent])"
    )
    assert len(charts) == n_figures
    assert all(n_marks > 1 and "Simulated data" in text for n_marks, text in charts)
    assert (requests, errors) == ([path.as_uri()], [])
    assert page.locator("img").count() == 0
    expect(page.get_by_role("heading", name=f"Categories: {MARKUP}")).to_be_visible()
    assert any(MARKUP[:20] in text for _, text in charts)

    page.get_by_role("slider").fill("2")
    expect(page.get_by_text("Mean Teacher at epoch 2")).to_be_visible()
    page.get_by_label("Play").check()
    page.wait_for_function("() => document.body.textContent.includes('Mean Teacher at epoch 3')")


def test_every_chart_is_valid_vega_lite_with_tooltips(results):
    for figure in (figure for section in round_sections(results) for figure in section.figures):
        assert '"tooltip"' in figure.draw(WIDE).to_json(validate=True), figure.name


def test_figure_files_stay_in_their_folder_and_say_that_they_are_simulated(marked_up, tmp_path, monkeypatch):
    def last_map_only(results):
        return [section for section in round_sections(results) if section.title.startswith("Categories")]

    monkeypatch.setattr(figures, "round_sections", last_map_only)
    monkeypatch.setattr(figures, "COLUMNS", {"single": COLUMNS["single"]})
    figures.write_figures(marked_up, "demo", tmp_path / "figures")

    stem = "v1-map1-script-img-src-x-onerror-alert-1"
    endings = (".csv", "-single.svg", "-single.pdf", "-single.png")
    expected = {f"{stem}-{name}{ending}" for name in ("class-f1", "confusion") for ending in endings}
    assert {path.name for path in (tmp_path / "figures").iterdir()} == expected
    table = pd.read_csv(tmp_path / "figures" / f"{stem}-class-f1.csv")
    assert set(table["data_source"]) == {"Simulated data"}
    assert "'=1+1" in set(table["label"])


def test_a_dataset_without_a_read_round_has_no_report(workspace, audited):
    save_dataset(workspace, "new", load_dataset(audited, "demo"))
    with pytest.raises(UserError, match="no round whose test fold has been read"):
        report_html(workspace, "new")


def test_the_report_names_the_hardware_of_the_workers(copied):
    for model, device in (("control", "Card A"), ("mean_teacher", "Card B")):
        copied.execute(
            "UPDATE store.fits SET environment = json_merge_patch(environment, json_object('device', ?)) "
            "WHERE key IN (SELECT unnest(fit_keys) FROM store.scores WHERE model = ?)",
            device, model,
        )  # fmt: skip
    assert "Card A, Card B, " in report_html(copied, "demo")
