"""What this machine offers a job: cores, memory and a GPU."""

from contextlib import suppress
from pathlib import Path

import psutil
from joblib import cpu_count

from spms import gpu

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_WORKER_BYTES = 1_500_000_000  # a worker's libraries and caches; on a GPU, its CUDA context and kernels


def affordable_workers(data_bytes: int) -> int:
    """One a core, as far as the memory of the machine and of a SLURM job or container allows."""
    memory = min([psutil.virtual_memory().available, *_cgroup_limits()])
    return max(1, min(int(cpu_count(only_physical_cores=True)), _room(memory, data_bytes)))


def gpu_workers(data_bytes: int) -> int | None:
    """How many workers may use the GPU at once; None without one. Room is left for the job itself and a display."""
    device = gpu.cuda_device()
    return max(1, _room(gpu.card_bytes(device) - _WORKER_BYTES, data_bytes)) if device else None


def _room(memory: int, data_bytes: int) -> int:
    return memory // (_WORKER_BYTES + data_bytes)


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
