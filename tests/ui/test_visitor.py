import socket
import time
from types import SimpleNamespace

import psutil
import pytest
from streamlit.web.server.server_util import is_url_from_allowed_origins

from spms.errors import UserError
from spms.jobs.queue import cancel_job, start_job
from spms.protocol.rounds import open_round
from spms.ui import sign_ins
from spms.ui.access import AUTH_VARIABLE
from spms.ui.session import visitor
from spms.ui.shell import PAGES
from spms.ui.sign_ins import SignIn
from spms.workspace.datasets import dataset_names, save_categories
from spms.workspace.deleting import delete
from spms.workspace.jobs import list_jobs
from tests.tables import add, particles
from tests.ui.test_access import GOOD
from tests.ui.test_shell import opened, text


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_no_page_shows_data_where_a_server_without_sign_in_listens_beyond_loopback(address, workspace, monkeypatch):
    add(workspace, "secret", particles())
    listening = [SimpleNamespace(laddr=SimpleNamespace(ip=address), status=psutil.CONN_LISTEN)]
    monkeypatch.setattr(psutil.Process, "net_connections", lambda _: listening)
    monkeypatch.setattr(visitor, "_listens_on_loopback", visitor._listens_on_loopback.__wrapped__)
    for stem in PAGES:
        app = opened(stem)
        assert "shows nothing" in text(app) and not app.selectbox and not app.button


def test_whatever_a_page_asks_a_viewers_workspace_does_not_change(workspace, tmp_path, monkeypatch):
    add(workspace, "a", particles())
    (tmp_path / "auth.toml").write_text(GOOD, encoding="utf-8")
    monkeypatch.setenv(AUTH_VARIABLE, str(tmp_path / "auth.toml"))
    theirs = visitor.Visitor({"sub": "Subject-7"}).workspace()
    for action in (
        lambda: start_job(theirs, "tune", "a"),
        lambda: cancel_job(theirs, 1),
        lambda: add(theirs, "b", particles(seed=1)),
        lambda: open_round(theirs, "a"),
        lambda: save_categories(theirs, "a", "map", {"dust": "mineral"}),
        lambda: delete(theirs, "a"),
    ):
        with pytest.raises(UserError, match="Only an operator"):
            action()
    assert (dataset_names(theirs), list_jobs(theirs)) == (["a"], [])
    assert len(list((workspace.root / "datasets").iterdir())) == 1


def test_an_open_tab_can_change_nothing_once_its_token_has_expired(workspace, tmp_path, monkeypatch):
    add(workspace, "a", particles())
    (tmp_path / "auth.toml").write_text(GOOD, encoding="utf-8")
    monkeypatch.setenv(AUTH_VARIABLE, str(tmp_path / "auth.toml"))
    claims, sign_in = {"email": "operator@example.org", "email_verified": True, "exp": time.time() + 7200}, SignIn()
    sign_in.identify(claims)
    theirs = visitor.Visitor(claims, sign_in).workspace()
    monkeypatch.setattr(sign_ins, "time", SimpleNamespace(time=lambda: claims["exp"] - 1))
    save_categories(theirs, "a", "map", {"dust": "mineral"})
    monkeypatch.setattr(sign_ins, "time", SimpleNamespace(time=lambda: claims["exp"]))
    with pytest.raises(UserError, match="Your sign-in has ended"):
        delete(theirs, "a")
    assert dataset_names(workspace) == ["a"]


def test_a_foreign_origin_is_refused_without_asking_the_network(monkeypatch):
    asked = []
    monkeypatch.setattr(socket, "socket", lambda *args, **_: asked.append(args))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: asked.append(args))
    assert not is_url_from_allowed_origins("http://foreign.invalid") and asked == []
