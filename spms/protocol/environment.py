"""What must be the same for a fit to repeat exactly."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from spms import __version__
from spms.data.fingerprint import digest
from spms.errors import UserError

LIBRARIES = ("numpy", "scipy", "torch", "scikit-learn", "xgboost", "optuna")
_PACKAGE = Path(__file__).parents[1]
_TRAINING = ("*.py", "protocol/__init__.py", "protocol/tasks.py", "protocol/environment.py", "protocol/development.py")
_TRAINING_LAYERS = ("models", "methods", "neural", "data", "stats")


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
    """A task and the layers beneath it, which the import check keeps from reaching any higher."""
    patterns = (*_TRAINING, *(f"{layer}/**/*.py" for layer in _TRAINING_LAYERS))
    return sorted((path for pattern in patterns for path in _PACKAGE.glob(pattern)), key=Path.as_posix)


@cache
def software() -> dict[str, str]:
    return {"spms": __version__, "training code": training_code()} | {name: version(name) for name in LIBRARIES}


def _release(found: str) -> str:
    return found.partition("+")[0]  # "+cpu" and "+cu130" are builds of one version
