"""A stand-in for `start_workers` that trains in this process, and lists the tasks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from spms.jobs.workers import Workers


def in_this_process(tasks):
    class Listing(Workers):
        def submit(self, task):
            tasks.append(task)
            return super().submit(task)

    @contextmanager
    def start(data, placement):
        with ThreadPoolExecutor(1) as executor:
            yield Listing(executor, lambda: 1, data)

    return start
