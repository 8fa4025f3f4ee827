import os
from contextlib import ExitStack
from operator import attrgetter
from urllib.parse import urlsplit

import pytest
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from playwright.sync_api import expect, sync_playwright

from benchmarks.pages import LAPTOP, PATIENCE, dashboard, find_chromium
from spms.jobs.queue import cancel_job
from spms.workspace.jobs import list_jobs

expect.set_options(timeout=1000 * PATIENCE)


def needed(program, name):
    if not program:
        reason = f"there is no {name} on PATH"
        pytest.fail(f"{reason}, and CI must run the browser tests") if os.environ.get("CI") else pytest.skip(reason)
    return program


@pytest.fixture(scope="module")
def browser():
    chromium = needed(find_chromium(), "Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab whose requests to anything but this machine are blocked, and fail the test."""
    outside = []

    def block(route):
        outside.append(route.request.url)
        route.abort()

    with browser.new_context(viewport=LAPTOP, ignore_https_errors=True) as context:
        context.set_default_timeout(1000 * PATIENCE)
        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", block)
        yield context.new_page()
    assert outside == []


@pytest.fixture
def serve(capfd):
    """Starts a fresh server on a workspace. Its jobs end with the test, and a traceback fails the test."""

    def stop_jobs(workspace):
        for job in list_jobs(workspace):
            if job.active:
                cancel_job(workspace, job.id)

    with ExitStack() as stack:

        def start(workspace, *options, port=None):
            stack.callback(stop_jobs, workspace)
            return stack.enter_context(dashboard(workspace.root, *options, port=port))

        yield start
    assert "Traceback" not in capfd.readouterr().err


@pytest.fixture(scope="session", autouse=True)
def provider_on_present_authlib():
    """oidc-provider-mock 0.4 reads from a request what Authlib 1.10 keeps in its payload."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("redirect_uri", "data"):
            patch.setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
        yield
