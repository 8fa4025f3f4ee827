"""One spectrum above the axis, mirrored against another below it."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from spms.report.charts.spectra import peak_channel, peak_tips
from spms.report.charts.style import AXIS, GRAY, WIDE, Chart, tip, top_legend

_OWN, _DECIDING, _OTHER = "This particle", "Peaks that decided the call", "Mirrored"
_COLORS = {_OWN: "#3B8BC2", _DECIDING: "#CC6677", _OTHER: GRAY}
_LABEL_ROOM = 14  # pixels


def mirrored(table: pd.DataFrame, deciding: Sequence[str], width: int = WIDE) -> Chart:
    """A panel for each spectrum of a `spectrum_table` but the first, which each panel shows upright."""
    own, *others = (rows for _, rows in table.groupby("spectrum", sort=False))
    x, mz_per_pixel = peak_channel(table, width)
    notes = _notes(own, deciding, _LABEL_ROOM * mz_per_pixel) if mz_per_pixel else {}
    kind = own["peak"].isin(deciding).map({True: _DECIDING, False: _OWN})
    own = own.assign(height=own["share"], kind=kind, note=[notes.get(peak, "") for peak in own["peak"]])
    kinds = [_OWN, *([_DECIDING] if len(deciding) else [])]
    base = alt.Chart().encode(
        x=x,
        y=alt.Y("height:Q", title="Share of signal, square-root scale")
        .scale(type="sqrt", domain=[-1.05 * table["share"].max(), 1.3 * table["share"].max()], nice=False)
        .axis(labelExpr="format(abs(datum.value), '~%')", values=[-0.8, -0.4, -0.1, 0, 0.1, 0.4, 0.8]),
        tooltip=[tip("spectrum", "Spectrum"), *peak_tips(table)],
    )
    color = alt.Color("kind:N", legend=top_legend(values=kinds, symbolType="stroke"))
    layers = [
        base.mark_rule(strokeWidth=2 if len(own) > 60 else 6).encode(
            y2=alt.datum(0), color=color.scale(domain=list(_COLORS), range=list(_COLORS.values()))
        ),
        base.mark_text(baseline="bottom", dy=-3, fontSize=11)
        .encode(text="note:N")
        .transform_filter("datum.note != ''"),
    ]

    def panel(other: pd.DataFrame) -> Chart:
        rows = pd.concat([own, other.assign(height=-other["share"], kind=_OTHER, note="")])
        title = alt.Title(f"Below the axis: {other['spectrum'].iloc[0]}", anchor="start", limit=width - AXIS)
        return alt.LayerChart(data=rows[rows["share"] > 0], layer=layers, title=title, height=210, width=width - AXIS)

    return alt.vconcat(*map(panel, others), spacing=12)


def _notes(own: pd.DataFrame, deciding: Sequence[str], room: float) -> dict[str, str]:
    """The m/z of each deciding peak that no taller stick stands beside."""
    return {
        row.peak: f"{abs(row.mz):.0f}"
        for row in own[own["peak"].isin(deciding)].itertuples()
        if row.share >= own["share"][(own["mz"] - row.mz).abs() < room].max()
    }
