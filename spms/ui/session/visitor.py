"""Who is at the page, and what they may do. Nobody else gets past `admit`."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

import psutil
import streamlit as st
from streamlit import net_util

from spms.errors import UserError
from spms.ui.access import AUTH_VARIABLE, OPERATOR, is_loopback, listed_name, role_now
from spms.ui.session.uploads import forget
from spms.ui.sign_ins import SignIn, find_sign_in
from spms.ui.text import plain
from spms.workspace.database import Workspace

_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")

# For a request from a foreign origin, Streamlit would ask an outside service for this machine's address.
net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


@dataclass(frozen=True)
class Visitor:
    claims: dict[str, Any] | None  # from the identity provider; None at a server without sign-in
    sign_in: SignIn | None = None

    @property
    def signed_out(self) -> bool:
        return self.sign_in is not None and not self.sign_in.in_force

    def role(self) -> str | None:
        """As it is at this moment."""
        if self.claims is None:
            return OPERATOR
        return None if self.signed_out else role_now(Path(os.environ[AUTH_VARIABLE]), self.claims)

    def workspace(self) -> Workspace:
        """Every change to it checks the role, whichever page or dialog asks."""
        return Workspace(
            wait=False, user=(self.claims and listed_name(self.claims)) or None, guard=self._require_operator
        )

    def _require_operator(self) -> None:
        if self.signed_out:
            raise UserError("Your sign-in has ended, so nothing was changed.")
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
    claims, sign_in = st.user.to_dict(), find_sign_in(st.context.cookies.to_dict())
    if known := claims.get("is_logged_in"):
        sign_in.identify(claims)
    if not (known and sign_in.in_force):
        forget()
        st.markdown(f"{'Your sign-in has ended. ' if known else ''}This dashboard is for the members of a lab.")
        st.button("Sign in", type="primary", on_click=st.login)
        st.stop()
    visitor, name = Visitor(claims, sign_in), plain(listed_name(claims))
    if (role := visitor.role()) is None:
        st.button("Sign out", on_click=_sign_out, args=(sign_in,))
        _stop(f"You are signed in as “{name}”, who has no access. Ask whoever runs this server to list that name.")
    with st.sidebar, st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption(f"{name} · {role}")
        st.button("Sign out", type="tertiary", on_click=_sign_out, args=(sign_in,))
    return visitor


def _sign_out(sign_in: SignIn) -> None:
    sign_in.end()
    st.logout()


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


def _stop(message: str) -> NoReturn:
    st.error(message, icon=":material/lock:")
    st.stop()
