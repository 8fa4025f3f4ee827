"""Spectra as stick plots, alone or mirrored against another, on an m/z axis or over named channels."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spms.data.ions import candidate_ions
from spms.data.peaks import NEGATIVE, POSITIVE, PeakAxis
from spms.report.charts.style import AXIS, GRAY, WIDE, Chart, tips, top_legend

_STICK = "#3B8BC2"  # reads on white and on black
_AXIS_WIDTH = 70  # pixels
_MAX_LABELS = 12
_IONS = {frozenset([NEGATIVE]): " of negative ions", frozenset([POSITIVE]): " of positive ions"}
_OWN, _DECIDING, _OTHER = "This particle", "Peaks that decided the call", "Mirrored"
_COLORS = {_OWN: _STICK, _DECIDING: "#CC6677", _OTHER: GRAY}
_LABEL_ROOM = 14  # pixels


def spectrum_table(x: ArrayLike, peaks: PeakAxis, names: Sequence[str] | str) -> pd.DataFrame:
    """One row for each spectrum and peak. `x` is one dense spectrum or several, and `names` says what each is.

    `mz` is empty for a named channel, and negative for negative ions only where both polarities occur.
    """
    rows = np.atleast_2d(np.asarray(x, dtype=np.float64))  # (n_spectra, n_peaks)
    total = rows.sum(axis=1, keepdims=True)
    mz = np.where(peaks.is_dual & (peaks.polarity == NEGATIVE), -peaks.mz, peaks.mz)
    return pd.DataFrame(
        {
            "spectrum": np.repeat([names] if isinstance(names, str) else list(names), len(peaks)),
            "peak": np.tile(peaks.names, len(rows)),
            "mz": np.tile(mz, len(rows)),
            "ions": np.tile([candidate_ions(peak) for peak in peaks], len(rows)),
            "intensity": rows.ravel(),
            "share": np.divide(rows, total, out=np.zeros_like(rows), where=total > 0).ravel(),
        }
    )


def sticks(table: pd.DataFrame, width: int = WIDE) -> Chart:
    """A panel for each spectrum of a `spectrum_table`. Its tallest peaks carry their likeliest ion."""
    spectra = [(str(name), rows) for name, rows in table.groupby("spectrum", sort=False)]
    if len(spectra) == 1:
        return _panel(*spectra[0], width=width, height=260).properties(height=340)  # with its title and axis
    panels = (_panel(*spectrum, width=width, height=140) for spectrum in spectra)
    return alt.vconcat(*(panel.properties(width=width - _AXIS_WIDTH) for panel in panels), spacing=12)


def _peak_channel(rows: pd.DataFrame, width: int) -> tuple[alt.X, float | None]:
    """The x channel for rows of a `spectrum_table`, and the m/z that a pixel spans unless the peaks are channels."""
    peaks = rows["peak"].drop_duplicates()
    if rows["mz"].isna().any():
        x = alt.X("peak:N", title="Channel").scale(domain=peaks.tolist())
        return x.axis(labelAngle=0 if peaks.str.len().sum() < 90 else -60, labelOverlap=len(peaks) > 70), None
    low, high = min(0, rows["mz"].min() * 1.03), rows["mz"].max() * 1.02 + 1
    title = f"m/z{_IONS.get(PeakAxis(peaks).polarities, '')}"
    x = alt.X("mz:Q", title=title).scale(domain=[low, high], nice=False).axis(format="d", grid=False)
    return x, (high - low) / (width - _AXIS_WIDTH)


def _peak_tips(rows: pd.DataFrame) -> list[alt.Tooltip]:
    fields = ["peak", "ions"] if rows["ions"].any() else ["peak"]
    peak = "m/z" if rows["mz"].notna().all() else "Channel"
    return tips(*fields, "share:.1%", peak=peak, ions="Candidate ions", share="Share of signal")


def _panel(name: str, rows: pd.DataFrame, *, width: int, height: int) -> alt.LayerChart:
    x, mz_per_pixel = _peak_channel(rows, width)
    found = rows[rows["share"] > 0]
    found = found.assign(note=_notes(found, mz_per_pixel) if mz_per_pixel else "")
    top = rows["share"].max() * (1 + 40 / height) or 1  # room for a label of two lines
    y = alt.Y("share:Q", title="Share of signal").scale(domain=[0, top], nice=False).axis(format="~%", tickCount=4)
    base = alt.Chart().encode(x=x, y=y, tooltip=_peak_tips(rows) + tips("intensity:.4~g"))
    noted = base.transform_filter("datum.note != ''").encode(text="note:N")
    layers = [
        base.mark_rule(color=_STICK, strokeWidth=2 if len(rows) > 60 else 6).encode(y2=alt.datum(0)),
        noted.mark_text(baseline="bottom", dy=-16, fontSize=11, lineBreak="\n", lineHeight=13),
    ]
    title = alt.Title(name, anchor="start", fontSize=13, limit=700)
    return alt.LayerChart(data=found.drop(columns="spectrum"), layer=layers, title=title, height=height)


def _notes(found: pd.DataFrame, mz_per_pixel: float) -> list[str]:
    """Labels for the tallest peaks that have room: no taller stick runs through one, and no two touch."""
    mz, share = found["mz"].to_numpy(), found["share"].to_numpy()
    notes, reach = [""] * len(found), np.full(len(found), -np.inf)  # pixels to either side of a labeled stick
    for index in np.argsort(-share):
        if np.isfinite(reach).sum() == _MAX_LABELS or share[index] < 0.03 * share.max():
            break
        ion = found["ions"].iloc[index].split(" / ")[0]
        own = max(11, 3.2 * len(ion))
        distance, above = np.abs(mz - mz[index]) / mz_per_pixel, (share - share[index]) / share.max()
        if not ((distance < own) & (above > 0.05) | (distance < own + reach + 3) & (above < 0.3)).any():
            notes[index], reach[index] = f"{ion}\n{abs(mz[index]):.0f}", own
    return notes


def mirrored(table: pd.DataFrame, deciding: Sequence[str], width: int = WIDE) -> Chart:
    """A panel for each spectrum of a `spectrum_table` but the first, which each panel shows upright."""
    own, *others = (rows for _, rows in table.groupby("spectrum", sort=False))
    x, mz_per_pixel = _peak_channel(table, width)
    notes = _deciding_notes(own, deciding, _LABEL_ROOM * mz_per_pixel) if mz_per_pixel else {}
    kind = own["peak"].isin(deciding).map({True: _DECIDING, False: _OWN})
    own = own.assign(height=own["share"], kind=kind, note=[notes.get(peak, "") for peak in own["peak"]])
    kinds = [_OWN, *([_DECIDING] if len(deciding) else [])]
    base = alt.Chart().encode(
        x=x,
        y=alt.Y("height:Q", title="Share of signal, square-root scale")
        .scale(type="sqrt", domain=[-1.05 * table["share"].max(), 1.3 * table["share"].max()], nice=False)
        .axis(labelExpr="format(abs(datum.value), '~%')", values=[-0.8, -0.4, -0.1, 0, 0.1, 0.4, 0.8]),
        tooltip=tips("spectrum") + _peak_tips(table),
    )
    color = alt.Color("kind:N", legend=top_legend(values=kinds, symbolType="stroke"))
    color = color.scale(domain=list(_COLORS), range=list(_COLORS.values()))
    noted = base.transform_filter("datum.note != ''").encode(text="note:N")
    layers = [
        base.mark_rule(strokeWidth=2 if len(own) > 60 else 6).encode(y2=alt.datum(0), color=color),
        noted.mark_text(baseline="bottom", dy=-3, fontSize=11),
    ]

    def panel(other: pd.DataFrame) -> Chart:
        rows = pd.concat([own, other.assign(height=-other["share"], kind=_OTHER, note="")])
        title = alt.Title(f"Below the axis: {other['spectrum'].iloc[0]}", anchor="start", limit=width - AXIS)
        return alt.LayerChart(data=rows[rows["share"] > 0], layer=layers, title=title, height=210, width=width - AXIS)

    return alt.vconcat(*map(panel, others), spacing=12)


def _deciding_notes(own: pd.DataFrame, deciding: Sequence[str], room: float) -> dict[str, str]:
    """The m/z of each deciding peak that no taller stick stands beside."""
    return {
        row.peak: f"{abs(row.mz):.0f}"
        for row in own[own["peak"].isin(deciding)].itertuples()
        if row.share >= own["share"][(own["mz"] - row.mz).abs() < room].max()
    }
