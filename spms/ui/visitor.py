"""Who is at the page, and what they may do. Nobody else gets past `admit`."""

import logging
import os
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

import psutil
import streamlit as st
from streamlit import net_util

from spms.access import AUTH_VARIABLE, OPERATOR, Access, is_loopback, listed_name
from spms.errors import UserError
from spms.ui.text import plain
from spms.workspace.database import Workspace

_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")

# For a request from a foreign origin, Streamlit would ask an outside service for this machine's address.
net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


@dataclass(frozen=True)
class Visitor:
    claims: dict[str, Any] | None  # from the identity provider; None at a server without sign-in

    def role(self) -> str | None:
        """The lists are read each time, so that a change holds at once, in open tabs too."""
        if self.claims is None:
            return OPERATOR
        try:
            return Access.read(Path(os.environ[AUTH_VARIABLE])).role(self.claims)
        except UserError as error:
            _tell_the_administrator(str(error))
            return None

    def workspace(self) -> Workspace:
        """Every change to it checks the role, whichever page or dialog asks."""
        return Workspace(
            wait=False, user=(self.claims and listed_name(self.claims)) or None, guard=self._require_operator
        )

    def _require_operator(self) -> None:
        if self.role() != OPERATOR:
            raise UserError("Only an operator can change this workspace or start a job.")


def admit() -> Visitor:
    """The visitor, if they may see data. For anyone else the page stops here."""
    if not os.environ.get(AUTH_VARIABLE):
        if not _only_this_machine():
            _stop(
                "This server can be reached from other machines and has no sign-in, so it shows nothing. "
                "Start it with `spms app`, and with `--auth` to share it."
            )
        return Visitor(None)
    if not st.user.get("is_logged_in"):
        st.markdown("This dashboard is for the members of a lab.")
        st.button("Sign in", type="primary", on_click=st.login)
        st.stop()
    claims = st.user.to_dict()
    visitor, name = Visitor(claims), plain(listed_name(claims))
    if (role := visitor.role()) is None:
        st.button("Sign out", on_click=st.logout)
        _stop(f"You are signed in as “{name}”, who has no access. Ask whoever runs this server to list that name.")
    with st.sidebar, st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption(f"{name} · {role}")
        st.button("Sign out", type="tertiary", on_click=st.logout)
    return visitor


def _only_this_machine() -> bool:
    headers = st.context.headers
    proxied = any(name in headers for name in _PROXY_HEADERS)
    return (
        _listens_on_loopback()
        and not proxied
        and is_loopback(urlsplit(f"//{headers.get('Host', 'localhost')}").hostname)
    )


@cache
def _listens_on_loopback() -> bool:
    """The sockets tell the truth however the server was started, where its settings may not."""
    sockets = psutil.Process().net_connections()
    return all(is_loopback(each.laddr.ip) for each in sockets if each.status == psutil.CONN_LISTEN)


@lru_cache(maxsize=1)  # once, and not at each request
def _tell_the_administrator(problem: str) -> None:
    logging.getLogger(__name__).error("%s Until it is mended, nobody has access.", problem)


def _stop(message: str) -> NoReturn:
    st.error(message, icon=":material/lock:")
    st.stop()
