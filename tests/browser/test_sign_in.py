"""How a sign-in begins and ends, behind the HTTPS proxy of the manual."""

import os
import random
import re
import shutil
import subprocess
from datetime import timedelta

import httpx
import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect

from benchmarks.pages import PATIENCE, free_port, wait_until_drawn, wait_until_listening
from spms.paths import ROOT
from spms.workspace.datasets import dataset_names
from tests.browser.conftest import needed
from tests.browser.test_dialogs import IN_THE_BACKGROUND
from tests.browser.test_sharing import OPERATOR, SETTINGS, STRANGER, USERS, VIEWER, sign_in
from tests.browser.test_study import button
from tests.tables import add, particles

# Caddy signs its own certificate, and listens on nothing but its one port of loopback.
OFFLINE = """{
    admin off
    local_certs
    skip_install_trust
    auto_https disable_redirects
    default_bind 127.0.0.1
    ocsp_stapling off
    servers {
        protocols h1 h2
    }
}
"""


@pytest.fixture
def proxy(tmp_path):
    """The address of the manual's proxy, and the port that it leads to."""
    caddy, front, back = needed(shutil.which("caddy"), "Caddy"), free_port(), free_port()
    manual = (ROOT / "docs" / "sharing.md").read_text(encoding="utf-8")
    site = re.search(r"^spms\.example\.org \{.*?^\}", manual, re.DOTALL | re.MULTILINE)[0]
    site = site.replace("8501", str(back)).replace("spms.example.org", url := f"https://127.0.0.1:{front}")
    (tmp_path / "Caddyfile").write_text(OFFLINE + site, encoding="utf-8")
    home = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
    with subprocess.Popen([caddy, "run"], cwd=tmp_path, env=os.environ | home, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_listening(front, process)
            yield url, back
        finally:
            process.kill()


def sign_in_file(folder, url, provider):
    settings = SETTINGS.replace("http://127.0.0.1:{port}", url).format(provider=provider.server_port)
    (folder / "auth.toml").write_text(settings, encoding="utf-8")
    return folder / "auth.toml"


def statuses(url, cookies, download):
    """The server's answers to a download and an upload by a client with these cookies."""
    jar = {cookie["name"]: cookie["value"] for cookie in cookies}
    headers = {"Cookie": "; ".join(map("=".join, jar.items())), "X-Xsrftoken": jar.get("_streamlit_xsrf", "")}
    with httpx.Client(headers=headers, verify=False, trust_env=False, timeout=PATIENCE) as client:
        return [client.get(download).status_code, client.delete(f"{url}/_stcore/upload_file/a/b").status_code]


def table_address(page):
    wait_until_drawn(page, "Data")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download table").click()
    assert "dust" in download.value.path().read_text(encoding="utf-8")
    return download.value.url


def test_sign_out_ends_the_sign_in_for_every_tab_route_and_copy_of_the_cookie(page, serve, proxy, workspace, tmp_path):
    (url, port), main, context = proxy, page.get_by_test_id("stMain"), page.context
    add(workspace, "a", particles())
    particles(70).to_csv(tmp_path / "lab.csv", index=False)
    # So long a name that Streamlit cuts the cookie into several, as a provider's list of groups can make it.
    claims = {"email": STRANGER, "email_verified": True, "name": random.Random(0).randbytes(3200).hex()}
    with run_server_in_thread(user_claims=[User(sub=STRANGER[:4], claims=claims)]) as provider:
        auth = sign_in_file(tmp_path, url, provider)
        server = serve(workspace, "--auth", str(auth), port=port)

        sign_in(page, url, STRANGER)
        expect(main).to_contain_text("who has no access")
        assert statuses(url, context.cookies(), f"{url}/media/a.csv") == [403, 403]
        copied = re.search("“(.*)”", main.inner_text())[1]
        assert copied == STRANGER
        auth.write_text(auth.read_text(encoding="utf-8").replace(OPERATOR, copied), encoding="utf-8")

        assert "max-age" in page.goto(f"{url}/data").headers["strict-transport-security"]
        download = table_address(page)
        cookies = [cookie for cookie in context.cookies() if "streamlit" in cookie["name"]]
        assert len([each for each in cookies if "user" in each["name"]]) > 2 and all(
            cookie["secure"] for cookie in cookies
        )
        assert statuses(url, cookies, download) == [200, 204]
        assert statuses(url, [each for each in cookies if "xsrf" in each["name"]], download) == [401, 401]
        page.get_by_role("tab", name="Import").click()
        page.locator("input[type=file]").first.set_input_files(tmp_path / "lab.csv")
        expect(main).to_contain_text("70 labeled")

        watching, other = context.new_page(), context.new_page()
        watching.goto(f"{url}/studies")
        wait_until_drawn(watching, "Studies")
        other.add_init_script(IN_THE_BACKGROUND)
        other.goto(f"{url}/data?tab=Delete")
        other.get_by_label("Type its name to confirm").fill("a")
        button(page, "Sign out").click()
        page.wait_for_url("**/end_session*")
        other.get_by_role("button", name="Delete the dataset").click()
        expect(button(other, "Sign in")).to_be_visible()
        assert dataset_names(workspace) == ["a"]
        expect(button(watching, "Sign in")).to_be_visible()  # with no click and no reload
        other.close()
        watching.close()

        for restart in (False, True):
            if restart:
                server.process.terminate()
                server.process.wait(PATIENCE)
                serve(workspace, "--auth", str(auth), port=port)
            context.add_cookies(cookies)
            page.goto(url)
            expect(main).to_contain_text("Your sign-in has ended")
            assert statuses(url, cookies, download) == [401, 401]


def test_a_sign_in_ends_when_its_token_does(page, serve, proxy, workspace, tmp_path):
    url, port = proxy
    add(workspace, "a", particles())
    with run_server_in_thread(user_claims=USERS, access_token_max_age=timedelta(seconds=1)) as provider:
        serve(workspace, "--auth", str(sign_in_file(tmp_path, url, provider)), port=port)
        sign_in(page, url, VIEWER, until="Your sign-in has ended")
        assert statuses(url, page.context.cookies(), f"{url}/media/a.csv") == [401, 401]
