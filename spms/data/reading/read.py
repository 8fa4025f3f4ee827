"""Wide CSV and Parquet tables to spectra."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from spms.data.peaks import align, in_order, parse_mz
from spms.data.reading.options import DEFAULTS, ReadOptions, Source, Upload
from spms.data.spectra import Column, Spectra
from spms.errors import UserError


def iter_spectra(source: Source | pd.DataFrame, options: ReadOptions = DEFAULTS) -> Iterator[Spectra]:
    if isinstance(source, pd.DataFrame):
        name, frame = "table", source.rename(columns=str).reset_index(drop=True)
    else:
        name = source.name
        file = io.BytesIO(source.data) if isinstance(source, Upload) else source
        try:
            parquet = name.endswith(".parquet")
            frame = pd.read_parquet(file) if parquet else pd.read_csv(file, dtype=str, keep_default_na=False)
        except (OSError, ValueError) as error:
            raise UserError(f"{name}: {error}") from error
    named = {}
    for column in frame.columns:
        if mz := parse_mz(column):
            named[f"{mz[0]}{round(mz[1])}"] = column
        elif re.fullmatch(r"[A-Z][a-z]?|f_\d+", column):
            named[column] = column
    peaks = in_order(named)
    x = frame[[named[peak] for peak in peaks]].replace("", "0").to_numpy(np.float64).clip(0)
    metadata = frame.drop(columns=list(named.values()))
    label = Path(name).stem if options.label_from_filename else metadata.get(options.label or "label", "")
    particles = pd.DataFrame(
        {
            "particle_id": metadata.get("id", [f"{name}:{row + 1}" for row in frame.index]),
            "label": label,
            "time": pd.to_datetime(metadata.get("time", pd.NaT)),
            "size": pd.to_numeric(metadata.get("size_um", np.nan)),
        }
    ).fillna({"label": ""})
    columns = tuple(Column(name, c, "metadata" if c in metadata else "peak", "by its name") for c in frame)
    yield Spectra(x, peaks, particles, metadata, columns)


def read_spectra(
    sources: Sequence[Source], options: ReadOptions = DEFAULTS, *, unlabeled: Sequence[Source] = ()
) -> Spectra:
    parts = [part for source in (*sources, *unlabeled) for part in iter_spectra(source, options)]
    for part in parts[len(sources) :]:
        part.particles["label"] = ""
    peaks = in_order(peak for part in parts for peak in part.peaks)
    return Spectra(
        np.concatenate([align(part, peaks, missing_as_zero=options.missing_as_zero).x for part in parts]),
        peaks,
        pd.concat([part.particles for part in parts], ignore_index=True),
        pd.concat([part.metadata for part in parts], ignore_index=True),
        tuple(column for part in parts for column in part.columns),
    )
