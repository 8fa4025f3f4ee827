"""The registry of models. A family's module, and with it torch or XGBoost, loads on first use."""

from dataclasses import dataclass
from pkgutil import resolve_name

from spms.models.base import Family


@dataclass(frozen=True)
class Model:
    title: str
    color: str  # from the Okabe-Ito and Tol palettes, which color-blind readers can tell apart
    family: str  # module:class under spms.models
    network: bool = False


ENSEMBLE = "ensemble"

MODELS = {
    "mean_teacher": Model("Mean Teacher", "#009E73", "networks:SemiSupervised", network=True),
    "control": Model("Control", "#E69F00", "networks:Control", network=True),
    "twin": Model("Twin", "#D55E00", "networks:Control", network=True),
    "no_pool": Model("No-pool Mean Teacher", "#EE6677", "networks:SemiSupervised", network=True),
    "plain": Model("Plain network", "#56B4E9", "networks:Plain", network=True),
    "autoencoder": Model("Autoencoder", "#CC79A7", "autoencoder:Autoencoder", network=True),
    "xgboost": Model("XGBoost", "#0072B2", "boosting:Boosting"),
    "forest": Model("Random forest", "#999933", "forest:Forest"),
    "svm": Model("SVM", "#AA4499", "svm:Svm"),
    "self_training_svm": Model("Self-training SVM", "#8877DD", "self_training:SelfTrainingSvm"),
    "logistic": Model("Logistic regression", "#888888", "logistic:Logistic"),
    ENSEMBLE: Model("Ensemble", "#AA3344", "ensemble:Ensemble"),
}


def family(model: str) -> Family:
    found: Family = resolve_name(f"spms.models.{MODELS[model].family}")()
    return found


def trained_as(model: str) -> str:
    """The first model of the same family. Given one configuration, the two have the same fits."""
    return next(name for name, other in MODELS.items() if other.family == MODELS[model].family)
