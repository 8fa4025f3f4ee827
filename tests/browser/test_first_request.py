"""A fresh server runs a script of pages/ without app.py, so each page must be right on its own."""

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.pages import wait_until_drawn
from spms.ui.shell import PAGES


@pytest.mark.parametrize("stem", PAGES)
def test_a_page_is_whole_as_the_first_request(stem, page, serve, audited):
    server = serve(audited)
    page.goto(f"{server.url}/{stem}")
    wait_until_drawn(page, PAGES[stem])
    expect(page.get_by_test_id("stSidebarNavLink")).to_contain_text(list(PAGES.values()))
    expect(page.get_by_role("button", name="Start tuning")).to_be_visible()
    expect(page.get_by_test_id("stMain")).to_contain_text("Simulated data")
    expect(page.get_by_test_id("stMain")).to_contain_text("Smoke round")
    content = {"classify": "stFileUploader", "studies": "stTabs"}.get(stem, "stDataFrame")
    expect(page.get_by_test_id(content).first).to_be_attached()
    assert page.locator("[role=dialog], [data-testid=stException], [data-testid=stAlertContentError]").count() == 0
    assert "dataset=demo" in page.url
    if stem != "classify" and hasattr(psutil.Process, "memory_maps"):  # Classify runs a model; macOS has no maps
        loaded = " ".join(library.path for library in psutil.Process(server.process.pid).memory_maps())
        assert [name for name in ("libtorch", "libxgboost", "sklearn") if name in loaded] == []
