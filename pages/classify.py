"""Label uploaded spectra with a model of a read round, or an imported one."""

import streamlit as st

from spms.classify.sentences import SMOKE
from spms.ui.classify.classified import classified, example_file, show_results
from spms.ui.classify.classifier import choose_classifier, import_model_form, model_tab
from spms.ui.session.uploads import forget, identity, sources
from spms.ui.shell import page

view = page("Classify", shows_trials=False)
left, right = st.columns([3, 2])
with right:
    classifier = choose_classifier(view)
if classifier is None:
    import_model_form(view)
    view.require_read()
    st.stop()

uploaded = left.file_uploader(
    "Spectra to classify", accept_multiple_files=True, key="to_classify",
    help="Uploads stay in your session: they are not saved, and no one else sees them.",
)  # fmt: skip
with right, st.container(horizontal=True, vertical_alignment="center"):
    if classifier.view.simulated and not view.simulated:
        st.badge("Trained on simulated data", color="orange")
    files = sources(uploaded) or example_file(classifier)

notice = st.empty()  # always one element, so that what follows keeps its state from model to model
if classifier.model.smoke:
    notice.warning(SMOKE, icon=":material/warning:")

if files:
    show_results(classifier, classified(classifier, files, identity(uploaded)))
else:
    forget()
    model_tab(classifier)
    import_model_form(view)
