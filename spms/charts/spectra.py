"""Spectra as stick plots, on an m/z axis or over named channels."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spms.data.ions import candidate_ions
from spms.data.peaks import mass, sign

_STICK, _LABEL = "#3B8BC2", "#7F8590"  # both read on white and on black
_MAX_LABELS = 12


def spectrum_table(x: ArrayLike, peaks: Sequence[str], names: Sequence[str] | str) -> pd.DataFrame:
    """One row for each spectrum and peak. `x` is one dense spectrum or several, and `names` says what each is.

    `mz` is empty for a named channel, and negative for negative ions only where both polarities occur.
    """
    rows = np.atleast_2d(np.asarray(x, dtype=np.float64))  # (n_spectra, n_peaks)
    total = rows.sum(axis=1, keepdims=True)
    mz = np.array([mass(peak) for peak in peaks], dtype=np.float64)
    signs = np.array([sign(peak) for peak in peaks])
    if {"-", "+"} <= set(signs):
        mz[signs == "-"] *= -1
    return pd.DataFrame(
        {
            "spectrum": np.repeat([names] if isinstance(names, str) else list(names), len(peaks)),
            "peak": np.tile(peaks, len(rows)),
            "mz": np.tile(mz, len(rows)),
            "ions": np.tile([candidate_ions(peak) for peak in peaks], len(rows)),
            "intensity": rows.ravel(),
            "share": np.divide(rows, total, out=np.zeros_like(rows), where=total > 0).ravel(),
        }
    )


def sticks(table: pd.DataFrame) -> alt.VConcatChart:
    """A panel for each spectrum of a `spectrum_table`. Its tallest peaks carry their likeliest ion."""
    spectra = table.groupby("spectrum", sort=False)
    height = 240 if len(spectra) == 1 else 150
    return alt.vconcat(*(_panel(str(name), rows, height) for name, rows in spectra), spacing=12)


def _panel(name: str, rows: pd.DataFrame, height: int) -> alt.LayerChart:
    on_mz = bool(rows["mz"].notna().all())
    if on_mz:
        polarity = {"-": " of negative ions", "+": " of positive ions"}.get(
            "".join({*map(sign, rows["peak"])}), ""
        )
        domain = [min(0, rows["mz"].min() * 1.03), rows["mz"].max() * 1.02 + 1]
        x = (
            alt.X("mz:Q", title=f"m/z{polarity}")
            .scale(domain=domain, nice=False)
            .axis(format="d", grid=False)
        )
    else:
        x = alt.X("peak:N", title="Channel").scale(domain=rows["peak"].tolist())
        x = x.axis(labelAngle=0 if rows["peak"].str.len().sum() < 90 else -60, labelOverlap=len(rows) > 70)
    found = rows[rows["share"] > 0]
    found = found.assign(note=_notes(found, np.ptp(rows["mz"]) + 1) if on_mz else "")
    top = rows["share"].max() * (1 + 40 / height) or 1  # room for a label of two lines
    y = (
        alt.Y("share:Q", title="Share of signal")
        .scale(domain=[0, top], nice=False)
        .axis(format="~%", tickCount=4)
    )
    tooltip = [
        alt.Tooltip("peak:N", title="m/z" if on_mz else "Channel"),
        *([alt.Tooltip("ions:N", title="Candidate ions")] if found["ions"].any() else []),
        alt.Tooltip("share:Q", title="Share of signal", format=".1%"),
        alt.Tooltip("intensity:Q", title="Intensity", format=".4~g"),
    ]
    base = alt.Chart().encode(x=x, y=y, tooltip=tooltip)
    return alt.LayerChart(
        found.drop(columns="spectrum"),
        layer=[
            base.mark_rule(color=_STICK, strokeWidth=2 if len(rows) > 60 else 6).encode(y2=alt.datum(0)),
            base.mark_text(
                color=_LABEL, baseline="bottom", dy=-16, fontSize=11, lineBreak="\n", lineHeight=13
            )
            .encode(text="note:N")
            .transform_filter("datum.note != ''"),
        ],
        title=alt.Title(name, anchor="start", fontSize=13, limit=700),
        height=height,
    )


def _notes(found: pd.DataFrame, span: float) -> list[str]:
    """Labels for the tallest peaks that have room: no taller stick runs through one, and no two touch."""
    mz, share = found["mz"].to_numpy(), found["share"].to_numpy()
    notes, labeled = [""] * len(found), np.zeros(len(found), dtype=bool)
    for index in np.argsort(-share):
        if labeled.sum() == _MAX_LABELS or share[index] < 0.03 * share.max():
            break
        distance, above = np.abs(mz - mz[index]) / span, (share - share[index]) / share.max()
        if not ((distance < 0.016) & (above > 0) | labeled & (distance < 0.045) & (above < 0.3)).any():
            ion = found["ions"].iloc[index].split(" / ")[0]
            notes[index], labeled[index] = f"{ion}\n{abs(mz[index]):.0f}", True
    return notes
