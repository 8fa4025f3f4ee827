"""How often the design "all" is right, with real learners on the simulator: python -m benchmarks.outer_folds [TRIALS]

A trial draws labeled spectra, deals them to outer folds as a round does, and tunes and trains two learners on each
fold's rest. The truth is what those same fitted models score on 100,000 fresh spectra. The learners are ridge
classifiers, quick enough for hundreds of trials; the tuned ones have the luck of a search and of seeds, as networks do.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from threadpoolctl import threadpool_limits

from spms.data.simulate import CLASSES, draw
from spms.data.split import MIN_BUNDLES, TEST_SHARE, draw_fold, draw_outer
from spms.models.transforms import transform
from spms.stats.forecast import SEED_COUNTS, needs
from spms.stats.intervals import Resampled, bootstrap, paired_interval, verdict
from spms.stats.metrics import confusion, macro_f1

type Floats = NDArray[np.floating]
type Ints = NDArray[np.int64]
type Learner = Callable[[Floats, Floats, np.random.Generator], Floats]  # to weights, (n_seeds, n_peaks, n_classes)

MARGIN, GROUP_SIZE = 0.01, 50


def ridge(penalty: float) -> Learner:
    return lambda x, targets, _: _weights(x.T @ x, x.T @ targets, penalty)[None]


def tuned(x: Floats, targets: Floats, rng: np.random.Generator) -> Floats:
    """The better of two random penalties on a held-out fifth. Each seed then drops a tenth of the peaks."""
    held = rng.random(len(x)) < 0.2
    gram, moments = x[~held].T @ x[~held], x[~held].T @ targets[~held]
    penalty = max(
        10 ** rng.uniform(-2, 1.5, 2),
        key=lambda each: np.mean((x[held] @ _weights(gram, moments, each)).argmax(1) == targets[held].argmax(1)),
    )
    gram, moments = x.T @ x, x.T @ targets
    kept = rng.random((SEED_COUNTS[0], x.shape[1], 1)) > 0.1
    return np.stack([_weights(gram * mask * mask.T, moments * mask, penalty) for mask in kept])


def _weights(gram: Floats, moments: Floats, penalty: float) -> Floats:
    return solve(gram + penalty * np.eye(len(gram)), moments, assume_a="pos", check_finite=False).astype(np.float32)


PAIRS = {
    "different": (ridge(0.1), ridge(10)),
    "nearly alike": (ridge(0.3), ridge(1)),
    "tuned against fixed": (tuned, ridge(1)),
    "equal, both tuned": (tuned, tuned),
}


@dataclass(frozen=True)
class World:
    """Simulated spectra of some classes. With groups, a trial's labels come in batches, each from one random day."""

    classes: tuple[str, ...]
    grouped: bool
    n_fresh: int = 100_000

    def _spectra(self, stream: int) -> tuple[Floats, Ints, Ints]:
        shares = None if self.classes == CLASSES else dict.fromkeys(self.classes, 1.0)
        found = draw(self.n_fresh, stream=stream, shares=shares, duplicates=0)
        rows = np.random.default_rng(stream).permutation(self.n_fresh)  # they come in order of time
        x = transform(found.counts[rows].astype(np.float32), "sqrt")
        return x, np.unique(found.y[rows], return_inverse=True)[1], found.day[rows]

    @cached_property
    def source(self) -> tuple[Floats, Ints, Ints]:
        return self._spectra(0)

    @cached_property
    def fresh(self) -> tuple[Floats, Ints, Ints]:
        return self._spectra(1)

    def labels(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints, Ints]:
        x, y, day = self.source
        order = rng.permutation(len(y))
        if not self.grouped:
            return x[order[:n]], y[order[:n]], np.arange(n)
        days, counts = np.unique(rng.choice(np.unique(day), round(n / GROUP_SIZE)), return_counts=True)
        rows = np.concatenate([order[day[order] == d][: k * GROUP_SIZE] for d, k in zip(days, counts, strict=True)])
        return x[rows], y[rows], np.arange(len(rows)) // GROUP_SIZE

    def cross_validated(
        self, pair: str, n: int, rng: np.random.Generator
    ) -> tuple[list[Resampled], list[Floats], list[int]]:
        """Both learners' scores; their weights, (n_folds, n_seeds, n_peaks, n_classes); and the folds' sizes."""
        x, y, group = self.labels(n, rng)
        while np.bincount(y, minlength=len(self.classes)).min() < MIN_BUNDLES:  # a round would be refused
            x, y, group = self.labels(n, rng)
        everything, targets = np.ones(len(y), bool), np.eye(len(self.classes), dtype=np.float32)[y]
        first = draw_fold(y, group, everything, TEST_SHARE, seed=1)
        tests = draw_outer(y, group, everything, first, self.classes, 1)
        weights = [np.stack([learn(x[~test], targets[~test], rng) for test in tests]) for learn in PAIRS[pair]]
        rows, sizes = np.concatenate([np.flatnonzero(test) for test in tests]), [int(test.sum()) for test in tests]
        predicted = [
            np.hstack([(x[test] @ fold).argmax(2) for test, fold in zip(tests, each, strict=True)]) for each in weights
        ]
        outer_fold = np.repeat(np.arange(len(tests)), sizes)
        return bootstrap(y[rows], predicted, group[rows], n_resamples=500, outer_fold=outer_fold), weights, sizes

    def truth(self, weights: Floats, sizes: list[int]) -> float:
        """The fresh spectra are dealt to the folds' models in the shares of the folds."""
        x, y, _ = self.fresh
        ends, n_classes = np.cumsum(sizes[:-1]) * len(y) // sum(sizes), len(self.classes)
        counts = np.zeros((weights.shape[1], n_classes, n_classes), np.int64)
        for own, spectra, classes in zip(weights, np.split(x, ends), np.split(y, ends), strict=True):
            scores = (spectra @ np.hstack(list(own))).reshape(len(spectra), len(own), n_classes)
            counts += [confusion(classes, run, n_classes) for run in scores.argmax(2).T]
        return float(macro_f1(counts).mean())

    def trials(self, pair: str, n_trials: int, n: int = 1400) -> dict[str, float]:
        """`procedure` is how often the interval holds the mean truth of all trials, whatever labels were drawn."""
        rng, found = np.random.default_rng(0), []
        for _ in range(n_trials):
            scores, weights, sizes = self.cross_validated(pair, n, rng)
            interval = paired_interval(*scores)
            truth = self.truth(weights[0], sizes) - self.truth(weights[1], sizes)
            found.append((interval.low, interval.high, truth, verdict(interval, MARGIN)[0] in ("helps", "hurts")))
        low, high, truths, called = np.array(found).T
        return {
            "difference": truths.mean(),
            "half-width": (high - low).mean() / 2,
            "covered": np.mean((low <= truths) & (truths <= high)),
            "procedure": np.mean((low <= truths.mean()) & (truths.mean() <= high)),
            "helps or hurts": called.mean(),
        }

    def promises(self, pair: str, n_trials: int, n: int = 700) -> list[float]:
        """For each inconclusive trial, the half-width on as many labels as it asked for, over the one it promised."""
        rng, ratios = np.random.default_rng(1), []
        for _ in range(n_trials):
            model, baseline = self.cross_validated(pair, n, rng)[0]
            interval = paired_interval(model, baseline)
            need = needs(model, baseline, interval, MARGIN)
            if verdict(interval, MARGIN)[0] == "inconclusive" and need.particles and need.particles < self.n_fresh / 4:
                again = paired_interval(*self.cross_validated(pair, need.particles, rng)[0])
                ratios.append((again.high - again.low) / 2 / need.half_width)
        return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int, nargs="?", default=300)
    n_trials = parser.parse_args().trials
    threadpool_limits(1)
    for world in (World(CLASSES[:6], False), World(CLASSES[:6], True), World(CLASSES, False)):
        for pair in PAIRS:
            ratios = world.promises(pair, n_trials // 10) or [np.nan]
            width = dict(zip(("width 10%", "median", "90%"), np.quantile(ratios, [0.1, 0.5, 0.9]), strict=True))
            found = ", ".join(f"{name} {value:.3f}" for name, value in (world.trials(pair, n_trials) | width).items())
            print(f"{len(world.classes)} classes{', grouped' * world.grouped}, {pair}: {found}", flush=True)


if __name__ == "__main__":
    main()
