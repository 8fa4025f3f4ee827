"""A stacked denoising autoencoder, pretrained on labeled and unlabeled spectra and then fine-tuned."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from spms.methods.space import Config, Range, Space
from spms.models.base import Budget
from spms.models.networks import Plain
from spms.neural.device import detect
from spms.neural.pretrain import pretrain
from spms.neural.recipe import FRACTION, POSITIVE, Run, check

_PRETRAIN_BATCH = 256


class Autoencoder(Plain):
    """Trials and checkpoints are chosen by the classifier's validation macro-F1, never by reconstruction."""

    other_settings = ("transform", "corruption", "pretrain_learning_rate", "pretrain_share")

    def space(self, budget: Budget) -> Space:
        return super().space(budget) | {
            "corruption": Range(0.0, 0.5),  # share of a layer's inputs hidden from it in pretraining
            "pretrain_learning_rate": Range(3e-4, 1e-2, log=True),
            "pretrain_share": Range(0.03, 0.3, log=True),  # epochs for each layer, as a share of the budget's
        }

    def default(self, budget: Budget) -> Config:
        return super().default(budget) | {
            "corruption": 0.2,
            "pretrain_learning_rate": 0.002,
            "pretrain_share": 0.1,
        }

    def _prepare(self, run: Run, x: NDArray[np.float32], config: Config, budget: Budget) -> Run:
        config = self.default(budget) | config
        check(SimpleNamespace(**config), corruption=FRACTION, pretrain_learning_rate=POSITIVE, pretrain_share=POSITIVE)
        pretraining = replace(
            self.recipe(config, budget),
            epochs=max(1, round(config["pretrain_share"] * budget.epochs)),
            batch_size=_PRETRAIN_BATCH,
            learning_rate=config["pretrain_learning_rate"],
            dropout=0.0,
            noise=config["corruption"],
            noise_kind="dropout",
        )
        return replace(run, initial=pretrain(x, run, pretraining, detect()))
