"""Text for the page: users' words kept as they are, and counts and durations in plain language."""

import re

from spms.ui.access import visible

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit looks for links, :emoji:, :material/icons: and arrows after Markdown's escapes are resolved.
_LATE_SYNTAX = re.compile(r"(?<=[:@])(?=\S)|(?<=www)(?=\.)|(?<=[-<>~])(?=[-=>])", re.IGNORECASE)
_BREAK = ":small[]"  # an empty element: it parts the text for Streamlit, and adds nothing to what is copied


def plain(text: object) -> str:
    """`text` for an element that renders Markdown: it reads the same, on one line, and formats nothing."""
    pieces = _LATE_SYNTAX.split(" ".join(str(text).split()))
    return _BREAK.join(_PUNCTUATION.sub(r"\\\g<0>", piece) for piece in pieces)


def reads_as(typed: str, text: str) -> bool:
    """Whether `typed` is `text` as a page shows it."""
    return plain(visible(typed)) == plain(text)


def duration(seconds: float) -> str:
    """An estimate, rounded so that it does not flicker."""
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
