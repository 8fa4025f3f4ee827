"""Training speed and macro-F1 against the textbook PyTorch loop, on equal work.

    python benchmarks/training.py [--epochs N] [--turns N] [--no-sklearn]

Both sides get the same inputs, network, batches per epoch, noise, losses and seeds, and keep the final
teacher. Times include set-up. The sides take turns, so that a drift in the machine's speed falls on both.
It needs only torch and numpy; the real spectra, read from SPMS_TEST_DATA, need pandas too.
"""

import argparse
import copy
import math
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # runs from a checkout, with nothing installed

from spms.data.simulate import draw
from spms.methods.mean_teacher import MeanTeacher
from spms.models.base import POOL
from spms.models.networks import network_inputs
from spms.neural.device import detect, environment
from spms.neural.network import probabilities
from spms.neural.recipe import Recipe, Run, Weights
from spms.neural.train import train_on_all_cores
from spms.stats.metrics import confusion, macro_f1

N_SEEDS = 10
TRANSFORM = "sqrt"
METHOD = MeanTeacher(consistency_loss="kl", confidence_threshold=0.5)
RECIPE = Recipe(
    epochs=12,
    learning_rate=0.0022,
    unlabeled_fraction=0.5,
    noise=0.2,
    noise_kind="additive",
    ema_decay=0.974,
    objective=METHOD,
    consistency_weight=1.37,
)


@dataclass(frozen=True)
class Problem:
    name: str
    x: NDArray[np.float32]
    y: NDArray[np.int64]  # POOL for unlabeled rows
    x_test: NDArray[np.float32]
    y_test: NDArray[np.int64]

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    def score(self, predictions: list[NDArray[np.int64]]) -> NDArray[np.float64]:
        return macro_f1(np.stack([confusion(self.y_test, each, self.n_classes) for each in predictions]))


def simulated() -> Problem:
    labeled, pool, test = (draw(n, stream=stream) for stream, n in enumerate((10_000, 14_478, 10_000)))
    x = np.vstack([labeled.counts, pool.counts]).astype(np.float32)
    y = np.concatenate([labeled.y, np.full(len(pool.y), POOL)])
    return Problem("Simulated spectra", x, y, test.counts.astype(np.float32), test.y)


def massbank(folder: Path) -> Problem:
    import pandas as pd

    table = pd.read_parquet(folder / "massbank_negative" / "spectra.parquet")
    x = table[[name for name in table if name[-1].isdigit()]].to_numpy(np.float32)
    y = pd.factorize(table["label"].replace("", None))[0]
    identical = np.unique(x, axis=0, return_inverse=True)[1]
    held = np.random.default_rng(0).random(len(x))[identical] < 0.25
    test = held & (y != POOL)
    return Problem("Real spectra (MassBank, negative mode)", x[~held], y[~held], x[test], y[test])


def textbook(x: Tensor, y: Tensor, recipe: Recipe, seed: int, device: torch.device) -> nn.Module:
    """Mean Teacher as it is usually written."""
    torch.manual_seed(seed)
    layers: list[nn.Module] = []
    for d_in, d_out in pairwise((x.shape[1], *recipe.hidden)):
        layers += [nn.Linear(d_in, d_out), nn.LayerNorm(d_out), nn.ReLU(), nn.Dropout(recipe.dropout)]
    student = nn.Sequential(*layers, nn.Linear(recipe.hidden[-1], int(y.max()) + 1)).to(device)
    teacher = copy.deepcopy(student).eval().requires_grad_(False)
    optimizer = torch.optim.AdamW(student.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)
    labeled = DataLoader(TensorDataset(x[y != POOL], y[y != POOL]), recipe.n_labeled, shuffle=True)
    pool = DataLoader(TensorDataset(x[y == POOL]), recipe.batch_size - recipe.n_labeled, shuffle=True)

    def endless() -> Iterator[list[Tensor]]:
        while True:
            yield from pool

    unlabeled, step = endless(), 0
    for epoch in range(recipe.epochs):
        for spectra, labels in labeled:
            batch = torch.cat([spectra, next(unlabeled)[0]]).to(device)
            logits = student(batch + recipe.noise * torch.randn_like(batch))
            with torch.no_grad():
                target = teacher(batch + recipe.noise * torch.randn_like(batch)).softmax(1)
            gate = target.amax(1) >= METHOD.confidence_threshold
            divergence = functional.kl_div(logits.log_softmax(1), target, reduction="none").sum(1)
            loss = functional.cross_entropy(logits[: len(labels)], labels.to(device))
            loss = loss + recipe.weight_at(epoch) * (divergence * gate).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            decay = recipe.decay_at(step)
            with torch.no_grad():
                for average, current in zip(teacher.parameters(), student.parameters(), strict=True):
                    average.mul_(decay).add_(current, alpha=1 - decay)
            step += 1
    return teacher


def run_textbook(problem: Problem, recipe: Recipe, seeds: range) -> tuple[float, NDArray[np.float64]]:
    """Seconds, and each seed's macro-F1."""
    device = detect().device
    start = time.perf_counter()
    x, y = torch.from_numpy(network_inputs(problem.x, TRANSFORM)), torch.from_numpy(problem.y)
    teachers = [textbook(x, y, recipe, seed, device) for seed in seeds]
    if device.type == "cuda":
        torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    test = torch.from_numpy(network_inputs(problem.x_test, TRANSFORM)).to(device)
    return seconds, problem.score([teacher(test).argmax(1).cpu().numpy() for teacher in teachers])


