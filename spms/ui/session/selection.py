"""Choices that pages share. Most live in the URL, so that a link shows the same view."""

from collections.abc import Callable, Iterable
from typing import Any

import streamlit as st

from spms.methods import DEFAULT_METHOD, METHODS
from spms.protocol.plan import PRESETS

_CHOSEN, _SHOWN = "url_chosen", "url_shown"  # keys of the session state


def url_choice[Option](
    label: str,
    options: Iterable[Option],
    *,
    key: str,
    format_func: Callable[[Any], str] = str,
    default: Option | None = None,
    on_change: Callable[[], None] | None = None,
    **selectbox: Any,
) -> Option:
    """A selectbox over at least one option, whose value is `?key=str(option)` and survives a change of page.

    Until the user chooses, it follows `default` as that changes; without one it starts on the first option.
    """
    by_text = {str(option): option for option in options}
    chosen, shown = st.session_state.setdefault(_CHOSEN, {}), st.session_state.setdefault(_SHOWN, {})
    linked = st.query_params.get(key)
    if linked is not None and linked != shown.get(key):  # a link, not what was written below
        chosen[key] = linked
    if default is None:
        chosen.setdefault(key, next(iter(by_text)))
    text = next(text for text in (chosen.get(key), str(default), *by_text) if text in by_text)
    shown[key] = text
    if linked != text:
        st.query_params[key] = text

    def changed() -> None:
        choose(key, st.session_state[widget])
        if on_change:
            on_change()

    widget = f"choice_{key}"
    st.session_state[widget] = text
    titles = {text: format_func(option) for text, option in by_text.items()}
    st.selectbox(label, titles, format_func=titles.__getitem__, key=widget, on_change=changed, **selectbox)
    return by_text[text]


def choose(key: str, option: object | None) -> None:
    """Set a `url_choice` from its next run on; None returns it to its default."""
    chosen = st.session_state.setdefault(_CHOSEN, {})
    if option is None:
        chosen.pop(key, None)
    else:
        chosen[key] = str(option)


def preset_choice(default: str) -> str:
    return st.segmented_control(
        "Preset", PRESETS, default=default, required=True, format_func=str.capitalize,
        help="How long each fit trains. Smoke only shows that everything runs: its scores mean nothing.",
    )  # fmt: skip


def method_choice(default: str) -> str:
    """`default` comes from a stored round, whose method may be gone."""
    method = st.segmented_control(
        "Method", METHODS, default=default if default in METHODS else DEFAULT_METHOD, required=True,
        format_func=lambda name: METHODS[name].title, help="The way of learning from unlabeled spectra that is tested.",
    )  # fmt: skip
    st.caption(METHODS[method].help)
    return method
