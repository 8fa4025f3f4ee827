"""A finished run held in memory, for a page that lets the user look at single spectra."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from spms.classify.run import Classification
from spms.explore.composition import Tally


@dataclass(frozen=True, eq=False)
class Classified:
    run: Classification
    table: pd.DataFrame
    x: csr_array  # (n_rows, n_peaks), on the model's peaks
    particles: pd.DataFrame
    outcome: NDArray[np.int64]

    @property
    def unknown(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.outcome == len(self.run.model.classes))

    @property
    def inputs(self) -> pd.DataFrame:
        return self.table.iloc[:, : self.table.columns.get_loc("predicted")]

    @property
    def simulated(self) -> bool:
        return "simulated" in self.inputs and bool(self.inputs["simulated"].eq("yes").any())

    def composition(self, categories: Mapping[str, str] | None, time_bin: str | None) -> pd.DataFrame:
        tally = Tally(self.run.model.classes, time_bin)
        tally.add(self.outcome, self.particles)
        return self.run.composition(categories, tally)


def collect(run: Classification, progress: Callable[[int], object]) -> Classified:
    """Finish the run. `progress` is told the number of spectra so far."""
    tables, x, particles, outcome = [], [], [], []
    with closing(run.batches()) as batches:
        for batch in batches:
            tables.append(batch.table)
            x.append(csr_array(batch.x))
            particles.append(batch.particles)
            outcome.append(batch.outcome)
            progress(sum(map(len, outcome)))
    table, described = (pd.concat(frames, ignore_index=True) for frames in (tables, particles))
    return Classified(run, table, vstack(x, format="csr"), described, np.concatenate(outcome))
