"""Mean Teacher as a scikit-learn classifier, over the training function that the audit uses."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from spms.estimator_inputs import RandomState, intensity_scale, numbered, seeds
from spms.methods.mean_teacher import MeanTeacher
from spms.models.base import POOL
from spms.models.networks import fitting_ramp, network_inputs, predict_members, recipe_of
from spms.neural.device import detect
from spms.neural.recipe import COUNT, Recipe, Run, check
from spms.neural.train import train_on_all_cores


@dataclass(eq=False, repr=False)  # scikit-learn's own comparison and printing stay
class MeanTeacherClassifier(ClassifierMixin, BaseEstimator):
    """A perceptron trained by Mean Teacher on spectra, one a row. `y == -1` marks the unlabeled rows.

    The defaults are the study's configuration. With `consistency_weight=0` it is the matched control: the
    same start, batches, noise and moving average, and no influence of the unlabeled rows.

    Parameters
    ----------
    hidden, dropout : widths of the hidden layers, and the dropout rate after each.
    epochs, min_steps : passes over the labeled rows, and a floor on the steps of one pass.
    batch_size, unlabeled_fraction : rows of both kinds in a batch, and the share that is unlabeled.
    learning_rate, weight_decay : AdamW's.
    balanced : weight the cross-entropy so that every class counts the same.
    peak_transform : "raw", "relative", "sqrt", "cbrt" or "log". Negative values keep their sign.
    noise, noise_kind : level and kind ("additive", "multiplicative" or "dropout") of the input noise.
    ema_decay : the share of the teacher's weights that survives a step.
    consistency_weight, ramp_epochs : the final weight, and the epochs that it takes to get there.
        None is the study's 35, shortened in proportion where `epochs` is under 75.
    consistency_loss, confidence_threshold : "kl" or "mse", on rows where the teacher is this confident.
    n_members : networks that train side by side, each from its own seed; their probabilities are averaged.
    device, precision : "auto", or a torch device and "bfloat16" or "float32".
    random_state : an integer makes the fit repeat exactly.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_ : as usual in scikit-learn.
    members_ : each member's kept teacher, as named arrays.
    history_, best_epochs_ : each member's per-epoch curves, and the epoch of its kept teacher.
    scale_ : the labeled rows' median base peak, which takes the unit out of the intensities.
    """

    hidden: tuple[int, ...] = (256, 128)
    _: KW_ONLY
    dropout: float = 0.1
    epochs: int = 75
    min_steps: int = 20
    batch_size: int = 256
    unlabeled_fraction: float = 0.5
    learning_rate: float = 0.0022
    weight_decay: float = 0.01
    balanced: bool = False
    peak_transform: str = "sqrt"
    noise: float = 0.2
    noise_kind: str = "dropout"
    ema_decay: float = 0.974
    consistency_weight: float = 1.37
    ramp_epochs: float | None = None
    consistency_loss: str = "kl"
    confidence_threshold: float = 0.5
    n_members: int = 1
    device: str = "auto"
    precision: str = "auto"
    random_state: RandomState = None

    def fit(self, X: ArrayLike, y: ArrayLike, X_val: ArrayLike | None = None, y_val: ArrayLike | None = None) -> Self:
        """Keep each member's final teacher or, given validation data, the one with the best macro-F1."""
        recipe = self._recipe()
        x, labels = self._validated(X, y=y)
        classes, targets = numbered(labels)
        labeled = targets != POOL
        scale = intensity_scale(x[labeled])

        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        if X_val is not None:
            x_val, labels_val = self._validated(X_val, y=y_val, reset=False)
            x, targets = np.vstack([x, x_val]), np.concatenate([targets, _numbers(labels_val, classes)])
        rows = np.flatnonzero(labeled), np.arange(len(labeled), len(x)), np.flatnonzero(~labeled)
        runs = [Run(seed, *rows) for seed in seeds(self.random_state, self.n_members)]

        inputs = network_inputs((x / scale).astype(np.float32), self.peak_transform)
        hardware = detect(self.device, self.precision)
        records = train_on_all_cores(inputs, targets, len(classes), runs, recipe, hardware)
        if any(record.diverged for record in records):
            raise FloatingPointError(f"training diverged; lower learning_rate, now {self.learning_rate}")
        self.classes_, self.scale_ = classes, scale
        self.members_ = [record.weights for record in records]
        self.history_ = [record.history for record in records]
        self.best_epochs_ = [record.best_epoch for record in records]
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self, "members_")
        x = (self._validated(X, reset=False) / self.scale_).astype(np.float32)
        return predict_members(self.members_, x, self.peak_transform, detect(self.device).device)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        numbers = self.predict_proba(X).argmax(axis=1)
        return self.classes_[numbers]

    def _recipe(self) -> Recipe:
        check(self, n_members=COUNT)
        parameters = self.get_params() | {"hidden": tuple(np.atleast_1d(self.hidden).tolist())}
        if self.ramp_epochs is None:
            parameters["ramp_epochs"] = fitting_ramp(self.epochs)
        return recipe_of(parameters, MeanTeacher() if self.consistency_loss or self.consistency_weight else None)

    def _validated(self, X: ArrayLike, **arguments: Any) -> Any:
        return validate_data(self, X, dtype=[np.float64, np.float32], **arguments)


def _numbers(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.int64]:
    number = {label: index for index, label in enumerate(classes.tolist())}
    if unknown := set(labels.tolist()) - set(number):
        raise ValueError(f"y_val must hold only classes that y has, got {sorted(map(str, unknown))}")
    return np.array([number[label] for label in labels.tolist()])
