"""Where tasks run: local processes, or a Dask cluster. Either way each worker receives the data once."""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from spms.errors import UserError
from spms.machine import affordable_workers
from spms.models.base import Development
from spms.protocol.tasks import Outcome, Task, run_task

log = logging.getLogger(__name__)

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

    def submit(self, task: Task) -> Future[Outcome]:
        return self.executor.submit(_run, self.data, task)


@contextmanager
def start_workers(data: Development, placement: Placement) -> Iterator[Workers]:
    if placement.scheduler:
        with _cluster(data, placement.scheduler) as workers:
            yield workers
        return
    size = placement.n_workers or affordable_workers(data.x.nbytes)
    others = set(multiprocessing.active_children())
    executor = ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _settle, (_shared(data),))
    try:
        yield Workers(executor, lambda: size, None)
    finally:
        # Whatever still runs has nobody to report to, and waiting for it would hold up an error or Ctrl-C.
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        executor.shutdown(cancel_futures=True)


@contextmanager
def _cluster(data: Development, address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError('--scheduler needs Dask. In the spms folder, run: pip install ".[cluster]"') from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        # As a task's result the data stays with the scheduler too, so that it outlives any loss of workers.
        with warnings.catch_warnings(action="ignore"):  # that the task is large
            handle = client.submit(_identity, data, pure=False)
        if not client.nthreads():
            log.info("The scheduler at %s has no workers yet. The job waits for them.", address)
        # Dask's memory manager drops an idle worker's copy of the data, which would be sent again for each batch.
        managed = client.amm.running()
        client.amm.stop()
        try:
            yield Workers(client.get_executor(pure=False), lambda: max(1, sum(client.nthreads().values())), handle)
        finally:
            if managed and client.status == "running":
                with suppress(OSError):  # the scheduler has just gone
                    client.amm.start()


def _identity(data: Development) -> Development:
    return data


def _run(data: Development | None, task: Task) -> Outcome:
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
