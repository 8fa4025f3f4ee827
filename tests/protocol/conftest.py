from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from spms.protocol import runner, workers


@pytest.fixture
def trained(monkeypatch):
    """Runs fits in this process, which spares each test the workers' start, and lists them."""
    tasks = []

    class Listing(workers.Workers):
        def submit(self, task):
            tasks.append(task)
            return super().submit(task)

    @contextmanager
    def start(data, placement):
        with ThreadPoolExecutor(1) as executor:
            yield Listing(executor, 1, data)

    monkeypatch.setattr(runner, "start_workers", start)
    return tasks
