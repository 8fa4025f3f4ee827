"""Buttons and dialogs that act: a click is never lost to a refresh, and applies to what the page showed."""

import time
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Concatenate, NoReturn

import streamlit as st

from spms.errors import UserError
from spms.ui.session.view import View, errors_inline
from spms.ui.text import plain

_DIALOG, _REFUSAL = "dialog", "refusal"  # keys of the session state
_TIME_TO_READ = 10  # seconds for which a refusal outlasts a refresh


def action_button(label: str, action: Callable[[], object], **button: Any) -> None:
    """A button whose `action` was fixed when it was drawn.

    The value that `st.button` returns is gone if the page runs again before the script has reached it, and by
    then the script may be looking at another dataset. A callback runs first.
    """
    st.button(label, on_click=attempt, args=(action,), **button)


def attempt(action: Callable[[], object]) -> None:
    """For a callback, which has no place on the page: a refusal is kept for `show_refusal`."""
    st.session_state.pop(_REFUSAL, None)
    try:
        action()
    except (UserError, OSError) as error:
        st.session_state[_REFUSAL] = str(error), None


def show_refusal() -> None:
    place = st.empty()  # always one element, so that what follows keeps its place
    if _REFUSAL in st.session_state:
        message, until = st.session_state[_REFUSAL]
        st.session_state[_REFUSAL] = message, (until := until or time.monotonic() + _TIME_TO_READ)
        if time.monotonic() < until:
            place.error(plain(message), icon=":material/error:")


def dialog[**Arguments](
    title: str,
) -> Callable[[Callable[Concatenate[View, Arguments], None]], Callable[Concatenate[View, Arguments], None]]:
    """Turn a function that draws a dialog into an action that opens it. It stays open until it is closed."""

    def decorate(content: Callable[Concatenate[View, Arguments], None]) -> Callable[Concatenate[View, Arguments], None]:
        @wraps(content)
        def open_it(view: View, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
            st.session_state[_DIALOG] = title, view, partial(content, view, *args, **kwargs)

        return open_it

    return decorate


def dialog_is_open() -> bool:
    return _DIALOG in st.session_state


def show_dialog() -> None:
    if not dialog_is_open():
        return
    title, view, content = st.session_state[_DIALOG]

    @st.dialog(title, width="medium", on_dismiss=forget_dialog)
    def draw() -> None:
        if not dialog_is_open() or not view.operator:  # the second half of a double click, or a sign-out
            close_dialog()
        with errors_inline():
            view.shown.require_dataset(view.workspace)
            content()

    draw()


def forget_dialog() -> None:
    st.session_state.pop(_DIALOG, None)


def close_dialog() -> NoReturn:
    forget_dialog()
    st.rerun()
