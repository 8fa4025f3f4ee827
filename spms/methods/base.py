"""What a method states beside its objective: how it is tuned, what switches it off, and its words."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from spms.methods.space import Config, Space
from spms.neural.recipe import Objective


class Curve(NamedTuple):
    title: str
    help: str


@dataclass(frozen=True)
class Method(Objective):
    """A subclass's fields are its own settings, at their defaults. Those of `Recipe` are common to all methods."""

    title: ClassVar[str]
    color: ClassVar[str] = "#009E73"  # a round has one method, so all can wear the same green
    help: ClassVar[str]  # one sentence for a chemist
    term: ClassVar[str]  # the name of its loss within a sentence
    idea: ClassVar[str]  # what it adds, as in "<idea> on the labeled spectra did the work"
    idle: ClassVar[str]  # the settings that have no effect once it is switched off
    average: ClassVar[str] = "moving average"  # what it calls the moving average of the weights
    settings: ClassVar[dict[str, str]]  # titles by key, for its own settings and those in `off`
    values: ClassVar[dict[str, str]] = {}  # words for the options of its settings
    curves: ClassVar[dict[str, Curve]]  # "consistency" is its unweighted term; "gate_fraction" the rows that count

    recipe: ClassVar[Config] = {}  # where its defaults for settings of `Recipe` differ from the shared ones
    space: ClassVar[Space]  # what tuning searches for it and not for its control, beside the ramp
    scarce: ClassVar[Config] = {}  # changes to the defaults for a few labels a class
    off: ClassVar[Config] = {"consistency_weight": 0.0}

    @abstractmethod
    def describe(self, config: Config) -> str:
        """What follows "<title> used " in a paper."""

    def resolve(self, config: Config) -> Config:
        """Turn a point drawn from the space into the configuration to train, where values depend on others."""
        return config


def weighted(config: Config) -> str:
    """The weight and its ramp, for `describe`."""
    epochs = config["ramp_epochs"]
    return f"of weight {config['consistency_weight']:.3g}, ramped up over {epochs:,} epoch{'s' * (epochs != 1)}"
