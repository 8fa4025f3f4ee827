"""Import by upload: files, a preview of how they were read, and a name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import streamlit as st
from streamlit.typing import UploadedFile

from spms.data.dataset import AUTOMATIC, BLOCKS, FILES, NO_GROUP, build
from spms.data.filter import Filter
from spms.data.spectra import Spectra
from spms.errors import UserError, abridged
from spms.readers import ReadOptions, read_spectra
from spms.report.importing import role_table
from spms.ui.data.dataset import cautions, save_as, summary
from spms.ui.session.uploads import column_options, forget, format_options, identity, remembered, sources
from spms.ui.session.view import View, errors_inline
from spms.ui.text import plain

_GROUPINGS = {AUTOMATIC: "Automatic", NO_GROUP: "None: single particles", FILES: "Source files", BLOCKS: "Time blocks"}


def import_form(view: View) -> None:
    # Uploaders are emptied by giving them new keys.
    batch = st.session_state.setdefault("imports", 0)
    left, right = st.columns(2)
    labeled = left.file_uploader(
        "Labeled spectra", accept_multiple_files=True, key=f"labeled_{batch}",
        help="Rows with an empty label join the unlabeled pool.",
    )  # fmt: skip
    unlabeled = right.file_uploader(
        "Unlabeled spectra (optional)", accept_multiple_files=True, key=f"unlabeled_{batch}",
        help="The pool that a semi-supervised method learns from. Any labels in these files are ignored.",
    )  # fmt: skip
    if not labeled:
        forget()
        st.caption(
            "Upload a table with one particle a row, a column for each m/z or channel and a column of labels, "
            "or one such file for each class. You see how it was read before anything is saved."
        )
        return
    with errors_inline(), st.container(key=f"preview_{batch}"):
        if _preview(view, labeled, unlabeled, key=f"import_{batch}"):
            st.session_state["imports"] += 1
            st.rerun()


def _preview(view: View, labeled: Sequence[UploadedFile], unlabeled: Sequence[UploadedFile], *, key: str) -> bool:
    """True once the dataset is saved."""
    files = identity(labeled), identity(unlabeled)

    def read(options: ReadOptions) -> Spectra:
        with st.spinner("Reading"):
            return remembered(
                "spectra",
                (files, options),
                lambda: read_spectra(sources(labeled), options, unlabeled=sources(unlabeled)),
            )

    def column_names(options: ReadOptions) -> list[str]:
        try:
            columns = sorted(read(options).columns, key=lambda column: column.role == "peak")
        except UserError:  # shown below, unless the user's choice of columns mends it
            return []
        return list(dict.fromkeys(column.name for column in columns))

    label_box, group_box, peaks_box = st.columns([3, 3, 2])
    by_file = label_box.container()
    from_filename = label_box.checkbox("Label each file by its name", key=f"{key}_by_file")
    with st.expander("Change how the files are read"):
        columns_box = st.container()
        options = replace(format_options(), label_from_filename=from_filename)
        names = remembered("columns", (files, options), lambda: column_names(options))
        with columns_box:
            options = column_options(options, names, key=key)
    label = by_file.selectbox(
        "Label column", names, None, placeholder="Automatic", accept_new_options=True, disabled=from_filename,
        key=f"{key}_label",
    )  # fmt: skip
    options = replace(options, label=None if from_filename else label)
    min_peaks = peaks_box.number_input(
        "Fewest nonzero peaks", 1, value=Filter().min_peaks, help="Spectra with fewer are dropped (`--min-peaks`)."
    )
    spectra = read(options)
    group = group_box.selectbox(
        "Keep together in splits",
        dict.fromkeys([*_GROUPINGS, *map(str, spectra.metadata.columns)]),
        format_func=lambda choice: _GROUPINGS.get(choice, f"Column {choice}"),
        key=f"{key}_group",
        help="Particles of one run or sample resemble each other, so a score is honest only if a whole group is "
        "either trained or tested on (`--group`). Automatic takes the first that can be split of a group-like "
        "column, source files and time blocks. Copies of one particle always stay together.",
    )

    st.subheader("How each column was taken", anchor=False)
    roles = role_table(spectra.columns)
    roles["Taken as"] = roles["Taken as"].replace("id", "particle id").str.capitalize()
    st.dataframe(roles, hide_index=True, height="content")
    dataset = remembered(
        "dataset", (files, options, group, min_peaks), lambda: build(spectra, Filter(min_peaks), group)
    )
    if dataset.class_sizes.empty:
        raise UserError("No labels were found. Choose the label column, or label each file by its name.")
    st.subheader("What will be imported", anchor=False)
    summary(dataset, "The new dataset")
    sizes = dataset.class_sizes["spectra"].sort_values(ascending=False)
    st.caption(plain(f"Classes: {abridged([f'{label} ({n:,})' for label, n in sizes.items()], 25)}."))
    cautions(dataset)
    return save_as(view, lambda: dataset, PurePath(labeled[0].name).stem, button="Import")
