"""How far a job has come, and how long it has left."""

from collections import Counter, defaultdict
from collections.abc import Callable

Listener = Callable[[str, float, float | None], None]  # (step, fraction done, seconds left)


class Progress:
    """Counts pieces of work by kind. A kind's remaining pieces are taken to last as long as its finished ones."""

    def __init__(self, listener: Listener = lambda *_: None) -> None:
        self.noun = "pieces"  # what the job calls them
        self._listener = listener
        self._expected: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._fraction = 0.0
        self._step = ""
        self._left: float | None = None

    def expect(self, pieces: dict[str, int]) -> None:
        self._expected.update(pieces)

    def step(self, name: str) -> None:
        self._step = name
        self._tell()

    def skip(self, kind: str, n_pieces: int) -> None:
        """Pieces that were found finished."""
        self._expected[kind] -= n_pieces

    def advance(self, kind: str, n_pieces: int, seconds: float, n_workers: int) -> None:
        self._done[kind] += n_pieces
        self._seconds[kind] += seconds
        spent = sum(self._seconds.values())
        pace = {name: self._seconds[name] / n for name, n in self._done.items() if n}
        typical = spent / max(1, self._done.total())
        ahead = sum(n * pace.get(name, typical) for name, n in (self._expected - self._done).items())
        self._fraction = max(self._fraction, spent / max(spent + ahead, 1e-9))
        self._left = ahead / n_workers
        self._tell()

    def _tell(self) -> None:
        count = f": {min(self._done.total(), self._expected.total())} of {self._expected.total()} {self.noun}"
        self._listener(self._step + (count if self._expected.total() > 0 else ""), self._fraction, self._left)