def fit_members(problem: Problem, recipe: Recipe, n_members: int, precision: str, sklearn: bool) -> list[Weights]:
    if sklearn:
        from spms.estimator import MeanTeacherClassifier

        model = MeanTeacherClassifier(
            peak_transform=TRANSFORM, n_members=n_members, precision=precision, random_state=0
        )
        settings = asdict(recipe) | asdict(METHOD)
        model.set_params(**{name: value for name, value in settings.items() if name in model.get_params()})
        return model.fit(problem.x, problem.y).members_
    labeled, pool = np.flatnonzero(problem.y != POOL), np.flatnonzero(problem.y == POOL)
    runs = [Run(seed, labeled, pool=pool) for seed in range(n_members)]
    x, hardware = network_inputs(problem.x, TRANSFORM), detect(precision=precision)
    return [each.weights for each in train_on_all_cores(x, problem.y, problem.n_classes, runs, recipe, hardware)]


def run_spms(
    problem: Problem, recipe: Recipe, n_members: int, precision: str, sklearn: bool
) -> tuple[float, NDArray[np.float64]]:
    """Seconds, and each member's own macro-F1: averaging the members would flatter this side."""
    start = time.perf_counter()
    members = fit_members(problem, recipe, n_members, precision, sklearn)
    seconds = time.perf_counter() - start
    test, device = network_inputs(problem.x_test, TRANSFORM), detect().device
    return seconds, problem.score([probabilities(weights, test, device).argmax(1) for weights in members])


def compare(problem: Problem, recipe: Recipe, n_turns: int, sklearn: bool) -> None:
    contenders = [(N_SEEDS, "float32", 2.5)]
    if detect().dtype == torch.bfloat16:
        contenders = [(N_SEEDS, "bfloat16", 6.0), *contenders, (1, "bfloat16", 2.5)]
    if detect().device.type == "cuda":
        contenders = [(size, precision, 30.0 if size == N_SEEDS else target) for size, precision, target in contenders]
    warm_up = replace(recipe, epochs=1)  # imports and first calls count for neither side
    run_textbook(problem, warm_up, range(1))
    for _, precision, _ in contenders:
        run_spms(problem, warm_up, 1, precision, sklearn)

    print(f"\n{problem.name}: {(problem.y != POOL).sum():,} labeled rows, {problem.x.shape[1]} peaks")
    print(f"{'':24}{'ms/epoch/seed':>14}{'speed-up':>10}{'target':>8}{'macro-F1':>10}  difference ± its SE")
    theirs, ours = [], []
    for turn in range(n_turns):  # the textbook trains a share of its seeds in each, and spms all of its own
        theirs.append(run_textbook(problem, recipe, range(turn, N_SEEDS, n_turns)))
        ours.append([run_spms(problem, recipe, size, precision, sklearn) for size, precision, _ in contenders])
    reference = np.concatenate([scores for _, scores in theirs])
    baseline = 1000 * sum(seconds for seconds, _ in theirs) / recipe.epochs / N_SEEDS
    print(f"{'textbook, 10 seeds':24}{baseline:14.1f}{'':18}{reference.mean():10.4f}", flush=True)
    for (n_members, precision, target), *repeats in zip(contenders, *ours, strict=True):
        seconds, scores = sum(taken for taken, _ in repeats) / n_turns, repeats[0][1]
        cost = 1000 * seconds / recipe.epochs / n_members
        line = f"{f'n_members={n_members}, {precision}':24}{cost:14.1f}{baseline / cost:9.1f}x{target:7.1f}x"
        if n_members == N_SEEDS:
            error = math.sqrt((scores.var(ddof=1) + reference.var(ddof=1)) / N_SEEDS)
            line += f"{scores.mean():10.4f}  {scores.mean() - reference.mean():+.4f} ± {error:.4f}"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--epochs", type=int, default=RECIPE.epochs)
    parser.add_argument("--turns", type=int, default=5, choices=range(1, N_SEEDS + 1), metavar="N")
    parser.add_argument("--no-sklearn", action="store_true", help="time the training function, not the estimator")
    arguments = parser.parse_args()
    sklearn = not arguments.no_sklearn and find_spec("sklearn") is not None
    recipe = replace(RECIPE, epochs=arguments.epochs, ramp_epochs=arguments.epochs // 2)
    print(f"{environment()['device']}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print(f"{'MeanTeacherClassifier' if sklearn else 'The training function'}, {recipe.epochs} epochs")
    print("Target for the difference in mean macro-F1: no lower than -0.005")
    compare(simulated(), recipe, arguments.turns, sklearn)
    folder = os.environ.get("SPMS_TEST_DATA")
    if folder and find_spec("pandas") and find_spec("pyarrow"):
        compare(massbank(Path(folder)), recipe, arguments.turns, sklearn)
    else:
        print("\nReal spectra skipped: they need SPMS_TEST_DATA, pandas and pyarrow.")


if __name__ == "__main__":
    main()
