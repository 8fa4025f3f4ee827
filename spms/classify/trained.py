"""A trained model with all that it needs to classify: its weights, safeguards, peaks, classes, unit and filter."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from spms.data.filter import Filter
from spms.data.peaks import PeakAxis
from spms.methods.space import Config
from spms.models import family
from spms.models.base import State
from spms.models.safeguards import Reference, Safeguards, sharpened
from spms.protocol.development import in_unit
from spms.stats.conformal import candidates

_PIECE = 12_000  # rows at most that a thread takes at once
_MAX_THREADS = 8


@dataclass(frozen=True, eq=False)
class Judgement:
    proba: NDArray[np.float32]  # (n_rows, n_classes), calibrated
    candidates: NDArray[np.bool_]  # (n_rows, n_classes); always holds the likeliest class
    unknown: NDArray[np.bool_]  # by low similarity, or by further clues
    similarity: NDArray[np.float32]  # cosine of cube roots with the nearest part of the training set


@dataclass(frozen=True, eq=False)
class TrainedModel:
    name: str
    round: int
    config: Config
    state: State  # the first reporting seed: a fit that was scored, and that out-of-fold fits stand in for
    safeguards: Safeguards
    peaks: PeakAxis
    classes: tuple[str, ...]
    intensity_unit: float
    filter: Filter
    simulated: bool
    smoke: bool = False  # trained at the smoke preset, which only shows that everything runs

    @property
    def reference(self) -> Reference:
        return self.safeguards.reference

    @property
    def uses_absolute_intensity(self) -> bool:
        return bool(self.config["transform"] == "raw")

    def proba(self, x: NDArray[np.float64]) -> NDArray[np.float32]:
        """Calibrated class probabilities of spectra in the file's unit."""
        return np.concatenate(self._in_pieces(self._proba, x))

    def judge(self, x: NDArray[np.float64]) -> Judgement:
        """`x` is (n_rows, n_peaks), in the file's unit."""
        pieces = self._in_pieces(lambda piece: (self._proba(piece), *self.safeguards.novelty.judge(piece)), x)
        proba, unknown, similarity = map(np.concatenate, zip(*pieces, strict=True))
        return Judgement(proba, candidates(proba, self.safeguards.least_proba), unknown, similarity)

    def _proba(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        return sharpened(family(self.name).predict(self.state, self.config, x), self.safeguards.sharpness)

    def _in_pieces[Result](self, work: Callable[[NDArray[np.float32]], Result], x: NDArray[np.float64]) -> list[Result]:
        """Each thread takes whole rows: most steps are too small for a library to share out among cores."""
        family(self.name)  # loads its libraries, so that they are limited too
        pieces = np.array_split(x, 2 * (len(x) // (2 * _PIECE) + 1) if len(x) > 1000 else 1)
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1, "blas"))
            if torch := sys.modules.get("torch"):
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)  # which is also the default for new threads
            threads = stack.enter_context(ThreadPoolExecutor(min(cpu_count(), _MAX_THREADS)))
            return list(threads.map(lambda piece: work(in_unit(piece, self.intensity_unit)), pieces))
