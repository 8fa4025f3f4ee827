"""The Classify page's input, its checks, and the sample's composition."""

from dataclasses import replace
from functools import partial
from pathlib import PurePath

import pandas as pd
import streamlit as st

from spms.classify.example import example, has_example
from spms.classify.results import RECORD
from spms.classify.run import Classification, Classified, ClassifyOptions, Stopped, collect
from spms.classify.sentences import check_sentence, composition_sentence, detection_sentence
from spms.data.export import table_bytes
from spms.errors import UserError
from spms.readers import ReadOptions, Upload
from spms.report.charts.composition import overall, stacked
from spms.ui import show
from spms.ui.classify.calls import particles_tab, unknowns_tab
from spms.ui.classify.classifier import Classifier, model_tab
from spms.ui.session.uploads import column_options, format_options, remembered
from spms.ui.session.view import errors_inline
from spms.ui.text import plain
from spms.workspace.datasets import category_maps

_AS_ZERO = "tick “Take missing peaks as zero” under “Change how the files are read”"
_OVERRIDES = {"mass-axis": "The mass axis is right", "intensity": "The unit of intensity is right"}
_TIME_BINS = ("1 min", "10 min", "30 min", "1 h", "6 h", "1 d")
_CUTS = {"all": "All particles", "time": "By time", "size": "By size"}
_SHARES = {
    "fraction": "Counted", "low": "95% low", "high": "95% high",
    "corrected": "Corrected", "corrected_low": "Corrected, 95% low", "corrected_high": "Corrected, 95% high",
}  # fmt: skip
_TITLES = {"name": "Class", "particles": "Particles", "total": "In the bin", "time_start": "From", "time_end": "To"}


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
    show.download("Download it", lambda: file.data, PurePath(file.name).stem, suffix="csv", type="tertiary")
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
    model = classifier.model
    show.answer(composition_sentence(model.classes, sample.run.tally.counts), detection_sentence(model))
    name = PurePath(sample.run.reports[0].file).stem, "classified"
    with st.container(horizontal=True):
        for suffix, title, kind in (("csv", "CSV", "primary"), ("parquet", "Parquet", "secondary")):
            content = partial(table_bytes, sample.table, f".{suffix}")
            show.download(f"Download results ({title})", content, *name, suffix=suffix, type=kind)
    tabs = {
        "Composition": _composition_tab,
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


def _composition_tab(classifier: Classifier, sample: Classified) -> None:
    view, particles = classifier.view, sample.particles
    maps = category_maps(view.workspace, str(view.dataset))
    present = {"all": True, "time": particles["time"].notna().any(), "size": (particles["size"] > 0).any()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        cut = st.segmented_control(
            "Show", [cut for cut in _CUTS if present[cut]], default="all", required=True,
            format_func=_CUTS.__getitem__, label_visibility="collapsed",
        )  # fmt: skip
        chosen = st.selectbox("Group into", maps, None, placeholder="Single classes", width=220) if maps else None
        time_bin = None
        if cut == "time":
            time_bin = st.selectbox("Time bin", _TIME_BINS, None, placeholder="Automatic", width=160)
    categories = maps[chosen] if chosen else {}
    with errors_inline():
        inputs = (sample, tuple(categories.items()), time_bin)
        table = remembered("composition", inputs, lambda: sample.composition(categories, time_bin))
        rows = table[table["by"] == cut]
        name = "composition" if cut == "all" else f"composition by {cut}"
        show.chart((overall if cut == "all" else stacked)(rows), rows, name=name, view=view)
        if cut != "all":
            note = "Counted labels. A bin without particles is blank, and one with fewer than ten is faint."
        elif reason := rows["withheld"].iloc[0]:
            note = f"Lines are 95% intervals of counting alone. Corrected fractions are withheld. {reason}"
        else:
            note = (
                "Lines are 95% intervals. Corrected fractions undo the errors that the model made on held-out "
                "training spectra, false unknowns among them, and their intervals allow for how well those are known."
            )
        detected = "Fractions are of the particles that the instrument detected, not of those in the air."
        st.caption(f"{plain(note)} {detected}")
        hidden = ["by", "status", "withheld", *["total"] * (cut == "all"), *rows.columns.intersection(RECORD)]
        number = st.column_config.NumberColumn
        st.dataframe(
            rows.assign(**(100 * rows[list(_SHARES)])).drop(columns=hidden).dropna(axis="columns", how="all"),
            hide_index=True,
            placeholder="–",
            column_config={
                **_TITLES,
                **{column: number(title, format="%.1f%%") for column, title in _SHARES.items()},
                "size_low": number("Size from", format="%.3g"),
                "size_high": number("Size to", format="%.3g"),
            },
        )
        about = "In all, by time and by size, as `spms classify --composition` writes it."
        show.csv_button("Download composition", table, name="composition", view=view, type="secondary", help=about)
