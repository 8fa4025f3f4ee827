"""Label uploaded spectra with a model of a read round."""

from pathlib import PurePath

import pandas as pd
import streamlit as st

from spms.classify.model import load_model
from spms.classify.run import classify
from spms.models import MODELS
from spms.ui.classified import show_results
from spms.ui.shell import page, url_choice
from spms.ui.uploads import column_options, forget, format_options, identity, remembered, sources

view = page("Classify", shows_trials=False)
read = [each for each in view.rounds if each.state == "read"]
source = read[-1] if read and view.round not in read else view.require_read()
assert source.plan is not None
scores = {name: planned.dev_macro_f1 for name, planned in source.plan.models.items()}

st.markdown(f"Label new spectra with a model of round {source.number}. Uploads are not saved in the workspace.")
left, right = st.columns([3, 2])
files = left.file_uploader("Spectra to classify", accept_multiple_files=True, key="to_classify")
with right:
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    model = url_choice(
        "Model",
        ranked,
        key="classifier",
        default=ranked[0],
        format_func=lambda name: f"{MODELS[name].title} · macro-F1 {scores[name]:.3f}",
        help="Ranked by macro-F1, the mean of the classes' F1, on the development set: test scores choose nothing.",
    )
if not files:
    forget()
    st.stop()

with st.expander("Change how the files are read"):
    options = column_options(format_options(), [], key="classify")


def run() -> pd.DataFrame:
    trained = load_model(view.workspace, source.dataset, model, source.number)
    return pd.concat(classify(trained, sources(files), options), ignore_index=True)


with st.spinner("Classifying"):
    results = remembered("results", (identity(files), source.id, model, options), run)
show_results(view, results, file=PurePath(files[0].name).stem)
