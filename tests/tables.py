"""Small tables of spectra for tests."""

import numpy as np
import pandas as pd

from spms.data.dataset import build
from spms.data.filter import Filter
from spms.readers import ReadOptions, read_spectra
from spms.workspace.datasets import save_dataset

PEAKS = [f"-{mz}" for mz in (16, 17, 26, 42, 46, 62, 80, 97)]


def particles(n=280, *, pool=60, seed=0):
    """Three classes that each raise one peak, then `pool` rows with no label."""
    rng = np.random.default_rng(seed)
    y = np.arange(n + pool) % 3
    x = rng.lognormal(3, 0.7, (n + pool, len(PEAKS))) * (1 + 4 * (y[:, None] == np.arange(len(PEAKS))))
    table = pd.DataFrame(x.round() + 1, columns=PEAKS)
    table.insert(0, "label", np.where(np.arange(n + pool) < n, np.array(["dust", "salt", "soot"])[y], ""))
    table.insert(0, "id", [f"p{row}" for row in range(n + pool)])
    return table


def dataset_of(table, *, group="auto", **rules):
    return build(read_spectra([table], ReadOptions(keep=(group,))), Filter(**rules), group)


def add(workspace, name, table, **options):
    save_dataset(workspace, name, dataset_of(table, **options))


def few_peaks(n, seed=0):
    """Particles of pure titanium, and mineral ones with iron and some aluminium or magnesium."""
    rng = np.random.default_rng(seed)
    mineral = np.arange(n) % 2 == 1
    present = np.c_[mineral[:, None] & (rng.random((n, 2)) < 0.5), np.ones(n), mineral]
    x = rng.lognormal(7, 0.7, (n, 4)).round(3) * present
    return pd.DataFrame(x, columns=["Mg", "Al", "Ti", "Fe"]).assign(label=np.where(mineral, "mineral", "ENP"))
