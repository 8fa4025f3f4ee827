"""Answers, charts and tables on a page, with their downloads. A file is made only when it is asked for."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from spms.report.catalog import Figure, Section
from spms.report.charts.export import COLUMNS, DPI, FORMATS, PrintWidth, chart_files
from spms.report.charts.style import WIDE, Chart, Spec, is_single_view, to_spec
from spms.report.files import csv_bytes, file_stem
from spms.report.terms import HELP, NUMBER_FORMATS, readable, title
from spms.ui.session.view import View
from spms.ui.text import plain

_ROWS_WITHOUT_SCROLLING = 21
# A chart of several panels has a fixed size, so it shrinks as a whole in a narrow window.
# A chart's own controls go above it.
_PANELS_STYLE = """<style>
[data-testid="stVegaLiteChart"] { max-width: 100%; }
[data-testid="stVegaLiteChart"] svg.marks { max-width: 100%; height: auto; }
[data-testid="stVegaLiteChart"]:has(.vega-bind) { display: flex; flex-direction: column-reverse; }
.vega-bindings { display: flex !important; flex-direction: row !important; gap: 1.5rem !important; }
.vega-bind-name { min-width: 0 !important; }
.vega-bind, .vega-bind label { flex: none !important; width: auto !important; flex-wrap: nowrap !important; }
.vega-bind input[type="range"] { flex: none !important; width: 22rem !important; }
</style>"""


def answer(sentence: str) -> None:
    """The sentence that a page opens with."""
    st.markdown(f"##### {plain(sentence)}", anchors=False)


def bullets(sentences: Iterable[str]) -> None:
    st.markdown("\n".join(f"- {plain(sentence)}" for sentence in sentences))


def notes(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        st.caption(plain(sentence))


def sections(shown: list[Section], *, view: View) -> None:
    """The first sentence of the first section is the page's answer."""
    for section in shown:
        lead, *rest = section.sentences
        if section is shown[0]:
            answer(lead)
        else:
            st.subheader(section.title, anchor=False)
            st.markdown(plain(lead))
        notes(rest)
        for each in section.figures:
            figure(each, view=view)
        for heading, frame in section.tables.items():
            table(frame, name=heading.lower(), view=view)


def chart(chart: Chart, table: pd.DataFrame, *, name: str, view: View) -> None:
    """Draw a chart with its export menu. `name` names its files, and is unique on the page."""
    figure(Figure(name, table, lambda width: chart), view=view, private=True)


def figure(shown: Figure, *, view: View, private: bool = False, **options: Any) -> Any:
    """Draw a figure with its caption, export menu and terms. `options` go to Streamlit's chart.

    A `private` figure holds a visitor's upload, so it stays out of the server's cache.
    """
    spec = _spec(shown, view.simulated) if private else _cached_spec(shown, shown.name, shown.table, view.simulated)
    return _draw(shown, spec, view, **options)


def _spec(shown: Figure, simulated: bool) -> Spec:
    return to_spec(shown.draw(WIDE), simulated=simulated, width=WIDE)


@st.cache_data(max_entries=64, show_spinner=False)
def _cached_spec(_shown: Figure, name: str, table: pd.DataFrame, simulated: bool) -> Spec:
    """A figure's name and table determine its chart, and Altair takes up to 0.3 s to build one."""
    return _spec(_shown, simulated)


def _draw(shown: Figure, spec: Spec, view: View, **options: Any) -> Any:
    if not is_single_view(spec):
        st.html(_PANELS_STYLE)
    event = st.vega_lite_chart(spec=spec, width="stretch" if is_single_view(spec) else "content", **options)
    if shown.caption:
        st.caption(plain(shown.caption))
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        _export_menu(shown, view)
        for term in shown.terms:
            st.caption(title(term), help=HELP[term], width="content")
    return event


def table(frame: pd.DataFrame, *, name: str, view: View) -> None:
    """Show a table under readable headers, with a download that keeps the columns' own names."""
    columns: dict[Any, Any] = {}
    for column in map(str, frame.columns):
        if column in NUMBER_FORMATS and pd.api.types.is_numeric_dtype(frame[column]):
            kind = partial(st.column_config.NumberColumn, format=NUMBER_FORMATS[column])
            columns[column] = kind(title(column), help=HELP.get(column))
        else:
            columns[column] = st.column_config.Column(title(column), help=HELP.get(column))
    st.dataframe(
        readable(frame),
        column_config=columns,
        hide_index=True,
        placeholder="–",
        height="content" if len(frame) <= _ROWS_WITHOUT_SCROLLING else "auto",
    )
    _csv_button("Download table", frame, name=name, view=view, key=f"table-{name}")


def _export_menu(shown: Figure, view: View) -> None:
    key = f"export-{shown.name}"
    with st.popover("Export figure", icon=":material/download:", type="tertiary", key=key):
        for size, column in COLUMNS.items():
            st.caption(f"{size.capitalize()} column, {column.millimeters} mm")
            with st.container(horizontal=True):
                for suffix, mime in FORMATS.items():
                    st.download_button(
                        f"PNG, {DPI} dpi" if suffix == "png" else suffix.upper(),
                        partial(_figure_file, shown, column, suffix, view.simulated),
                        f"{file_stem(view.dataset, shown.name, size)}.{suffix}",
                        mime,
                        key=f"{key}-{size}-{suffix}",
                        on_click="ignore",
                    )
        _csv_button("The figure's data (CSV)", shown.table, name=shown.name, view=view, key=f"{key}-csv")


def _figure_file(shown: Figure, column: PrintWidth, suffix: str, simulated: bool) -> bytes:
    return chart_files(shown.draw(column.pixels), column, simulated=simulated)[suffix]


def _csv_button(label: str, frame: pd.DataFrame, *, name: str, view: View, key: str) -> None:
    st.download_button(
        label,
        partial(csv_bytes, frame, simulated=view.simulated),
        f"{file_stem(view.dataset, name)}.csv",
        "text/csv",
        key=key,
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
