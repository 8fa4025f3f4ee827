"""Peak transforms. Each acts on one spectrum alone, so none can carry a statistic of other rows."""

import numpy as np
from numpy.typing import NDArray

TRANSFORMS = ("raw", "relative", "sqrt", "cbrt", "log")
_LOG_RANGE = 1000.0  # "log" is close to linear below a thousandth of the base peak


def transform(x: NDArray[np.float32], kind: str) -> NDArray[np.float32]:
    """Transform spectra and scale each to unit length. "raw" alone keeps the absolute intensities."""
    if kind == "raw":
        return x
    base_peak = x.max(axis=1, keepdims=True)
    z = np.divide(x, np.where(base_peak > 0, base_peak, 1), dtype=np.float32)
    if kind == "sqrt":
        np.sqrt(z, out=z)
    elif kind == "cbrt":
        np.cbrt(z, out=z)
    elif kind == "log":
        np.log1p(z * _LOG_RANGE, out=z)
    elif kind != "relative":
        raise ValueError(f"transform must be one of {TRANSFORMS}, got {kind!r}")
    length = np.sqrt(np.einsum("ij,ij->i", z, z))[:, None]
    z /= np.where(length > 0, length, 1)
    return z
