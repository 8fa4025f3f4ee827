"""Names that hold Markdown, HTML, quotes, a path or a formula stay text everywhere."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.pages import wait_until_drawn
from spms.cli import main
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.studies import STUDIES
from spms.ui.shell import PAGES
from spms.workspace.datasets import dataset_names
from tests.browser.test_study import MARKUP, go_to
from tests.tables import add, particles

CLASSES = {"dust": "<img src=x onerror=alert(1)>", "salt": "=1+1&\"'", "soot": "../![i](/x) **b**"}
DATASET = "../</script><img src=x>[a](/x)'\""
FILE = "=SUM(1) <img src=x> ![i](x) '.csv"
COLUMN = "lab ![i](/x)"


@pytest.fixture
def hostile(workspace, trained):
    table = particles(420).replace({"label": CLASSES})
    add(workspace, DATASET, table.assign(**{COLUMN: [["<img src=x>", "@a **b**"][k // 3 % 2] for k in table.index]}))
    audit = Audit(workspace, DATASET)
    with ThreadPoolExecutor(1) as thread:  # Playwright holds this thread's event loop
        thread.submit(audit.run, Tuning.of("smoke", ["logistic"])).result()
        list(thread.map(audit.study, ["leakage", "shift"], ["smoke"] * 2))
    return workspace


def formulas(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return [cell for row in csv.reader(file) for cell in row if cell.startswith(("=", "@"))]


def download(page, name):
    with page.expect_download() as event:
        page.get_by_role("button", name=name).last.click()
    assert not {"/", "\\", "<", '"'} & set(event.value.suggested_filename)
    return event.value


def test_names_stay_text_in_pages_charts_the_report_and_exports(page, serve, hostile, tmp_path):
    effects = []
    page.on("dialog", lambda dialog: (effects.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.endswith("/x") and effects.append(request.url))

    def assert_plain():
        assert "\u2060" not in page.inner_text("body")
        assert page.locator("[data-testid=stException], [data-testid=stAlertContentError]").count() == 0
        assert page.locator("[data-testid=stMarkdownContainer], #vg-tooltip-element").locator(MARKUP).count() == 0

    page.goto(serve(hostile).url)
    wait_until_drawn(page, "Overview")
    download(page, "Download the report").save_as(tmp_path / "report.html")
    for title in PAGES.values():
        go_to(page, title)
        assert_plain()
    particles(60, pool=0, seed=3).drop(columns=["label", "id"]).to_csv(tmp_path / FILE, index=False)
    page.locator("input[type=file]").set_input_files(tmp_path / FILE)
    expect(page.get_by_test_id("stMain")).to_contain_text("of 60 particles were given a class")
    results = download(page, "Download results (CSV)").path()
    assert "=1+1" in results.read_text(encoding="utf-8") and formulas(results) == []
    page.get_by_role("tab", name="File checks").click()
    expect(page.get_by_role("tabpanel", name="File checks")).to_contain_text("<img src=x> ![i](x)")
    assert_plain()

    go_to(page, "Studies")
    for study, text in (("leakage", COLUMN), ("shift", "<img src=x>")):
        page.get_by_role("tab", name=STUDIES[study].title).click()
        expect(page.get_by_role("tabpanel", name=STUDIES[study].title).locator("svg.marks").first).to_contain_text(text)
        assert_plain()

    go_to(page, "Data")
    chart = page.locator("svg.marks").first
    for name in CLASSES.values():
        expect(chart).to_contain_text(name)
        chart.locator("g.mark-rect.role-mark path").nth(sorted(CLASSES.values()).index(name)).hover()
        expect(page.locator("#vg-tooltip-element")).to_contain_text(name)
        assert_plain()
    assert formulas(download(page, "Download table").path()) == []

    arguments = ["report", DATASET, "--out", str(tmp_path / "again.html"), "--figures", str(tmp_path / "a" / "figures")]
    assert main(arguments) == 0
    assert {path.parent.name for path in (tmp_path / "a").rglob("*.*")} == {"figures"}
    assert [cell for path in (tmp_path / "a").rglob("*.csv") for cell in formulas(path)] == []
    assert [path.name for path in (tmp_path / "a").rglob("*.svg") if "<img" in path.read_text(encoding="utf-8")] == []

    page.get_by_role("tab", name="Delete").click()
    page.get_by_label("Type its name to confirm").fill("other")
    page.get_by_role("button", name="Delete the dataset").click()
    expect(page.get_by_test_id("stMain")).to_contain_text("nothing was deleted")
    page.get_by_label("Type its name to confirm").fill(DATASET)
    page.get_by_role("button", name="Delete the dataset").click()
    expect(page.get_by_test_id("stMain")).to_contain_text("no spectra yet")
    assert dataset_names(hostile) == []

    page.set_content((tmp_path / "report.html").read_text(encoding="utf-8"))
    page.wait_for_selector("body[data-drawn=all]")
    expect(page.locator("h1")).to_have_text(f"Audit of {DATASET}")
    assert (
        page.locator("img").count() == 0 and page.locator("figure").count() == page.locator("figure svg.marks").count()
    )
    assert set(CLASSES.values()) <= set(page.locator("svg text").all_text_contents())
    assert effects == []
