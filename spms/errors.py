"""The one error that users see as a message, without a traceback."""

from collections.abc import Sequence


class UserError(Exception):
    """Bad input or a refused request. The message names the file, the place, the cause and the way out."""


def abridged(names: Sequence[str], limit: int = 8) -> str:
    """Names for a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
