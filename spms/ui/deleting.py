"""Deleting a dataset or an imported model, once the user has typed its name."""

from functools import partial
from pathlib import Path

import streamlit as st

from spms.api.datasets import delete
from spms.errors import UserError
from spms.protocol.shown import Changed, deleted
from spms.ui.actions import attempt
from spms.ui.session.view import View
from spms.ui.text import plain, reads_as
from spms.workspace.deleting import consequences
from spms.workspace.models import imported_models


def delete_form(view: View, button: str) -> None:
    name = view.require_dataset()
    st.markdown(plain(consequences(view.workspace, name)))
    model = imported_models(view.workspace).get(name)
    key = f"delete_{model.stem if model else view.dataset_id}"  # a name typed for one is not there for its namesake
    form = st.form(key, border=False, clear_on_submit=True, enter_to_submit=False)
    with form, st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("Type its name to confirm", width=360, key=f"{key}_typed")
        action = partial(_delete, view, name, model, f"{key}_typed")
        st.form_submit_button(button, icon=":material/delete:", on_click=attempt, args=(action,))


def _delete(view: View, name: str, model: Path | None, typed_key: str) -> None:
    if not reads_as(st.session_state[typed_key], name):
        raise UserError("That is not its name, so nothing was deleted.")
    with view.workspace.locked(write=True):
        if model is None:
            view.shown.require_round(view.workspace)
        elif (now := imported_models(view.workspace).get(name)) != model:
            raise Changed(deleted(name, namesake=now is not None))
        delete(name, workspace=view.workspace)
