"""Text for the page: users' words kept as they are, and counts and durations in plain language."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit looks for links, :emoji:, :material/icons: and arrows after Markdown's escapes are resolved.
_LATE_SYNTAX = re.compile(r"(?<=[:@])(?=\S)|(?<=www)(?=\.)|(?<=[-<>~])(?=[-=>])", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def plain(text: object) -> str:
    """`text` for an element that renders Markdown: it reads the same, on one line, and formats nothing."""
    line = _LATE_SYNTAX.sub(_WORD_JOINER, " ".join(str(text).split()))
    return _PUNCTUATION.sub(r"\\\g<0>", line)


def reads_as(typed: str, text: str) -> bool:
    """Whether `typed` is `text`, allowing for what `plain` adds to text that is copied from a page."""
    return plain(typed.replace(_WORD_JOINER, "")) == plain(text)


def duration(seconds: float) -> str:
    """An estimate, rounded so that it does not flicker."""
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
