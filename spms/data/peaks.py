"""Peak names. Canonical forms: "-46" and "+46", "46" where polarity is unknown, or a channel's own name."""

import re


def mass(peak: str) -> int | None:
    """The unsigned m/z of a canonical peak name; None for a named channel."""
    return abs(int(peak)) if re.fullmatch(r"[+-]?[0-9]+", peak) else None
