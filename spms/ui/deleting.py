"""Deleting a dataset or an imported model, once the user has typed its name."""

import streamlit as st

from spms.ui.text import plain, reads_as
from spms.ui.view import View, errors_inline
from spms.workspace.deleting import consequences, delete


def delete_form(view: View, button: str) -> None:
    name = view.require_dataset()
    st.markdown(plain(consequences(view.workspace, name)))
    form = st.form(f"delete_{name}", border=False, clear_on_submit=True, enter_to_submit=False)
    with form, st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input("Type its name to confirm", width=360)
        if not st.form_submit_button(button, icon=":material/delete:"):
            return
    if not reads_as(typed, name):
        st.error("That is not its name, so nothing was deleted.", icon=":material/error:")
        return
    with errors_inline():
        delete(view.workspace, name)
        st.rerun()
