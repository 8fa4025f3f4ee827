"""The table of results: the input's own columns, then the call on each spectrum."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from spms.classify.composition import REJECTED, UNKNOWN
from spms.classify.model import Judgement

_DECIMALS = 5
_UNLIKE = "unlike the training set"


def result_columns(classes: Sequence[str]) -> list[str]:
    return ["predicted", "confidence", "candidates", "status", "reason", *(f"p_{name}" for name in classes)]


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
    sets, index = _candidate_sets(classes, judged)
    which_set = np.full(len(kept), len(sets))
    which_set[kept] = index
    rules = list(dropped_by.categories)
    columns = [
        _spelled([*classes, "", ""], outcome),
        proba.max(axis=0),
        _spelled([*sets, ""], which_set),
        _spelled(["ok"] * n_classes + [UNKNOWN, REJECTED], outcome),
        _spelled([*rules, _UNLIKE], np.where(outcome == n_classes, len(rules), dropped_by.codes)),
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


def _candidate_sets(classes: Sequence[str], judged: Judgement) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct sets, each with its likeliest class first, and each row's among them."""
    best = judged.proba.argmax(axis=1)
    keys = np.hstack([np.packbits(judged.candidates, axis=1), best.astype(np.uint16)[:, None].view(np.uint8)])
    packed = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}")[:, 0]
    _, rows, index = np.unique(packed, return_index=True, return_inverse=True)
    ordered = ([best[row], *(k for k in np.flatnonzero(judged.candidates[row]) if k != best[row])] for row in rows)
    return ["|".join(classes[int(k)] for k in members) for members in ordered], index


def _spelled(words: Sequence[str], index: NDArray[np.integer]) -> Any:
    return pd.array(pa.array(words, pa.large_string()).take(index), dtype="str")
