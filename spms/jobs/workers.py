"""Where tasks run: local processes, or a Dask cluster. Either way each worker receives the data once."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from spms.jobs import cluster
from spms.jobs.machine import affordable_workers, gpu_workers
from spms.models.base import Development
from spms.protocol.environment import check_software, software
from spms.protocol.tasks import Outcome, Task, run_task, uses_gpu

_NICE, _NICE_TRIES = 10, 50
_resident: Development  # in a local worker process


@dataclass(frozen=True)
class Placement:
    """No result depends on this."""

    n_workers: int | None = None  # local processes; by default one a core, as far as memory allows
    scheduler: str | None = None  # a Dask scheduler's address


@dataclass(frozen=True)
class Workers:
    executor: Executor
    size: Callable[[], int]  # a cluster's changes as its workers come and go
    data: Any  # a handle on the cluster's copy; None where each worker holds its own
    gpu_executor: Executor | None = None  # where the GPU has no room for all workers: those that may use it

    def submit(self, task: Task) -> Future[Outcome]:
        executor = self.gpu_executor if self.gpu_executor and uses_gpu(task.model) else self.executor
        return executor.submit(_run, self.data, task, software())


@contextmanager
def start_workers(data: Development, placement: Placement) -> Iterator[Workers]:
    if placement.scheduler:
        with cluster.connected(placement.scheduler, data) as (client, handle):
            yield Workers(client.get_executor(pure=False), lambda: cluster.n_threads(client), handle)
        return
    size = placement.n_workers or affordable_workers(data.x.nbytes)
    n_gpu = gpu_workers(data.x.nbytes) or size
    others, memory = set(multiprocessing.active_children()), _shared(data)
    pools = [
        ProcessPoolExecutor(n, multiprocessing.get_context("spawn"), _settle, (memory,))
        for n in ([size - n_gpu, n_gpu] if n_gpu < size else [size])
    ]
    try:
        yield Workers(pools[0], lambda: size, None, *pools[1:])
    finally:
        # Whatever still runs has nobody to report to, and waiting for it would hold up an error or Ctrl-C.
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        for pool in pools:
            pool.shutdown(cancel_futures=True)


def _run(data: Development | None, task: Task, jobs_software: dict[str, str]) -> Outcome:
    check_software(jobs_software)
    return run_task(_resident if data is None else data, task)


def _shared(data: Development) -> Any:
    """In shared memory: a large argument is piped to a new process, and that blocks for ever if the process dies."""
    packed = pickle.dumps(data)
    memory = multiprocessing.RawArray("B", len(packed))
    memoryview(memory).cast("B")[:] = packed
    return memory


def _settle(memory: Any) -> None:
    global _resident
    _resident = pickle.loads(memory)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _give_way()


def _give_way() -> None:
    """Pages come first. Linux may share the cores between sessions before it looks at a process's own priority."""
    with suppress(psutil.AccessDenied):  # its priority is lower already
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else _NICE)
    if sys.platform == "linux":
        os.setsid()
        for _ in range(_NICE_TRIES):
            try:
                Path("/proc/self/autogroup").write_text(str(_NICE), encoding="ascii")
            except BlockingIOError:  # the kernel takes ten such changes a second
                time.sleep(0.1)
                continue
            except OSError:  # it has no such groups
                pass
            return


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
