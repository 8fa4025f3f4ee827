"""The tables are private to spms.workspace. Everything else reads the public views, or calls its functions."""

import re

from spms.paths import ROOT

PRIVATE = re.compile(r"\bstore\.[a-z_{\"]|\.(transaction|execute|try_to_insert)\(|\.locked\(.*\) as ")


def test_no_module_outside_the_workspace_names_a_table_or_writes():
    files = [*ROOT.glob("spms/**/*.py"), *ROOT.glob("pages/*.py"), ROOT / "app.py"]
    folders = {path.parent: path.name for path in files if PRIVATE.search(path.read_text(encoding="utf-8"))}
    assert list(folders) == [ROOT / "spms" / "workspace"], folders
