"""Who may use the dashboard: everyone at this machine, or those whom a sign-in file lists."""

import ipaddress
import logging
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from spms.errors import UserError

VIEWER, OPERATOR = "viewer", "operator"
AUTH_VARIABLE = "SPMS_AUTH"  # how the pages find the sign-in file

_AUTH_KEYS = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
_SHORTEST_SECRET = 32  # characters; whoever guesses it can sign in as anyone


@dataclass(frozen=True)
class Access:
    """A sign-in file: Streamlit's section [auth], and the lists of [access]."""

    host: str  # the name under which browsers reach the server
    https: bool  # false only on loopback
    viewers: tuple[str, ...]
    operators: tuple[str, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            auth, lists = dict(settings.get("auth", {})), dict(settings.get("access", {}))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"The sign-in file {path} cannot be read: {error}") from error
        if problem := _auth_problem(auth) or _lists_problem(lists):
            raise UserError(f"The sign-in file {path}: {problem}")
        url = urlsplit(auth["redirect_uri"])
        assert url.hostname is not None
        viewers, operators = (tuple(map(visible, lists.get(key, ()))) for key in ("viewers", "operators"))
        return cls(url.hostname, url.scheme == "https", viewers, operators)

    def role(self, claims: Mapping[str, Any]) -> str | None:
        """A list names a person by the provider's subject, or by an address that the provider has verified."""
        for role, listed in ((OPERATOR, self.operators), (VIEWER, self.viewers)):
            if claims.get("sub") in listed or _verified_email(claims) in [entry.lower() for entry in listed]:
                return role
        return None


def role_now(path: Path, claims: Mapping[str, Any]) -> str | None:
    """The file is read each time, so that a change holds at once, in open tabs too."""
    try:
        return Access.read(path).role(claims)
    except UserError as error:
        _tell_the_administrator(str(error))
        return None


def visible(pasted: str) -> str:
    """Without the characters that cannot be seen, which a name can pick up when it is copied."""
    return "".join(character for character in pasted if unicodedata.category(character) != "Cf").strip()


def listed_name(claims: Mapping[str, Any]) -> str:
    """What a list would have to hold for this person."""
    return _verified_email(claims) or str(claims.get("sub"))


def is_loopback(host: str | None) -> bool:
    try:
        return (host or "").lower() == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=1)  # once, and not at each request
def _tell_the_administrator(problem: str) -> None:
    logging.getLogger(__name__).error("%s Until it is mended, nobody has access.", problem)


def _verified_email(claims: Mapping[str, Any]) -> str | None:
    """Some providers let anyone claim any address."""
    verified = claims.get("email") and claims.get("email_verified") in (True, "true")
    return str(claims["email"]).lower() if verified else None


def _auth_problem(auth: dict[str, Any]) -> str | None:
    if missing := [key for key in _AUTH_KEYS if not (isinstance(auth.get(key), str) and auth[key])]:
        return f"its section [auth] needs {', '.join(missing)}."
    if len(auth["cookie_secret"]) < _SHORTEST_SECRET:
        return f"cookie_secret needs at least {_SHORTEST_SECRET} random characters."
    for key in ("redirect_uri", "server_metadata_url"):
        url = urlsplit(auth[key])
        if not url.hostname or url.scheme not in (("https", "http") if is_loopback(url.hostname) else ("https",)):
            return f"{key} must be an https:// address, or the sign-in could be read on the way. It is {auth[key]!r}."
    if not auth["redirect_uri"].endswith("/oauth2callback"):
        return f"redirect_uri must end in /oauth2callback. It is {auth['redirect_uri']!r}."
    return None


def _lists_problem(lists: dict[str, Any]) -> str | None:
    for key, entries in lists.items():
        if key not in ("viewers", "operators"):
            return f"its section [access] takes viewers and operators, not {key!r}."
        if not isinstance(entries, list) or not all(isinstance(entry, str) and visible(entry) for entry in entries):
            return f'{key} must be a list such as ["name@example.org"].'
    return None if any(lists.values()) else "its section [access] lists no viewers and no operators."
