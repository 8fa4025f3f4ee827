"""What this machine offers a job: cores, memory and a GPU."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from joblib import cpu_count

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_WORKER_BYTES = 1_500_000_000  # a worker's libraries and caches; on a GPU, its CUDA context and kernels
_DATA_COPIES = 4


def affordable_workers(data_bytes: int) -> int:
    """One a core, as far as the memory of the machine, of its GPU and of a SLURM job or container allows."""
    memory = min([psutil.virtual_memory().available, *_cgroup_limits(), *_gpu_memory()])
    return max(1, min(int(cpu_count(only_physical_cores=True)), memory // (_WORKER_BYTES + _DATA_COPIES * data_bytes)))


def cuda_device() -> str | None:
    """The GPU that SPMS_DEVICE names, else the first; None without one. It is found without loading torch."""
    device = os.environ.get("SPMS_DEVICE") or "cuda"
    return device if device.startswith("cuda") and _driver_has_device() else None


@cache
def _driver_has_device() -> bool:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int(0)  # of those that CUDA_VISIBLE_DEVICES shows
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


def _gpu_memory() -> list[int]:
    if not (device := cuda_device()):
        return []
    import torch

    return [torch.cuda.get_device_properties(device).total_memory] if torch.cuda.is_available() else []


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
