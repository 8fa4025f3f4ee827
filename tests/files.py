"""The same spectra in every layout and container, and the makings of bad files."""

import gzip
import io

import numpy as np
import pandas as pd
from scipy import io as matlab
from scipy import sparse

MAGIC = [b"", b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"\x93NUMPY", b"id,time,46,62\n", b"id,mz,area\n"]
CELLS = [*',,,;\t\n\n\r" .-#', "1", "46", "0", "1e999", "id", "label", "time", "Fe", "Total", "1/2/2010", "é", "\0"]
MZ = [-12, -13, -14, -15]
EXAMPLE = np.array([[1.5, 0, 3, 4], [0, 2, 0, 1e9], [7, 0, 0, 1e-17]])


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def labels_of(x):
    return [("soot", "sea salt")[row % 2] for row in range(len(x))]


def wide(x):
    return pd.DataFrame(x, columns=MZ).rename(columns=str).assign(label=labels_of(x))


def files_of(x):
    table, labels = wide(x), labels_of(x)
    long = table.assign(particle=range(len(x))).melt(["particle", "label"], var_name="m/z", value_name="area")
    long["m/z"] = long["m/z"].astype(float) + 0.1
    cells = np.array(labels, object)
    return {
        "wide.csv": table.to_csv().encode(),
        "reversed.tsv": table.iloc[:, ::-1].to_csv(sep="\t", index=False).encode(),
        "spaces.txt": table.to_csv(sep=" ", index=False).encode(),
        "german.csv.gz": gzip.compress(table.to_csv(sep=";", decimal=",", float_format="%.17e").encode()),
        "wide.parquet": written(table.to_parquet),
        "wide.xlsx": written(table.to_excel),
        "long.csv": long.to_csv(index=False).encode(),
        "long.parquet": written(long.to_parquet),
        "named.npz": written(lambda file: np.savez_compressed(file, X=x, mz=MZ, y=labels)),
        "struct.mat": written(lambda file: matlab.savemat(file, {"s": {"data": x, "mz": MZ, "label": cells}})),
        "bare.txt": written(lambda file: np.savetxt(file, x)),
        "bare.npy": written(lambda file: np.save(file, x)),
        "bare.npz": written(lambda file: sparse.save_npz(file, sparse.csr_array(x))),
        "bare.mat": written(lambda file: matlab.savemat(file, {"a": x})),
    }
