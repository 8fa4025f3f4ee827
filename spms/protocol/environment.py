"""What must be the same for a fit to repeat exactly."""

import ast
import platform
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path

from spms import __version__
from spms.data.fingerprint import digest
from spms.errors import UserError
from spms.models import MODELS

LIBRARIES = ("numpy", "scipy", "torch", "scikit-learn", "xgboost", "optuna")
_PACKAGE = Path(__file__).parents[1]
_OURS = re.compile(r"spms(\.|$)")


def environment() -> dict[str, str]:
    """Of this process. A fit's record adds its family's `hardware`."""
    return {"spms": __version__, "python": platform.python_version(), "system": platform.system()} | software()


def check_software(job: dict[str, str]) -> None:
    """A worker refuses a job with other software, under whose name its fits would be stored and reused."""
    for name, ours in software().items():
        if _release(job[name]) != _release(ours):
            raise UserError(
                f"A worker's {name} is {ours}, and this job's is {job[name]}. Install the same versions on every "
                "node, and restart the workers. Finished fits are kept."
            )


def changes(before: dict[str, str], after: dict[str, str]) -> str:
    """What was not recorded is not known to have changed."""
    differing = [name for name in before if before[name] != after.get(name)]
    return "; ".join(f"{name} was {before[name]} and is {after.get(name)}" for name in differing)


def releases() -> dict[str, str]:
    """The software that a stored fit is reused under."""
    return {name: _release(found) for name, found in software().items()}


@cache
def training_code() -> str:
    """A digest of the source that fits run, which can change while the version does not."""
    return digest(*(path.read_text(encoding="utf-8") for path in training_files()))[:12]


def training_files() -> list[Path]:
    """The modules of `run_task` and the families, and all of spms that they import, at any depth and in any place."""
    waiting = ["spms.protocol.tasks", *(f"spms.models.{model.family.partition(':')[0]}" for model in MODELS.values())]
    files: set[Path] = set()
    while waiting:
        name = waiting.pop()
        stem = _PACKAGE.joinpath(*name.split(".")[1:])
        for path in {stem / "__init__.py", stem.with_name(f"{stem.name}.py")} - files:
            if path.is_file():
                files.add(path)
                waiting += [found for found in (name.rpartition(".")[0], *_imports(path)) if _OURS.match(found)]
    return sorted(files, key=Path.as_posix)


@cache
def software() -> dict[str, str]:
    return {"spms": __version__, "training code": training_code()} | {name: version(name) for name in LIBRARIES}


def _release(found: str) -> str:
    return found.partition("+")[0]  # "+cpu" and "+cu130" are builds of one version


def _imports(path: Path) -> Iterator[str]:
    """Every name that might be a module: in `from a import b`, both a and a.b."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(path.relative_to(_PACKAGE.parent).parent.parts)
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
