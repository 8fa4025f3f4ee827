"""What is installed, and that the code rests on nothing that a library may change without notice."""

import ast
import re
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from spms.paths import ROOT


def requirements(lines):
    parsed = [Requirement(line) for line in lines if line and not line.startswith("#")]
    return {canonicalize_name(requirement.name): requirement for requirement in parsed}


def listed(name):
    return (ROOT / name).read_text(encoding="utf-8").splitlines()


def test_the_lock_pins_every_requirement_within_its_range():
    extras = tomllib.loads("\n".join(listed("pyproject.toml")))["project"]["optional-dependencies"]
    locked = requirements(listed("requirements.lock"))
    for lines in (listed("requirements.txt"), *extras.values()):
        for name, wanted in requirements(lines).items():
            (pin,) = locked[name].specifier
            assert pin.operator == "==" and pin.version in wanted.specifier, f"{name}: run `make lock`"


@pytest.mark.parametrize("target", ["run", "test"])
def test_make_installs_the_locked_versions(target):
    plan = subprocess.run(["make", "--dry-run", "--always-make", target], cwd=ROOT, capture_output=True, text=True)
    (install,) = (line for line in plan.stdout.splitlines() if "pip install" in line)
    assert "--constraint requirements.lock" in install


def test_a_users_own_torch_is_admitted():
    torch = requirements(listed("requirements.txt"))["torch"].specifier
    assert [version in torch for version in ("2.14.1", "2.15.0+cu130", "2.17.1")] == [False, True, True]


def test_no_private_name_is_imported_from_a_library():
    private = []
    for path in [ROOT / "app.py", *(p for top in ("spms", "pages", "benchmarks") for p in (ROOT / top).rglob("*.py"))]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in node.names]
                private += [(path.name, name) for name in names if re.search(r"\._[^_]", name)]
    assert [(file, name) for file, name in private if not name.startswith("spms.")] == []
