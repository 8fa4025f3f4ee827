"""A stand-in for `start_workers` that trains in this process, and lists the tasks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from spms.jobs.workers import Workers


def in_this_process(tasks):
    class Listing(Workers):
        async def run(self, function, task, *arguments, **options):
            tasks.append(task)
            return await super().run(function, task, *arguments, **options)

    @contextmanager
    def start(data, placement, data_bytes):
        with ThreadPoolExecutor(1) as executor:
            yield Listing(placement, executor, lambda: 1, data)

    return start
