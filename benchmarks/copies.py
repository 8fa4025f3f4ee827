"""How many disguised copies are recognized, and how many other particles are taken for copies.

python -m benchmarks.copies FOLDER, where FOLDER holds the real data sets of docs/splits.md.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.data.copies import RICH, copies_of, copies_within
from spms.data.fingerprint import fingerprints
from spms.data.peaks import PeakAxis
from spms.data.sketch import Sketch, sketch
from spms.readers import read_spectra

Floats = NDArray[np.float64]

SETS = {
    "ATOFMS": "atofms_milwaukee/ambient.csv",
    "MassBank": "massbank_negative/spectra.parquet",
    "titanium": "icp_titanium/*.csv",
    "digits": "digits/digits.csv",
}


def shares(x: Floats) -> Floats:
    return x / np.maximum(x.sum(axis=1, keepdims=True), 1e-300)


def without_columns(x: Floats) -> Floats:
    """The column with the most signal is lost and, among over 14, the fourth and the seventh."""
    lost = np.argsort(-shares(x).sum(axis=0))[[0, 3, 6] if x.shape[1] > 14 else [0]]
    return np.where(np.isin(np.arange(x.shape[1]), lost), 0, x)


DISGUISES: dict[str, Callable[[Floats], Floats]] = {
    "four decimals": lambda x: x.round(4),
    "shares, four decimals": lambda x: shares(x).round(4),
    "shares, three decimals": lambda x: shares(x).round(3),
    "square roots": np.sqrt,
    "log(1 + x)": np.log1p,
    "lost columns": without_columns,
    "lost columns, square roots, four decimals": lambda x: np.sqrt(without_columns(x)).round(4),
    "lost columns, shares, three decimals": lambda x: shares(without_columns(x)).round(3),
    "log(1 + x), shares, four decimals": lambda x: shares(np.log1p(x)).round(4),
    "shares, two decimals": lambda x: shares(x).round(2),
}


def different_particles(folder: Path, name: str) -> tuple[Floats, PeakAxis]:
    """Shuffled. MassBank holds some spectra twice, which count once."""
    spectra = read_spectra(sorted(folder.glob(SETS[name])))
    x = spectra.x[spectra.x.any(axis=1)]
    rows = np.unique(x.round(7), axis=0, return_index=True)[1] if name == "MassBank" else np.arange(len(x))
    return x[np.random.default_rng(0).permutation(rows)], spectra.peaks


def false_matches(x: Floats, peaks: PeakAxis) -> tuple[float, float]:
    """The share of particles joined to another within the set, and taken for one of a seventh that was read."""
    n_read = len(x) // 7
    within = 1 - len(np.unique(_within([x], peaks))) / len(x)
    return within, len(_in_ledger(x[:n_read], x[n_read:], peaks)) / (len(x) - n_read)


def found_within(x: Floats, copy: Floats, peaks: PeakAxis) -> float:
    """Of the copies with eight peaks, in a second file of another order, the share joined to their originals."""
    order = np.random.default_rng(1).permutation(len(copy))
    numbers = _within([x, copy[order]], peaks)
    return _of_rich(numbers[order] == numbers[len(x) :], copy[order])


def found_in_ledger(x: Floats, copy: Floats, peaks: PeakAxis) -> float:
    """The same for the copies of a seventh that was read."""
    n_read, order = len(x) // 7, np.random.default_rng(1).permutation(len(copy))
    return _of_rich(np.isin(np.arange(n_read), order[_in_ledger(x[:n_read], copy[order], peaks)]), copy[:n_read])


def _of_rich(found: NDArray[np.bool_], copy: Floats) -> float:
    return float(pd.Series(found[np.count_nonzero(copy, axis=1) >= RICH]).mean())


def _within(files: list[Floats], peaks: PeakAxis) -> NDArray[np.int64]:
    return copies_within(_sketch(files, peaks), fingerprints(csr_array(np.vstack(files)), peaks)).likely


def _in_ledger(read: Floats, new: Floats, peaks: PeakAxis) -> NDArray[np.int64]:
    both = fingerprints(csr_array(np.vstack([new, read])), peaks, anonymous=True)
    return copies_of(_sketch([read], peaks), _sketch([new], peaks), both).likely


def _sketch(files: list[Floats], peaks: PeakAxis) -> Sketch:
    """With no ids and no times."""
    x, file = csr_array(np.vstack(files)), np.repeat(np.arange(len(files)), [len(each) for each in files])
    unknown = {"particle_id": None, "label": "", "time": pd.NaT, "size": np.nan}
    return sketch(x, peaks, pd.DataFrame({"n_peaks": np.diff(x.indptr), "file": file, **unknown}))


if __name__ == "__main__":
    for name in sys.argv[2:] or SETS:
        x, peaks = different_particles(Path(sys.argv[1]), name)
        print(
            "{}: {:,} particles; false {:.3%} within, {:.3%} in the ledger".format(
                name, len(x), *false_matches(x, peaks)
            )
        )
        for title, disguise in DISGUISES.items():
            found = (each(x, disguise(x), peaks) for each in (found_within, found_in_ledger))
            print("  {}: {:.2%} within, {:.2%} in the ledger".format(title, *found), flush=True)
