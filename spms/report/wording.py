"""How sentences speak of a method. A stored round may name one that the registry no longer has."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields

from spms.methods import METHODS
from spms.methods.base import Curve
from spms.methods.space import Config

_CURVES = {
    "consistency": Curve("Added loss", "The term that the method adds to the training error."),
    "gate_fraction": Curve("Confidence gate", "The share of spectra that count in the added loss."),
}


def _unknown(config: Config) -> str:
    return "an added loss that this version of spms cannot describe"


@dataclass(frozen=True)
class Wording:
    """The defaults are true of any method."""

    title: str
    help: str = "A semi-supervised method that this version of spms does not have."
    term: str = "added loss"
    idea: str = "the added loss"
    weight: str = "loss weight"
    idle: str = "the method's own settings"
    average: str = "moving average"  # what it calls the moving average of its weights
    curves: dict[str, Curve] = field(default_factory=_CURVES.copy)
    settings: dict[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    describe: Callable[[Config], str] = _unknown


def wording(method: str) -> Wording:
    if (it := METHODS.get(method)) is None:
        return Wording(method)
    same = {each.name: getattr(it, each.name) for each in fields(Wording) if each.name != "weight"}
    return Wording(weight=it.settings[next(iter(it.off))].lower(), **same)


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
