"""The results of classifying an upload."""

from functools import partial

import pandas as pd
import streamlit as st

from spms.charts.counts import count_bars
from spms.data.export import table_bytes
from spms.report.files import file_stem
from spms.ui import show
from spms.ui.dataset import MAX_ROWS
from spms.ui.text import plain
from spms.ui.view import View

_ANSWER = ["predicted", "confidence", "candidates", "status", "reason"]
_TYPES = {"csv": ("CSV", "text/csv"), "parquet": ("Parquet", "application/vnd.apache.parquet")}


def show_results(view: View, results: pd.DataFrame, *, file: str) -> None:
    """The answer in a sentence, the downloads, the counts, and the first rows."""
    ok = results["status"] == "ok"
    labeled = results.loc[ok, "predicted"].value_counts()
    others = results.loc[~ok, "status"].value_counts()
    sentence = f"**{ok.sum():,} of {len(results):,}** particles were given a class"
    if len(labeled):
        sentence += f", most often **{plain(labeled.index[0])}** ({labeled.iloc[0] / ok.sum():.0%})"
    reasons = results.loc[~ok, "reason"].value_counts().head(3)
    why = "; ".join(f"{plain(reason)} ({n:,})" for reason, n in reasons.items())
    st.markdown(f"{sentence}. {f'The others were not: {why}.' if why else ''}")

    with st.container(horizontal=True):
        for suffix, (title, mime) in _TYPES.items():
            st.download_button(
                f"Download results ({title})",
                partial(table_bytes, results, f".{suffix}"),
                f"{file_stem(file, 'classified')}.{suffix}",
                mime,
                type="primary" if suffix == "csv" else "secondary",
                icon=":material/download:",
                on_click="ignore",
            )
    counts = pd.DataFrame(
        {
            "label": [*labeled.index, *(f"({status})" for status in others.index)],
            "particles": [*labeled, *others],
        }
    )
    bars = count_bars(counts.assign(muted=counts.index >= len(labeled)), title="Predicted class")
    show.chart(bars, counts, name="predicted classes", view=view)

    first = f"The first {MAX_ROWS:,} rows. " if len(results) > MAX_ROWS else ""
    st.caption(f"{first}The download has every row, with each class's probability.")
    inputs = list(results.columns[: results.columns.get_loc("predicted")])
    st.dataframe(
        results.head(MAX_ROWS)[[*inputs[:1], *_ANSWER, *inputs[1:]]],
        hide_index=True,
        placeholder="–",
        column_config={
            "confidence": st.column_config.NumberColumn(format="%.3f"),
            "reason": st.column_config.Column(width=190),
        },
    )
