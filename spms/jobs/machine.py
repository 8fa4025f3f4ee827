"""What this machine offers a job: cores, memory and a GPU."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from joblib import cpu_count

from spms.neural import MIN_GPU_BYTES

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_WORKER_BYTES = 1_500_000_000  # a worker's libraries and caches; on a GPU, its CUDA context and kernels
_DATA_COPIES = 4


def affordable_workers(data_bytes: int) -> int:
    """One a core, as far as the memory of the machine and of a SLURM job or container allows."""
    memory = min([psutil.virtual_memory().available, *_cgroup_limits()])
    return max(1, min(int(cpu_count(only_physical_cores=True)), _room(memory, data_bytes)))


def gpu_workers(data_bytes: int) -> int | None:
    """How many workers may use the GPU at once; None without one. Room is left for the job itself and a display."""
    device = cuda_device()
    return max(1, _room(_card_bytes(device) - _WORKER_BYTES, data_bytes)) if device else None


def cuda_device() -> str | None:
    """The GPU that SPMS_DEVICE names, else the first unless it is small. It is found without loading torch.

    Only the card's size counts, never its free memory or the number of workers, since the device shapes results.
    """
    if named := os.environ.get("SPMS_DEVICE"):
        return named if named.startswith("cuda") and _card_bytes(named) else None
    return "cuda" if _card_bytes("cuda") >= MIN_GPU_BYTES else None


def _room(memory: int, data_bytes: int) -> int:
    return memory // (_WORKER_BYTES + _DATA_COPIES * data_bytes)


@cache
def _card_bytes(device: str) -> int:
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


def _cgroup_limits() -> list[int]:
    """SLURM sets its limit on a group above the process's own, and psutil sees none of them."""
    limits = []
    for line in OWN_CGROUPS.read_text(encoding="utf-8").splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                file = CGROUPS / controller / folder / ("memory.limit_in_bytes" if controller else "memory.max")
                limits.append(int(file.read_bytes()))
    return limits
