"""Where work runs: local processes, or a Dask cluster. Either way each worker receives the shared data once."""

import asyncio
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
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from spms.errors import UserError
from spms.jobs import cluster
from spms.jobs.machine import affordable_workers, gpu_workers

_NICE, _NICE_TRIES = 10, 50
_SPAWNING = threading.Lock()
_resident: Any = None  # the shared data, in a local worker process


@dataclass(frozen=True)
class Placement:
    """Where a job runs. No result depends on this."""

    n_workers: int | None = None  # local processes; by default one a core, as far as memory allows
    scheduler: str | None = None  # a Dask scheduler's address
    from_dashboard: bool = False  # in a process of its own, with arguments that come from the workspace
    cancelled: threading.Event = field(default_factory=threading.Event, compare=False)

    def check_not_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise UserError("The job was cancelled from the dashboard. Its finished work is kept.")


@dataclass(frozen=True)
class Workers:
    placement: Placement
    executor: Executor
    size: Callable[[], int]  # a cluster's changes as its workers come and go
    data: Any  # a handle on the cluster's copy; None where each worker holds its own
    gpu_executor: Executor | None = None  # where the GPU has no room for all workers: those that may use it

    async def run[T](
        self, function: Callable[..., T], *arguments: Any, uses_gpu: Callable[[], bool] = lambda: False
    ) -> T:
        """Return or raise what `function(data, *arguments)` does in a worker. Lost workers raise UserError.

        `uses_gpu` is asked only where the answer matters, since it may have to load a library.
        """
        executor = self.gpu_executor if self.gpu_executor and uses_gpu() else self.executor
        call = cloudpickle.dumps((function, arguments))  # it carries what a script or a notebook defines
        with self._explaining():
            result = asyncio.wrap_future(executor.submit(_call, self.data, call))
        try:
            while not result.done():
                self.placement.check_not_cancelled()
                await asyncio.wait([result], timeout=0.5)
        finally:
            result.cancel()
        with self._explaining():
            return pickle.loads(result.result())

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except _Raised as raised:
            raise raised.args[0] from raised.__cause__
        except (Exception, asyncio.CancelledError) as error:  # Dask cancels the work of a lost scheduler
            cause, advice = f"The workers were lost ({type(error).__name__}: {error})", ""
            if not self.placement.scheduler:
                advice = " If memory ran out, add a smaller --workers."
            elif isinstance(error, asyncio.CancelledError | OSError):
                cause = f"The scheduler at {self.placement.scheduler} was lost"
            else:
                advice = " The scheduler and every worker need the same spms as this machine, and enough memory."
            raise UserError(f"{cause}. Finished work is kept, and the same command resumes.{advice}") from error


@contextmanager
def start_workers(data: object, placement: Placement, data_bytes: int) -> Iterator[Workers]:
    """`data_bytes` is the memory that one worker needs for its work, besides its libraries."""
    if placement.scheduler:
        with cluster.connected(placement.scheduler, data) as (client, handle):
            yield Workers(placement, client.get_executor(pure=False), lambda: cluster.n_threads(client), handle)
        return
    size = placement.n_workers or affordable_workers(data_bytes)
    n_gpu = gpu_workers(data_bytes) or size
    memory = _shared(data)
    pools = [
        _Processes(n, multiprocessing.get_context("spawn"), _settle, (memory,))
        for n in ([size - n_gpu, n_gpu] if n_gpu < size else [size])
    ]
    try:
        yield Workers(placement, pools[0], lambda: size, None, *pools[1:])
    finally:
        # Whatever still runs has nobody to report to, and waiting for it would hold up an error or Ctrl-C.
        for pool in pools:
            pool.kill_workers()


class _Processes(ProcessPoolExecutor):
    """Its processes do not run the caller's script again, so that needs no `if __name__ == "__main__"`.

    They start in `submit`, and leave alone a main module that is named as a package's is. loky's pool does not
    serve: it restarts a worker that has grown by 300 MB, as loading torch makes it.
    """

    def submit[T](self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        with _SPAWNING:
            main = sys.modules["__main__"]
            own, main.__spec__ = main.__spec__, ModuleSpec("__main__", None)
            try:
                return super().submit(function, *arguments, **keywords)
            finally:
                main.__spec__ = own


class _Raised(Exception):
    """Holds the function's own error, to tell it from a failure of the workers."""


def _call(data: Any, call: bytes) -> bytes:
    function, arguments = pickle.loads(call)
    try:
        return cloudpickle.dumps(function(_resident if data is None else data, *arguments))
    except Exception as error:
        raise _Raised(error) from error


def _shared(data: object) -> Any:
    """In shared memory: a large argument is piped to a new process, and that blocks for ever if the process dies."""
    packed = cloudpickle.dumps(data)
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
        with suppress(OSError):  # the kernel has no such groups
            for _ in range(_NICE_TRIES):
                with suppress(BlockingIOError):  # it takes ten such changes a second
                    Path("/proc/self/autogroup").write_text(str(_NICE), encoding="ascii")
                    return
                time.sleep(0.1)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
