"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil

import pytest
from streamlit.testing.v1 import AppTest

from spms.cli import main
from spms.errors import UserError
from spms.paths import ROOT
from spms.protocol.plan import PRESETS
from spms.readers import Upload, read_spectra
from spms.ui.access import Access

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    """In the order of the manual, the README first."""
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in MANUAL for block in pattern.findall(page.read_text(encoding="utf-8"))]


@pytest.mark.usefixtures("trained")
def test_the_commands_and_the_python_examples_run(tmp_path, monkeypatch):
    """On few simulated spectra, and with every preset as small as smoke."""
    monkeypatch.chdir(tmp_path)
    for preset in PRESETS:
        monkeypatch.setitem(PRESETS, preset, PRESETS["smoke"])
    assert main(["simulate", ".", "--labeled", "600", "--unlabeled", "300"]) == 0
    commands = [shlex.split(line, comments=True) for block in examples("sh") for line in block.splitlines()]
    assert len(commands) > 10
    for program, *arguments in commands:
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
        else:
            assert (program, main(arguments)) == ("spms", 0), arguments
    for block in examples("python"):
        if "spms.ui" not in block:
            (script := tmp_path / "example.py").write_text(block, encoding="utf-8")
            runpy.run_path(str(script), run_name="__main__")


def test_the_example_page_draws(audited, tmp_path, monkeypatch):
    monkeypatch.setenv("SPMS_WORKSPACE", str(shutil.copytree(audited.root, tmp_path / "copy")))
    (script,) = (block for block in examples("python") if "spms.ui" in block)
    app = AppTest.from_string(script, default_timeout=120)
    app.session_state["navigation"] = True
    assert not app.run().exception and len(app.dataframe[0].value) > 0


def test_the_example_files_are_read(tmp_path):
    for block in examples("csv"):
        assert read_spectra([Upload("example.csv", block.encode())]).x.any()
    (settings,) = examples("toml")
    (path := tmp_path / "auth.toml").write_text(settings, encoding="utf-8")
    with pytest.raises(UserError, match="cookie_secret"):  # so that nobody serves with the manual's
        Access.read(path)
    path.write_text(settings.replace('cookie_secret = "', f'cookie_secret = "{"x" * 32}'), encoding="utf-8")
    assert Access.read(path).operators


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_to_files_and_the_readme_lists_every_page(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"(docs/{page.name})" in MANUAL[0].read_text(encoding="utf-8")
