"""Which GPU spms uses, found without loading torch."""

import ctypes
import os
import sys
from functools import cache

MIN_GPU_BYTES = 7_500_000_000  # a card of 8 GB; a smaller one holds too few workers to be worth using


def cuda_device() -> str | None:
    """The GPU that SPMS_DEVICE names, else the first unless it is small.

    Only the card's size counts, never its free memory or the number of workers, since the device shapes results.
    """
    if named := os.environ.get("SPMS_DEVICE"):
        return named if named.startswith("cuda") and card_bytes(named) else None
    return "cuda" if card_bytes("cuda") >= MIN_GPU_BYTES else None


@cache
def card_bytes(device: str) -> int:
    """The memory of "cuda" or "cuda:N", among the cards that CUDA_VISIBLE_DEVICES shows; 0 if there is no such card."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        number = int(device.partition(":")[2] or 0)
    except (OSError, ValueError):
        return 0
    card, size = ctypes.c_int(), ctypes.c_size_t(0)
    if driver.cuInit(0) == 0 and driver.cuDeviceGet(ctypes.byref(card), number) == 0:
        driver.cuDeviceTotalMem_v2(ctypes.byref(size), card)
    return size.value
