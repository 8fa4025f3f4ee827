from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from spms.protocol import runner, workers


def in_this_process(kind):
    @contextmanager
    def start(data, placement):
        with ThreadPoolExecutor(1) as executor:
            yield kind(executor, 1, data)

    return start


@pytest.fixture
def trained(monkeypatch):
    """Runs fits in this process, which spares each test the workers' start, and lists them."""
    tasks = []

    class Listing(workers.Workers):
        def submit(self, task):
            tasks.append(task)
            return super().submit(task)

    monkeypatch.setattr(runner, "start_workers", in_this_process(Listing))
    return tasks
