"""The sign-ins that are in force, and the gate that keeps the server's routes to them.

Streamlit's cookie says who somebody is, and would be good for 30 days. Here it counts only while this process has it
on record: from the provider's answer until Sign out, the token's expiry or the server's end.
"""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spms.ui.access import Access, role_now

_COOKIE = "_streamlit_user"  # how the names of Streamlit's sign-in cookies begin; a long one is cut into several
_PRIVATE = ("/media/", "/_stcore/")  # downloads and uploads are among them
_PUBLIC = ("/_stcore/health", "/_stcore/host-config")  # a browser needs them to reach the Sign in button
_FIRST_PAGE_WITHIN = 600  # seconds


@dataclass(eq=False)
class SignIn:
    ends: float = field(default_factory=lambda: time.time() + _FIRST_PAGE_WITHIN)
    claims: Mapping[str, Any] | None = None  # only a page can read them, so they are None until the first

    @property
    def in_force(self) -> bool:
        return time.time() < self.ends

    def identify(self, claims: Mapping[str, Any]) -> None:
        """Take who it is, and until when, from the provider's token. One that has ended stays so."""
        if self.claims is None and self.in_force:
            self.claims, self.ends = claims, float(claims.get("exp", 0))

    def end(self) -> None:
        self.ends = 0.0


_on_record: dict[str, SignIn] = {}


def find_sign_in(cookies: Mapping[str, str]) -> SignIn:
    """The sign-in of a browser with these cookies. One that is not on record has ended."""
    return _on_record.get(_digest(cookies)) or SignIn(ends=0.0)


class Gate:
    """ASGI middleware: records sign-ins and sign-outs, guards uploads and downloads, and marks cookies as secure."""

    def __init__(self, app: ASGIApp, auth: Path, base: str = "") -> None:
        """`base` is the path under which the dashboard is served."""
        self._app, self._auth, self._base = app, auth, f"/{base.strip('/')}".rstrip("/")
        self._https = Access.read(auth).https

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":  # over the WebSocket, each page admits its own visitor
            return await self._app(scope, receive, send)
        path, sign_in = scope["path"].removeprefix(self._base), find_sign_in(HTTPConnection(scope).cookies)
        if path.startswith(_PRIVATE) and path not in _PUBLIC:
            if not sign_in.in_force or sign_in.claims is None:
                return await PlainTextResponse("Sign in to the dashboard first.", 401)(scope, receive, send)
            if role_now(self._auth, sign_in.claims) is None:
                return await PlainTextResponse("You have no access to this dashboard.", 403)(scope, receive, send)
        if path == "/auth/logout":
            sign_in.end()

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                cookies = headers.getlist("set-cookie")
                if path == "/oauth2callback":
                    _record(cookies, replaced=sign_in)
                if self._https:  # the proxy ends HTTPS, so Streamlit does not know of it
                    del headers["set-cookie"]
                    for cookie in cookies:
                        headers.append("set-cookie", f"{cookie}; Secure")
            await send(message)

        await self._app(scope, receive, answer)


def _record(set_cookies: list[str], *, replaced: SignIn) -> None:
    """Note the sign-in that these headers give a browser, if any. A browser has one, so that Sign out ends all."""
    pairs = "; ".join(header.partition(";")[0] for header in set_cookies)
    cookies = HTTPConnection({"type": "http", "headers": [(b"cookie", pairs.encode("latin-1"))]}).cookies
    if not cookies.get(_COOKIE):
        return
    replaced.end()
    for digest in [digest for digest, each in _on_record.items() if not each.in_force]:
        del _on_record[digest]
    _on_record[_digest(cookies)] = SignIn()


def _digest(cookies: Mapping[str, str]) -> str:
    own = sorted((name, value) for name, value in cookies.items() if name.startswith(_COOKIE) and value)
    return hashlib.sha256(json.dumps(own).encode()).hexdigest()
