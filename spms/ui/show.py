"""Charts and tables on a page, each with its downloads. A file is made only when it is asked for."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st

from spms.charts.export import COLUMNS, DPI, FORMATS, Column, chart_files
from spms.charts.style import WIDE, Chart, is_single_view, titled, to_spec
from spms.report.files import csv_bytes, file_stem
from spms.report.terms import term

if TYPE_CHECKING:
    from spms.ui.shell import View

_ROWS_WITHOUT_SCROLLING = 21


def chart(chart: Chart, table: pd.DataFrame, *, name: str, view: "View") -> None:
    """Draw a chart with its export menu. `name` names its files, and is unique on the page."""
    _draw(lambda width: chart, table, name=name, view=view)


def table(frame: pd.DataFrame, *, name: str, view: "View") -> None:
    """Show a table under readable headers, with a download that keeps the columns' own names."""
    terms = {column: term(str(column)) for column in frame.columns}
    columns: dict[Any, Any] = {
        column: st.column_config.NumberColumn(found.title, help=found.help, format=found.number_format)
        if found.number_format and pd.api.types.is_numeric_dtype(frame[column])
        else st.column_config.Column(found.title, help=found.help)
        for column, found in terms.items()
    }
    st.dataframe(
        titled(frame),
        column_config=columns,
        hide_index=True,
        placeholder="–",
        height="content" if len(frame) <= _ROWS_WITHOUT_SCROLLING else "auto",
    )
    _csv_button("Download table", frame, name=name, view=view, key=f"table-{name}")


def _draw(
    draw: Callable[[int], Chart], frame: pd.DataFrame, *, name: str, view: "View", **options: Any
) -> Any:
    spec = to_spec(draw(WIDE), simulated=view.simulated)
    event = st.vega_lite_chart(spec=spec, width="stretch" if is_single_view(spec) else "content", **options)
    with st.popover("Export figure", icon=":material/download:", type="tertiary", key=f"export-{name}"):
        for size, column in COLUMNS.items():
            st.caption(f"{size.capitalize()} column, {column.millimeters} mm")
            with st.container(horizontal=True):
                for suffix, mime in FORMATS.items():
                    st.download_button(
                        f"PNG, {DPI} dpi" if suffix == "png" else suffix.upper(),
                        partial(_chart_file, draw, column, suffix, view.simulated),
                        f"{file_stem(view.dataset, name, size)}.{suffix}",
                        mime,
                        key=f"export-{name}-{size}-{suffix}",
                        on_click="ignore",
                    )
        _csv_button("The figure's data (CSV)", frame, name=name, view=view, key=f"export-{name}-csv")
    return event


def _chart_file(draw: Callable[[int], Chart], column: Column, suffix: str, simulated: bool) -> bytes:
    return chart_files(draw(column.pixels), column, simulated=simulated)[suffix]


def _csv_button(label: str, frame: pd.DataFrame, *, name: str, view: "View", key: str) -> None:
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
