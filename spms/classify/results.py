"""The table of results: the input's own columns, then the call on each spectrum."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spms.classify.trained import Judgement
from spms.data.peaks import PeakAxis
from spms.explore.composition import REJECTED, UNKNOWN

RECORD = ("mass_scale", "intensity_scale", "accepted", "training_data", "training_preset")  # see Classification.record

_CALL = ("predicted", "confidence", "candidates", "status", "reason")
_DECIMALS = 5
_UNLIKE = "unlike the training set"


def result_columns(classes: Sequence[str]) -> list[str]:
    return [*_CALL, *(f"p_{name}" for name in classes)]


def are_results(columns: Sequence[str], peaks: PeakAxis) -> bool:
    """Whether a table's columns are those of any model's results, with nothing added and no spectra beside them."""
    start = columns.index(_CALL[0]) if _CALL[0] in columns else len(columns)
    end = start + len(_CALL)
    return (
        tuple(columns[start:end]) == _CALL
        and all(name.startswith("p_") or name in RECORD for name in columns[end:])
        and int(peaks.among(columns).sum()) < 2
    )


def outcomes(kept: NDArray[np.bool_], judged: Judgement) -> NDArray[np.int64]:
    """Each row's class number; after the classes come unknown and rejected."""
    n_classes = judged.proba.shape[1]
    outcome = np.full(len(kept), n_classes + 1)
    outcome[kept] = np.where(judged.unknown, n_classes, judged.proba.argmax(axis=1))
    return outcome


def calls(classes: Sequence[str], dropped_by: pd.Categorical, judged: Judgement) -> pd.DataFrame:
    """The `result_columns`. `judged` has a row for each spectrum that no rule dropped."""
    kept, n_classes = dropped_by.codes == 0, len(classes)
    outcome = outcomes(kept, judged)
    proba = np.full((n_classes, len(kept)), np.nan, np.float32)
    proba[:, kept] = judged.proba.astype(np.float64).round(_DECIMALS).T
    rules = list(dropped_by.categories)
    columns = [
        pd.array([*classes, "", ""], "str")[outcome],
        proba.max(axis=0),
        _candidates(classes, kept, judged),
        pd.array(["ok"] * n_classes + [UNKNOWN, REJECTED], "str")[outcome],
        pd.array([*rules, _UNLIKE], "str")[np.where(outcome == n_classes, len(rules), dropped_by.codes)],
        *proba,
    ]
    return pd.DataFrame(dict(zip(result_columns(classes), columns, strict=True)), copy=False)


def input_names(inputs: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """A column whose name is taken becomes input_<name>, and one that had that name moves on in the same way."""
    renamed = {}
    for name in taken:
        while name in inputs and name not in renamed:
            renamed[name] = f"input_{name}"
            name = renamed[name]
    return renamed


def shared_columns(heads: Sequence[pd.DataFrame]) -> dict[str, bool]:
    """Every column of several files, and whether it must be text: a file lacks it, or they differ in its type."""
    names = dict.fromkeys(name for head in heads for name in head.columns)
    return {name: len({str(head[name].dtype) if name in head else None for head in heads}) > 1 for name in names}


def conformed(metadata: pd.DataFrame, columns: Mapping[str, bool]) -> pd.DataFrame:
    """One file's columns as `shared_columns` has them."""
    as_text = {name: "str" for name, text in columns.items() if text}
    return metadata.reset_index(drop=True).reindex(columns=list(columns)).astype(as_text)


def _candidates(classes: Sequence[str], kept: NDArray[np.bool_], judged: Judgement) -> Any:
    """Each row's candidates as text, likeliest first."""
    row, k = np.nonzero(judged.candidates)
    names = pa.array(classes, pa.large_string()).take(k[np.lexsort((-judged.proba[row, k], row))])
    ends = np.bincount(np.flatnonzero(kept)[row], minlength=len(kept)).cumsum()
    sets = pa.LargeListArray.from_arrays(np.r_[0, ends], names)
    return pd.array(pc.binary_join(sets, pa.scalar("|", pa.large_string())), dtype="str")
