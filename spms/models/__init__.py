"""The registry of models. A family's module, and with it torch or XGBoost, loads on first use."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name

from spms.methods import DEFAULT_METHOD, METHODS
from spms.models.base import Family


@dataclass(frozen=True)
class Model:
    title: str
    color: str  # from the Okabe-Ito and Tol palettes, which color-blind readers can tell apart
    family: str = ""  # module:class under spms.models
    network: bool = False
    of_method: bool = False  # its family is made with the round's method


ENSEMBLE, CONTROL, TWIN, NO_POOL = "ensemble", "control", "twin", "no_pool"

_WITH_TERM, _WITHOUT_TERM = "networks:SemiSupervised", "networks:Control"
_OTHER_COLORS = (("#44AA99", "#CC6677"), ("#6699CC", "#BB8844"))  # for a name that is not here, and its baseline

MODELS = {
    **{name: Model(each.title, each.color, _WITH_TERM, network=True, of_method=True) for name, each in METHODS.items()},
    CONTROL: Model("Control", "#E69F00", _WITHOUT_TERM, network=True, of_method=True),
    TWIN: Model("Twin", "#D55E00", _WITHOUT_TERM, network=True, of_method=True),
    NO_POOL: Model("No-pool method", "#EE6677", _WITH_TERM, network=True, of_method=True),
    "plain": Model("Plain network", "#56B4E9", "networks:Plain", network=True),
    "autoencoder": Model("Autoencoder", "#CC79A7", "autoencoder:Autoencoder", network=True),
    "xgboost": Model("XGBoost", "#0072B2", "boosting:Boosting"),
    "forest": Model("Random forest", "#999933", "forest:Forest"),
    "svm": Model("SVM", "#AA4499", "svm:Svm"),
    "self_training_svm": Model("Self-training SVM", "#8877DD", "self_training:SelfTrainingSvm"),
    "logistic": Model("Logistic regression", "#888888", "logistic:Logistic"),
    ENSEMBLE: Model("Ensemble", "#AA3344", "ensemble:Ensemble"),
}


def without_pool(estimator: str) -> str:
    """The name of the baseline of a user's estimator."""
    return f"{estimator}_{NO_POOL}"


def describe(name: str, method: str = DEFAULT_METHOD) -> Model:
    """Of any name that a round of this method may hold: also a user's estimator, or a model that was renamed since."""
    if name == NO_POOL:
        return replace(MODELS[name], title=f"No-pool {describe(method).title}")
    if name in MODELS:
        return MODELS[name]
    own = name.removesuffix(without_pool(""))
    color, baseline_color = _OTHER_COLORS[zlib.crc32(own.encode()) % len(_OTHER_COLORS)]
    return Model(name, color) if own == name else Model(f"No-pool {own}", baseline_color)


def family(model: str, method: str = DEFAULT_METHOD) -> Family:
    """`method` is that of the round, which the control, the twin and the model without the pool share."""
    make = resolve_name(f"spms.models.{MODELS[model].family}")
    found: Family = make(model if model in METHODS else method) if MODELS[model].of_method else make()
    return found


@dataclass(frozen=True)
class Lineup:
    """What the names of models stand for in one job. The estimators come from its caller, never from a workspace."""

    method: str = DEFAULT_METHOD
    estimators: Mapping[str, Family] = field(default_factory=dict)  # a user's, with and without the pool

    def is_users(self, model: str) -> bool:
        return model in self.estimators

    def family(self, model: str) -> Family:
        return self.estimators.get(model) or family(model, self.method)

    def trained_as(self, model: str) -> str:
        """Two models for which this is the same have the same fits, given one configuration."""
        found = describe(model)
        if found.of_method:
            return f"{found.family}({model if model in METHODS else self.method})"
        return found.family or model
