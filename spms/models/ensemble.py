"""The default classifier: two networks, and a third with an SVM and boosted trees where those are unsure.

Every part reads cube roots of unit length, so the file's intensity unit does not matter.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft

from spms.methods.space import Config
from spms.models import MODELS, family
from spms.models.base import N_FOLDS, POOL, Budget, Development, Family, Fitted, Member, Split, State
from spms.models.networks import network_inputs
from spms.models.rows import in_batches
from spms.models.transforms import transform
from spms.neural.device import detect
from spms.neural.network import probabilities
from spms.stats.blending import Blend, Opinion, cross_fitted, fit_blend, logarithm

TRANSFORM = "cbrt"
RECIPES: dict[str, Config] = {
    "dropout": {"noise_kind": "dropout", "noise": 0.2, "learning_rate": 0.004, "weight_decay": 0.15},
    "jitter": {"noise_kind": "multiplicative", "noise": 0.15, "learning_rate": 0.006, "weight_decay": 0.4},
    "spacing": {"noise_kind": "dropout", "noise": 0.35, "learning_rate": 0.003, "weight_decay": 0.05},
    "svm": {"C": 4.0, "gamma": 1.0, "balance": 1.0},
    "xgboost": {"max_depth": 4, "learning_rate": 0.35, "colsample_bytree": 0.4, "balance": 0.5},
}
PARTS = tuple(RECIPES)
FIRST = PARTS[:2]  # they answer every spectrum

_MAX_SPACING = 128  # columns
_BATCH = 256
_MAX_EPOCHS = 45
_MAX_ROUNDS = 40
_CHUNK = 8192  # rows whose network inputs are held at once
_NOTE = "A fixed recipe with no trials; its weights and calibration are fitted on out-of-fold predictions."


class Ensemble(Family):
    """Its configuration holds the blend's weights, which are fitted on the predictions of `{"part": name}`.

    Unless a configuration says `"early_stopping": False`, as that of every new plan does, a part of the labels is set
    aside to choose the checkpoint of the boosted trees.
    """

    stacked = True  # the members of a stack share their SVM, which no seed changes

    def default(self, budget: Budget) -> Config:
        equal = [Opinion((1 / len(parts),) * len(parts), 0.0) for parts in (FIRST, PARTS)]
        return config_of(Blend(equal[0], equal[1], 1.0))

    def hardware(self) -> dict[str, str]:
        return {name: value for part in PARTS for name, value in _family(part).hardware().items()}

    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        torch.set_num_threads(1)
        if "part" in config:
            yield from _train_part(config["part"], data, members, budget, early_stopping=False)
            return
        stopping = config.get("early_stopping", True)
        trained = [_train_part(name, data, members, budget, early_stopping=stopping) for name in PARTS]
        for parts in (dict(zip(PARTS, fits, strict=True)) for fits in zip(*trained, strict=True)):
            state = {f"{name}/{key}": array for name, part in parts.items() for key, array in part.state.items()}
            note = " ".join([_NOTE, *(f"{name}: {part.note}" for name, part in parts.items() if part.note)])
            yield Fitted(state | {"class_sizes": _class_sizes(data)}, note=note)

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        if "part" in config:
            return _predict_part(config["part"], state, x)
        blend, sizes, device = blend_of(config), state["class_sizes"], detect().device
        logs = np.empty((len(FIRST), len(x), len(sizes)), np.float32)
        for start in range(0, len(x), _CHUNK):
            inputs = network_inputs(x[start : start + _CHUNK], TRANSFORM)
            for index, name in enumerate(FIRST):
                logs[index, start : start + _CHUNK] = logarithm(probabilities(_part(state, name), inputs, device))
        proba, unsure = blend.first_opinion(logs, sizes)
        if unsure.any():
            others = [_predict_part(name, _part(state, name), x[unsure]) for name in PARTS[len(FIRST) :]]
            proba[unsure] = blend.second_opinion(np.concatenate([logs[:, unsure], logarithm(np.stack(others))]), sizes)
        return proba.astype(np.float32, copy=False)


def weigh(data: Development, parts: list[list[NDArray[np.float32]]]) -> tuple[Config, list[NDArray[np.float32]]]:
    """From each part's probabilities on each inner fold: the configuration, and the ensemble's probabilities.

    Those of a fold come from weights that were fitted on the other folds.
    """
    rows = np.concatenate([np.flatnonzero(data.fold == fold) for fold in range(N_FOLDS)])
    logs = logarithm(np.stack([np.concatenate(by_fold) for by_fold in parts]))
    y, fold, sizes = data.y[rows], data.fold[rows], _class_sizes(data)
    proba = cross_fitted(logs, y, fold, sizes, len(FIRST)).astype(np.float32)
    return config_of(fit_blend(logs, y, sizes, len(FIRST))), [proba[fold == k] for k in range(N_FOLDS)]


def config_of(blend: Blend) -> Config:
    config: Config = {"transform": TRANSFORM, "early_stopping": False, "sure_sharpness": blend.sure_sharpness}
    for stage, opinion in (("first", blend.first), ("second", blend.second)):
        config |= {f"{stage}_{part}": weight for part, weight in zip(PARTS, opinion.weights, strict=False)}
        config[f"{stage}_prior"] = opinion.prior
    return config


def blend_of(config: Config) -> Blend:
    first, second = (
        Opinion(tuple(config[f"{stage}_{part}"] for part in parts), config[f"{stage}_prior"])
        for stage, parts in (("first", FIRST), ("second", PARTS))
    )
    return Blend(first, second, config["sure_sharpness"])


def _train_part(
    name: str, data: Development, members: Sequence[Member], budget: Budget, *, early_stopping: bool
) -> list[Fitted]:
    kind, inputs = _family(name), replace(data.without_folds(), x=_inputs(name, data.x))
    budget = replace(budget, boosting_rounds=min(budget.boosting_rounds, _MAX_ROUNDS))
    config = kind.default(budget) | RECIPES[name] | _reading(name)
    if name not in MODELS:
        config |= _schedule(int(_class_sizes(data).sum()), budget)
    fits: dict[tuple[bytes, int], Fitted] = {}
    keys = []
    for member in members:
        # Each part draws from seeds of its own, or the networks would share their start and their batches.
        seed = 0 if kind.deterministic else 1000 * PARTS.index(name) + member.seed
        keys.append((member.split.train.tobytes(), seed))
        if keys[-1] not in fits:
            blind = replace(member, split=Split(member.split.train), seed=seed)
            own = data.stopping_early(blind) if early_stopping and name == "xgboost" else blind
            (fit,) = kind.train(inputs, config, [own], budget, ())
            fits[keys[-1]] = Fitted(fit.state, note=fit.note)
    return [fits[key] for key in keys]


def _predict_part(name: str, state: State, x: NDArray[np.float32]) -> NDArray[np.float32]:
    return _family(name).predict(state, _reading(name), _inputs(name, x))


def _family(name: str) -> Family:
    return family(name if name in MODELS else "plain")


def _reading(name: str) -> Config:
    return {"transform": "raw" if name == "spacing" else TRANSFORM}


def _inputs(name: str, x: NDArray[np.float32]) -> NDArray[np.float32]:
    if name != "spacing":
        return x
    return in_batches(with_spacings, x, x.shape[1] + min(x.shape[1], _MAX_SPACING), 1024)


def with_spacings(x: NDArray[np.float32]) -> NDArray[np.float32]:
    """Cube roots, then how strongly peaks occur 1, 2, ... columns apart.

    A neutral loss or a cluster series keeps its spacing when an unseen compound moves all of its peaks.
    """
    z, n_spacings = transform(x, TRANSFORM), min(x.shape[1], _MAX_SPACING)
    size = fft.next_fast_len(x.shape[1] + n_spacings, real=True)
    pairs = fft.irfft(np.abs(fft.rfft(z, size)) ** 2, size)[:, 1 : n_spacings + 1]
    # The floor removes the transform's rounding, which the root would magnify.
    return np.hstack([z, np.float32(0.7) * transform(np.maximum(pairs - np.float32(1e-4), 0), "sqrt")])


def _schedule(n_labeled: int, budget: Budget) -> Config:
    """No checkpoint: the kept weights are a moving average over about the last eighth of training."""
    epochs = min(math.ceil(0.8 * budget.epochs), _MAX_EPOCHS)
    steps = math.ceil(0.42 * math.sqrt(n_labeled))  # a floor, since a small set needs more passes than a large one
    decay = max(0.0, 1 - 8 / (epochs * max(steps, n_labeled / _BATCH)))
    shared = {"hidden": "256-128", "dropout": 0.1, "batch_size": _BATCH}
    return shared | {"epochs": epochs, "min_steps": steps, "ema_decay": decay}


def _class_sizes(data: Development) -> NDArray[np.int64]:
    return np.bincount(data.y[data.y != POOL], minlength=data.n_classes)


def _part(state: State, name: str) -> State:
    return {key.removeprefix(f"{name}/"): array for key, array in state.items() if key.startswith(f"{name}/")}
