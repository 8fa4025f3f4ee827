"""A shared server, with a real identity provider on loopback."""

import shutil
import subprocess
import sys

import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect

from benchmarks.pages import LAPTOP, PATIENCE, free_port, wait_until_drawn, wait_until_listening
from spms.data.simulate import mixture
from spms.paths import ROOT
from spms.ui.shell import PAGES
from spms.workspace.database import Workspace
from spms.workspace.jobs import list_jobs
from tests.browser.test_study import EASY, button, go_to

OPERATOR, VIEWER, STRANGER = (f"{name}@example.org" for name in ("operator", "viewer", "stranger"))
USERS = [User(sub=email[:4], claims={"email": email, "email_verified": True}) for email in (OPERATOR, VIEWER, STRANGER)]
SETTINGS = """
[auth]
redirect_uri = "http://127.0.0.1:{port}/oauth2callback"
cookie_secret = "a secret for this test and for nothing else"
client_id = "spms"
client_secret = "test"
server_metadata_url = "http://127.0.0.1:{provider}/.well-known/openid-configuration"
[access]
operators = ["operator@example.org"]
viewers = ["viewer@example.org"]
"""
ACTIONS = "Start tuning", "Start a study", "Replay", "Group into categories", "Use a model from another workspace"


@pytest.fixture(scope="module")
def provider():
    with run_server_in_thread(user_claims=USERS) as server:
        yield server.server_port


@pytest.fixture
def shared(provider, serve, audited, tmp_path):
    """Starts a fresh server with sign-in, on a copy of the audited workspace."""
    workspace, port = Workspace(shutil.copytree(audited.root, tmp_path / "shared")), free_port()
    (auth := tmp_path / "auth.toml").write_text(SETTINGS.format(port=port, provider=provider), encoding="utf-8")
    return workspace, auth, serve(workspace, "--auth", str(auth), port=port).url


def sign_in(page, url, email, until="Sign out"):
    page.route("**/pico.min.css", lambda route: route.fulfill(body=""))  # the provider's form links to a CDN
    page.goto(url)
    button(page, "Sign in").click()
    button(page, f"Authorize as {email[:4]}").click()
    expect(page.get_by_text(until)).to_be_visible()


def received(page):
    """All that the server sends to the page from here on."""
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", frames.append))
    return frames


def assert_no_data(page, url, text):
    frames = received(page)
    for stem in reversed(PAGES):  # so that a script of pages/ takes the first request
        page.goto(f"{url}/{stem}")
        expect(page.get_by_test_id("stMain")).to_contain_text(text)
        wait_until_drawn(page, PAGES[stem])
    sent = b"".join(frames)
    assert b"Training curves" in sent
    assert [word for word in (b"demo", b"Illite", b"macro", b"Upload", b"Dataset") if word in sent] == []


def test_a_signed_out_or_unlisted_visitor_gets_no_data(page, shared):
    _, _, url = shared
    assert_no_data(page, url, "Sign in")
    sign_in(page, url, STRANGER)
    assert_no_data(page, url, "who has no access")


def test_a_viewer_browses_and_classifies_privately_and_only_an_operator_starts_a_job(page, browser, shared, tmp_path):
    workspace, auth, url = shared
    files = {path: path.stat().st_mtime_ns for path in workspace.root.rglob("*") if path.suffix not in ("", ".lock")}
    sign_in(page, url, VIEWER)
    for title in PAGES.values():
        go_to(page, title)
        expect(page.get_by_test_id("stMain")).to_contain_text("Simulated data")
        controls = " ".join(page.locator("button, summary").all_inner_texts())
        assert [name for name in ACTIONS if name in controls] == [], title
        assert page.get_by_role("tab", name="Import").count() + page.get_by_role("tab", name="Delete").count() == 0
    mixture(EASY, 60).to_csv(tmp_path / "private.csv", index=False)
    page.locator("input[type=file]").set_input_files(tmp_path / "private.csv")
    expect(page.get_by_test_id("stMain")).to_contain_text("of 60 particles were given a class")
    now = {path: path.stat().st_mtime_ns for path in workspace.root.rglob("*") if path.suffix not in ("", ".lock")}
    assert now == files

    with browser.new_context(viewport=LAPTOP) as context:
        other = context.new_page()
        other.set_default_timeout(1000 * PATIENCE)
        frames = received(other)
        sign_in(other, url, OPERATOR)
        go_to(other, "Classify")
        assert b"private" not in b"".join(frames) and b"of 60 particles" not in b"".join(frames)

        button(other, "Start a study").click()
        other.get_by_role("dialog").get_by_text("Smoke", exact=True).click()
        button(other.get_by_role("dialog"), "Start").dblclick()
        expect(other.get_by_test_id("stMain")).to_contain_text("Exploratory: from the development set of v1")
        assert [(job.kind, job.created_by) for job in list_jobs(workspace)] == [("study", OPERATOR)]

        # A change to the lists holds in tabs that are open.
        auth.write_text(auth.read_text().replace(f'["{OPERATOR}"]', "[]").replace(VIEWER, OPERATOR))
        expect(other.get_by_test_id("stSidebar")).to_contain_text("· viewer")
        expect(button(other, "Start tuning")).to_be_hidden()
        expect(page.get_by_test_id("stMain")).to_contain_text("who has no access")


def test_behind_a_proxy_a_server_without_sign_in_shows_nothing(browser, audited, tmp_path, monkeypatch):
    """Started by Streamlit itself on a single page, and with the header that a proxy adds."""
    monkeypatch.setenv("SPMS_WORKSPACE", str(audited.root))
    port = free_port()
    options = [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "pages" / "data.py", "--browser.gatherUsageStats=false"]
    with subprocess.Popen([*command, *options], cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until_listening(port, process)
            with browser.new_context(extra_http_headers={"X-Forwarded-For": "192.0.2.1"}) as context:
                page = context.new_page()
                page.goto(f"http://127.0.0.1:{port}")
                expect(page.get_by_test_id("stMain")).to_contain_text("has no sign-in, so it shows nothing")
                assert "demo" not in page.inner_text("body")
        finally:
            process.terminate()
