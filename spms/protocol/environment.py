"""What must be the same for a fit to repeat exactly: the software, and the hardware that it trained on."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from spms import __version__
from spms.data.fingerprint import digest
from spms.errors import UserError
from spms.models import family

LIBRARIES = ("numpy", "scipy", "torch", "scikit-learn", "xgboost", "optuna")


def environment(*models: str) -> dict[str, str]:
    """Of this process, for training these models."""
    found = {"spms": __version__, "python": platform.python_version(), "system": platform.system()} | _software()
    for model in models:
        found |= family(model).hardware()
    return found


def check_software(worker: dict[str, str]) -> None:
    """Refuse a fit by other software, which would be stored and reused as this one's."""
    for name, ours in _software().items():
        if worker[name].partition("+")[0] != ours.partition("+")[0]:  # "+cpu" and "+cu130" are builds of one version
            raise UserError(
                f"A worker's {name} is {worker[name]}, and this job's is {ours}. Install the same versions on every "
                "node, and restart the workers. Finished fits are kept."
            )


def changes(before: dict[str, str], after: dict[str, str]) -> str:
    """What was not recorded is not known to have changed."""
    differing = [name for name in before if before[name] != after.get(name)]
    return "; ".join(f"{name} was {before[name]} and is {after.get(name)}" for name in differing)


@cache
def training_code() -> str:
    """A digest of the models' source, which can change while the version does not."""
    package = Path(__file__).parents[1]
    files = sorted(path for folder in ("models", "neural") for path in (package / folder).glob("*.py"))
    return digest(*(path.read_text(encoding="utf-8") for path in files))[:12]


@cache
def _software() -> dict[str, str]:
    return {"spms": __version__, "training code": training_code()} | {name: version(name) for name in LIBRARIES}
