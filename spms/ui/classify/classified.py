"""The Classify page's input, its checks, and its results."""

from dataclasses import replace
from functools import partial
from pathlib import PurePath

import pandas as pd
import streamlit as st

from spms.classify.classified import Classified, collect
from spms.classify.example import example, has_example
from spms.classify.run import Classification, ClassifyOptions, Stopped
from spms.classify.sentences import check_sentence, composition_sentence, detection_sentence
from spms.data.export import table_bytes
from spms.errors import UserError
from spms.readers import ReadOptions, Upload
from spms.report.files import file_stem
from spms.ui import show
from spms.ui.classify.calls import particles_tab
from spms.ui.classify.classifier import Classifier, model_tab
from spms.ui.classify.composition import composition_tab
from spms.ui.classify.unknowns import unknowns_tab
from spms.ui.session.uploads import column_options, format_options, remembered
from spms.ui.text import plain

_TYPES = {"csv": ("CSV", "text/csv"), "parquet": ("Parquet", "application/vnd.apache.parquet")}
_AS_ZERO = "tick “Take missing peaks as zero” under “Change how the files are read”"
_OVERRIDES = {"mass-axis": "The mass axis is right", "intensity": "The unit of intensity is right"}


def example_file(classifier: Classifier) -> list[Upload]:
    """Offers an example, and returns it once the user has asked for it."""
    if not has_example(classifier.model, classifier.dataset):
        return []
    label = "Try a simulated example" if classifier.model.simulated else "Try this dataset's unlabeled spectra"
    if st.session_state.get("example") != classifier.view.dataset:
        remember = partial(st.session_state.update, example=classifier.view.dataset)
        st.button(label, icon=":material/science:", on_click=remember)
        return []
    file = remembered("example", classifier.key, lambda: example(classifier.model, classifier.dataset))
    st.markdown(f"Showing **{plain(file.name)}**", width="content")
    st.download_button(
        "Download it", file.data, file.name, type="tertiary", icon=":material/download:", on_click="ignore"
    )
    return [file]


def classified(classifier: Classifier, files: list[Upload], identity: tuple[str, ...]) -> Classified:
    """The finished run. A finding that stops it stops the page too, until the user overrides it for these files."""
    with st.expander("Change how the files are read"):
        options = column_options(format_options(), [], key="classify")
        scale = st.number_input(
            "Intensity scale", 0.0, value=1.0, format="%g", width=220,
            help="Multiplies all intensities, to bring them to the training set's unit (`--intensity-scale`).",
        )  # fmt: skip
    inputs = (identity, classifier.key, options, scale)
    accepted: list[str] = remembered("accepted", inputs, list)
    settings = ClassifyOptions(tuple(accepted), scale)
    try:
        result = remembered("sample", (inputs, settings), partial(_run, classifier, files, options, settings))
    except UserError as error:
        raise UserError(str(error).replace("pass --missing-as-zero", _AS_ZERO)) from error
    if isinstance(result, Classified):
        return result
    for finding in result.findings:
        st.error(f"**No labels are shown.** {plain(finding.message)}", icon=":material/block:")
        override = f"{_OVERRIDES[finding.check]}: classify anyway"
        st.button(override, on_click=accepted.append, args=(finding.check,), help="The results will record this.")
    st.stop()


def show_results(classifier: Classifier, sample: Classified) -> None:
    view = replace(classifier.view, simulated=classifier.view.simulated or sample.simulated)
    if findings := sample.run.findings:
        alert = st.info if all(finding.resembles for finding in findings) else st.warning
        alert("\n\n".join(plain(finding.message) for finding in findings), icon=":material/warning:")
    show.answer(composition_sentence(classifier.model.classes, sample.run.tally.counts))
    st.caption(plain(detection_sentence(classifier.model)))
    with st.container(horizontal=True):
        for suffix, (title, mime) in _TYPES.items():
            st.download_button(
                f"Download results ({title})",
                partial(table_bytes, sample.table, f".{suffix}"),
                f"{file_stem(PurePath(sample.run.reports[0].file).stem, 'classified')}.{suffix}",
                mime,
                type="primary" if suffix == "csv" else "secondary",
                icon=":material/download:",
                on_click="ignore",
            )
    tabs = {
        "Composition": composition_tab,
        "Particles": particles_tab,
        "Unknowns": unknowns_tab,
        "File checks": _checks_tab,
        "Model": lambda *_: model_tab(classifier),
    }
    for tab, draw in zip(st.tabs(list(tabs), key="results", on_change="rerun"), tabs.values(), strict=True):
        if tab.open:
            with tab:
                draw(replace(classifier, view=view), sample)


def _run(
    classifier: Classifier, files: list[Upload], options: ReadOptions, settings: ClassifyOptions
) -> Classified | Stopped:
    # Lines stand in for spectra, whose number is known only at the end; the bar slows down if there are more.
    expected = max(1, sum(file.data.count(b"\n") for file in files))
    bar = st.progress(0.0, "Reading and checking")
    try:
        run = Classification(classifier.model, files, options, settings)
        return collect(run, lambda n: bar.progress(n / max(expected, 1.1 * n, 1), f"{n:,} spectra read and checked"))
    except Stopped as stopped:
        return stopped.with_traceback(None)
    finally:
        bar.empty()


def _checks_tab(classifier: Classifier, sample: Classified) -> None:
    show.bullets(line for report in sample.run.reports for line in (check_sentence(report), *report.notes))
    stretches = pd.concat([report.stretches for report in sample.run.reports], ignore_index=True)
    shares = {"unknown_share": "Unknown, %", "overlap": "Overlap, %"}
    stretches[list(shares)] = (100 * stretches[list(shares)]).round()
    titles = shares | {"mass_factor": "Masses off by a factor", "mass_offset": "Masses off by units"}
    st.caption(
        "Overlap is 100% where spectra lie as near the training set as its own held-out spectra do, and 0% where "
        "all lie farther. It varies by about 6 points among stretches of a hundred familiar spectra."
    )
    show.table(stretches.dropna(axis="columns", how="all").rename(columns=titles), name="checks", view=classifier.view)
