"""What surrounds every page: navigation, the sidebar, the title and the handling of errors."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from spms.errors import UserError
from spms.paths import ROOT
from spms.report.terms import Terms
from spms.ui.actions import forget_dialog, show_dialog, show_refusal
from spms.ui.session.selection import url_choice
from spms.ui.session.uploads import forget
from spms.ui.session.view import View, errors_inline
from spms.ui.session.visitor import admit
from spms.ui.sidebar import sidebar
from spms.ui.text import plain
from spms.workspace.database import Workspace, WorkspaceBusy

__all__ = ["PAGES", "View", "page", "run", "url_choice"]

PAGES = {  # script in pages/: title
    "overview": "Overview",
    "data": "Data",
    "comparison": Terms().versus,  # follows the selected round
    "curves": "Training curves",
    "calibration": "Calibration",
    "classes": "Classes",
    "tuning": "Tuning",
    "protocol": "Protocol",
    "studies": "Studies",
    "classify": "Classify",
}

# Inline, and the pages have no icons of their own: a browser fetches a Material icon for its tab from Google.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">'
    '<path d="M2 15V8M6 15V1M10 15v-4M14 15V5" stroke="#3893D0" stroke-width="2"/></svg>'
)
_SIMULATED = (
    ":orange-badge[:material/science: Simulated data] "
    ":small[These spectra come from a simulator. No figure here is a measurement.]"
)
_SMOKE = (
    ":red-badge[:material/timer: Smoke round] "
    ":small[Round {} only shows that everything runs. Its scores mean nothing, and it gives no verdict.]"
)


def run() -> None:
    """Run the page that the browser asks for."""
    current = _navigation()
    with errors_inline():
        try:
            current.run()
        except WorkspaceBusy as busy:
            st.warning(f"{plain(busy)} Jobs wait and lose nothing.", icon=":material/lock:")
            _rerun_when_free()


def page(title: str, *, shows_trials: bool = True) -> View:
    """The first call of every page script: stops all but admitted visitors, and draws all but the page's own content.

    The page runs again when results arrive; without `shows_trials`, not for each trial of a search.
    """
    # A fresh server runs a script of pages/ without app.py until st.navigation has been called once.
    if "navigation" not in st.session_state:
        _navigation()
        st.rerun()
    heading = st.empty()
    _name(title, heading)
    visitor = admit()
    if st.session_state.get("page") != title:  # the other page's uploads went with their widgets
        st.session_state["page"] = title
        forget()
        forget_dialog()
    with st.sidebar:
        view = sidebar(visitor, shows_trials=shows_trials)
    if view.terms.versus != _shown(PAGES["comparison"]):  # known only now, to an admitted visitor
        st.session_state["versus"] = view.terms.versus
        _navigation()
        _name(title, heading)
    # Always one element, so that what follows keeps its place and its state when the banner comes or goes.
    banner = st.empty()
    marks = [_SIMULATED] if view.simulated else []
    if view.round and view.round.smoke:
        marks.append(_SMOKE.format(view.round.number))
    if marks:
        banner.markdown("  \n".join(marks))
    show_dialog()
    show_refusal()
    return view


def _shown(title: str) -> str:
    return str(st.session_state.get("versus", title)) if title == PAGES["comparison"] else title


def _name(title: str, heading: DeltaGenerator) -> None:
    st.set_page_config(f"{_shown(title)} · spms", _ICON, layout="wide")
    heading.title(plain(_shown(title)), anchor=False)


def _navigation() -> st.Page:
    st.session_state["navigation"] = True
    home, *others = (
        st.Page(
            ROOT / "pages" / f"{stem}.py",
            title=plain(_shown(title)),
            url_path="home" if stem == "overview" else stem,
            default=stem == "overview",
        )
        for stem, title in PAGES.items()
    )

    def overview() -> None:  # Streamlit serves the default page at / alone
        st.switch_page(home, query_params=st.query_params.to_dict())

    return st.navigation([home, *others, st.Page(overview, visibility="hidden")], expanded=True)


@st.fragment(run_every=1)
def _rerun_when_free() -> None:
    try:
        Workspace(wait=False)
    except WorkspaceBusy:
        return
    except UserError:  # the page says why
        pass
    st.rerun()
