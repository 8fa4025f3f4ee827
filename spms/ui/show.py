"""Answers, charts and tables on a page, with their downloads. A file is made only when it is asked for."""

import mimetypes
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from itertools import takewhile
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from spms.report.charts.export import COLUMNS, DPI, FORMATS, PrintWidth, chart_files
from spms.report.charts.style import WIDE, Chart, Spec, is_single_view, to_spec
from spms.report.files import csv_bytes, file_stem
from spms.report.parts import Figure, Part, Section, Table, Text
from spms.report.terms import Terms
from spms.ui.session.view import View
from spms.ui.text import plain

_ROWS_WITHOUT_SCROLLING = 21
_WRITERS: dict[str, Any] = {
    "plain": st.markdown,
    "note": st.caption,
    "success": st.success,
    "warning": partial(st.warning, icon=":material/warning:"),
}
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


def sections(shown: list[Section], *, view: View, above: DeltaGenerator | None = None) -> None:
    """A section that opens with an answer needs no heading. Its opening words go `above` the page's controls."""
    for section in shown:
        opening = list(takewhile(lambda part: isinstance(part, Text), section.parts))
        with above or nullcontext():
            if section.title and not any(isinstance(part, Text) and part.tone == "answer" for part in opening):
                st.subheader(plain(section.title), anchor=False)
            for part in opening:
                _part(part, section.terms, view)
        for part in section.parts[len(opening) :]:
            _part(part, section.terms, view)


def _part(part: Part, terms: Terms, view: View) -> None:
    if isinstance(part, Figure):
        figure(part, view=view, terms=terms)
    elif isinstance(part, Table):
        with st.expander(part.heading) if part.folded else nullcontext():
            table(part.table, name=part.name, view=view, terms=terms)
    elif part.tone == "list":
        bullets(part.sentences)
    elif part.tone == "answer":
        answer(*part.sentences)
    else:
        for sentence in part.sentences:
            _WRITERS[part.tone](plain(sentence))


def answer(sentence: str, *notes: str) -> None:
    """The sentence that a page opens with."""
    st.markdown(f"##### {plain(sentence)}", anchors=False)
    for note in notes:
        st.caption(plain(note))


def bullets(sentences: Iterable[str]) -> None:
    st.markdown("\n".join(f"- {plain(sentence)}" for sentence in sentences))


def chart(chart: Chart, table: pd.DataFrame, *, name: str, view: View) -> None:
    """Draw a chart with its export menu. `name` names its files, and is unique on the page."""
    figure(Figure(name, table, lambda width: chart), view=view, private=True)


def figure(shown: Figure, *, view: View, terms: Terms | None = None, private: bool = False, **options: Any) -> Any:
    """Draw a figure with its caption, export menu and terms. `options` go to Streamlit's chart.

    A `private` figure holds a visitor's upload, so it stays out of the server's cache.
    """
    terms, simulated = terms or view.terms, view.simulated
    spec = _spec(shown, simulated) if private else _cached_spec(shown, shown.name, shown.table, terms.method, simulated)
    if not is_single_view(spec):
        st.html(_PANELS_STYLE)
    event = st.vega_lite_chart(spec=spec, width="stretch" if is_single_view(spec) else "content", **options)
    if shown.caption:
        st.caption(plain(shown.caption))
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        _export_menu(shown, view)
        for term in shown.explains:
            st.caption(plain(terms.title(term)), help=plain(terms.help[term]), width="content")
    return event


def _spec(shown: Figure, simulated: bool) -> Spec:
    return to_spec(shown.draw(WIDE), simulated=simulated, width=WIDE)


@st.cache_data(max_entries=64, show_spinner=False)
def _cached_spec(_shown: Figure, name: str, table: pd.DataFrame, method: str, simulated: bool) -> Spec:
    """A figure's name, table and method determine its chart, and Altair takes up to 0.3 s to build one."""
    return _spec(_shown, simulated)


def table(frame: pd.DataFrame, *, name: str, view: View, terms: Terms | None = None) -> None:
    """Show a table, with a download that keeps the columns' own names."""
    grid(frame, terms or view.terms)
    csv_button("Download table", frame, name=name, view=view, key=f"table-{name}")


def grid(frame: pd.DataFrame, terms: Terms) -> None:
    """A table under readable headers."""
    shown, columns = terms.readable(frame), dict[Any, Any]()
    for column in map(str, frame.columns):
        style = terms.number_formats.get(column) if pd.api.types.is_numeric_dtype(shown[column]) else None
        kind = partial(st.column_config.NumberColumn, format=style) if style else st.column_config.Column
        columns[column] = kind(terms.title(column), help=plain(terms.help[column]) if column in terms.help else None)
    st.dataframe(
        shown,
        column_config=columns,
        hide_index=True,
        placeholder="–",
        height="content" if len(frame) <= _ROWS_WITHOUT_SCROLLING else "auto",
    )


def _export_menu(shown: Figure, view: View) -> None:
    key = f"export-{shown.name}"
    with st.popover("Export figure", icon=":material/download:", type="tertiary", key=key):
        for size, column in COLUMNS.items():
            st.caption(f"{size.capitalize()} column, {column.millimeters} mm")
            with st.container(horizontal=True):
                for suffix in FORMATS:
                    label = f"PNG, {DPI} dpi" if suffix == "png" else suffix.upper()
                    content = partial(_figure_file, shown, column, suffix, view.simulated)
                    name = view.dataset, shown.name, size
                    download(label, content, *name, suffix=suffix, icon=None, key=f"{key}-{size}-{suffix}")
        csv_button("The figure's data (CSV)", shown.table, name=shown.name, view=view, key=f"{key}-csv")


def _figure_file(shown: Figure, column: PrintWidth, suffix: str, simulated: bool) -> bytes:
    return chart_files(shown.draw(column.pixels), column, simulated=simulated)[suffix]


def download(label: str, content: Callable[[], bytes | str], *name: str | None, suffix: str, **button: Any) -> None:
    """A button for a file, which is made only when it is asked for. The parts of its `name` may be any text."""
    file, look = f"{file_stem(*name)}.{suffix}", {"icon": ":material/download:", **button}
    st.download_button(label, content, file, mimetypes.guess_type(file)[0], on_click="ignore", **look)


def csv_button(label: str, frame: pd.DataFrame, *, name: str, view: View, **button: Any) -> None:
    content = partial(csv_bytes, frame, simulated=view.simulated)
    download(label, content, view.dataset, name, suffix="csv", **{"type": "tertiary", **button})
