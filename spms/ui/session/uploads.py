"""Uploaded files, the user's say in how they are read, and results that are kept between runs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from spms.readers import ReadOptions, Upload

_AUTOMATIC = "Automatic"


def sources(files: Sequence[UploadedFile]) -> list[Upload]:
    return [Upload(file.name, file.getvalue()) for file in files]


def identity(files: Sequence[UploadedFile]) -> tuple[str, ...]:
    """Stands for the files' content in the inputs of `remembered`."""
    return tuple(file.file_id for file in files)


def remembered[Result](slot: str, inputs: Hashable, compute: Callable[[], Result]) -> Result:
    """`compute()`, run again only when `inputs` change. It stays in this visitor's session, unseen by others."""
    kept = st.session_state.setdefault("remembered", {})
    if slot not in kept or kept[slot][0] != inputs:
        kept.pop(slot, None)  # frees its memory first
        kept[slot] = inputs, compute()
    result: Result = kept[slot][1]
    return result


def forget() -> None:
    """Free what `remembered` holds, once the uploads are gone."""
    st.session_state.pop("remembered", None)


def format_options() -> ReadOptions:
    """Widgets for the choices that need no look at the columns. Each help names the option of the CLI."""
    left, middle, right = st.columns(3)
    marks = {".": "Point (1.5)", ",": "Comma (1,5)"}
    dates = {"dmy": "Day first (31/12/2010)", "mdy": "Month first (12/31/2010)"}
    chosen: dict[str, Any] = {
        "polarity": left.selectbox(
            "Polarity", ["negative", "positive"], None, str.capitalize, placeholder="From the column names",
            help="Of m/z values without a sign (`--polarity`).",
        ),
        "decimal": middle.selectbox(
            "Decimal mark", marks, None, marks.__getitem__, placeholder=_AUTOMATIC,
            help="For numbers such as 1,234 (`--decimal`).",
        ),
        "date_order": right.selectbox(
            "Dates", dates, None, dates.__getitem__, placeholder=_AUTOMATIC,
            help="For dates such as 03/04/2010 (`--date-order`).",
        ),
        "first_mz": left.number_input(
            "First m/z", value=None, step=1, placeholder="The file has a header",
            help="The m/z of the first column of a matrix without a header (`--first-mz`).",
        ),
        "sheet": middle.text_input(
            "Sheet or variable", placeholder=_AUTOMATIC,
            help="A workbook's sheet, or a variable of a .mat or .npz file (`--sheet`).",
        ) or None,
        "mass_scale": right.number_input(
            "Mass scale", 0.9, 1.1, 1.0, step=0.001, format="%.4f",
            help="Multiplies the masses of a peak list before they are binned, to correct a calibration.",
        ),
        "missing_as_zero": st.checkbox(
            "Take missing peaks as zero", help="A peak column that a file lacks was not detected (`--missing-as-zero`)."
        ),
    }  # fmt: skip
    return ReadOptions(**chosen)


def column_options(options: ReadOptions, columns: Sequence[str], *, key: str) -> ReadOptions:
    """`options` with the user's say in which columns are peaks. A name that `columns` lacks can be typed."""
    left, middle, right = st.columns(3)
    peaks = left.text_input(
        "Peak columns", placeholder=_AUTOMATIC, help="A pattern for their names, such as `mz_*` (`--peaks`)."
    )
    ignore = middle.multiselect(
        "Not peaks", columns, placeholder="None", accept_new_options=True, select_all=False, key=f"{key}_ignore",
        help="Columns never to take as peaks (`--ignore`).",
    )  # fmt: skip
    keep = right.multiselect(
        "Metadata", columns, placeholder=_AUTOMATIC, accept_new_options=True, select_all=False, key=f"{key}_keep",
        help="Columns to carry along with each particle, whatever they look like. Not every file needs to have them.",
    )  # fmt: skip
    return replace(options, peaks=peaks or None, ignore=tuple(ignore), keep=tuple(keep))
