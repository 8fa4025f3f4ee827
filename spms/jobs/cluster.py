"""A job's connection to a Dask cluster, whose workers share no disk with it and may come and go."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module

lazy from distributed import Client, Future

from spms.errors import UserError

log = logging.getLogger(__name__)

_PATIENCE = 3  # seconds for an answer that the job can do without; a frozen scheduler must not hold up Ctrl-C


@contextmanager
def connected(address: str, data: object) -> Iterator[tuple[Client, Future[object]]]:
    """The client, and a handle on the cluster's copy of the data."""
    try:
        import_module("distributed")  # now, since it sets the levels of its loggers
    except ImportError as error:
        command = 'pip install -c requirements.lock ".[cluster]"'
        raise UserError(f"--scheduler needs Dask. In the spms folder, run: {command}") from error
    for name in ("distributed", "distributed.client"):  # they log a lost scheduler as tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from error
    with client, ExitStack() as afterwards:
        # Dask's memory manager drops an idle worker's copy of the data, which each batch would then send again.
        if client.amm.running():
            client.amm.stop()
            afterwards.callback(_briefly, client.amm.start)
        # As a task's result the data stays with the scheduler too, so that it outlives any loss of workers.
        with warnings.catch_warnings(action="ignore"):  # that the task is large
            handle = client.submit(_identity, data, pure=False)
        if not client.nthreads():
            log.info("The scheduler at %s has no workers yet. The job waits for them.", address)
        yield client, handle


def n_threads(client: Client) -> int:
    """At this moment, for an estimate of the time left."""
    threads: dict[str, int] = {}
    _briefly(lambda: threads.update(client.nthreads()))
    return max(1, sum(threads.values()))


def _briefly(request: Callable[[], object]) -> None:
    """Ask the scheduler for something that the job can do without. Dask's public calls have no time limit."""

    def ask() -> None:
        with suppress(Exception):  # a lost scheduler is reported by the work itself
            request()

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(_PATIENCE)


def _identity(data: object) -> object:
    return data
