"""Running a coroutine from any thread, also a notebook's, which has an event loop of its own."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any


def run_coroutine[Result](coroutine: Coroutine[Any, Any, Result]) -> Result:
    """As `asyncio.run`, on a thread of its own. Ctrl-C cancels the coroutine."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def run() -> Result:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:  # which ends the tasks that are left
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            future = thread.submit(run)
            while not future.done():
                wait([future], timeout=0.2)  # on Windows, Ctrl-C does not end a wait
        except KeyboardInterrupt:
            if not task.done():
                loop.call_soon_threadsafe(task.cancel)
            raise
    return future.result()
