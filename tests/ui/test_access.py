import pytest

from spms.errors import UserError
from spms.ui.access import Access

GOOD = """
[auth]
redirect_uri = "https://spms.example.org/oauth2callback"
cookie_secret = "0123456789abcdef0123456789abcdef"
client_id = "id"
client_secret = "secret"
server_metadata_url = "https://login.example.org/.well-known/openid-configuration"
[access]
operators = ["Operator@example.org"]
viewers = ["viewer@example.org", "Subject-7"]
"""


def read(tmp_path, text):
    (tmp_path / "auth.toml").write_text(text, encoding="utf-8")
    return Access.read(tmp_path / "auth.toml")


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        ({"sub": "1", "email": "operator@Example.org", "email_verified": True}, "operator"),
        ({"sub": "1", "email": "viewer@example.org", "email_verified": True}, "viewer"),
        ({"sub": "Subject-7"}, "viewer"),
        ({"sub": "subject-7"}, None),
        ({"sub": "1", "email": "operator@example.org"}, None),
        ({"sub": "1", "email": "operator@example.org", "email_verified": "false"}, None),
        ({"sub": "1", "email": "other@example.org", "email_verified": True}, None),
        ({}, None),
    ],
)
def test_a_role_needs_a_listed_subject_or_a_verified_address(tmp_path, claims, role):
    assert read(tmp_path, GOOD).role(claims) == role


@pytest.mark.parametrize("unseen", ["\u2060", "\u200b", "\ufeff"])
def test_a_name_that_was_pasted_with_an_invisible_character_counts(tmp_path, unseen):
    access = read(tmp_path, GOOD.replace("viewer@", f"viewer@{unseen}").replace("Subject-7", f" {unseen}Subject-7"))
    assert access.role({"sub": "1", "email": "viewer@example.org", "email_verified": True}) == "viewer"
    assert access.role({"sub": "Subject-7"}) == "viewer"
    assert access.role({"sub": f"{unseen}Subject-7"}) is None  # somebody else, whose name only looks the same


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("https://spms", "http://spms", "redirect_uri must be an https"),
        ("https://login", "http://login", "server_metadata_url must be an https"),
        ("/oauth2callback", "/", "must end in /oauth2callback"),
        ("0123456789abcdef0123456789abcdef", "change me", "at least 32"),
        ('client_id = "id"', "", "needs client_id"),
        ('["Operator@example.org"]', '"Operator@example.org"', "must be a list"),
        ("viewers", "viewer", "not 'viewer'"),
        ("[access]", "[other]", "lists no viewers"),
        ("[access]", "[access", "cannot be read"),
    ],
)
def test_an_unsafe_or_broken_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, GOOD.replace(old, new))
