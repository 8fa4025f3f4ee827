"""The job as one Python call: `spms.classify_spectra`."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spms.classify.model import load_model
from spms.classify.run import Classification, ClassifyOptions
from spms.readers import ReadOptions
from spms.workspace.database import Workspace


class FileCheckWarning(UserWarning):
    """A check of the spectra found something that does not stop the job."""


def classify_spectra(
    name: str,
    frame: pd.DataFrame | np.ndarray,
    *,
    workspace: Path | str | None = None,
    model: str | None = None,
    round: int | None = None,
    accept: str | Sequence[str] = (),
    intensity_scale: float = 1.0,
    **reading: Any,
) -> pd.DataFrame:
    """Label the spectra of `frame` with a model of the dataset, or imported model, `name`.

    The keywords are the options of `spms classify`; `reading` takes those for files, such as `missing_as_zero`.
    A wide table gives a row for each of its rows, under its own index; an array needs `first_mz`. A peak list gives
    a row for each particle. Findings are FileCheckWarnings, and one that stops the job raises UserError.
    """
    trained = load_model(Workspace(workspace), name, model, round)
    settings = ClassifyOptions((accept,) if isinstance(accept, str) else tuple(accept), intensity_scale)
    run = Classification(trained, [frame], ReadOptions(**reading), settings)
    table = pd.concat([batch.table for batch in run.batches()], ignore_index=True)
    for finding in run.findings:
        warnings.warn(finding.message, FileCheckWarning, stacklevel=2)
    return table.set_axis(frame.index) if isinstance(frame, pd.DataFrame) and not run.reports[0].peak_list else table
