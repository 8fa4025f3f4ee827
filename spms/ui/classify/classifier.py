"""The model that the Classify page uses: choosing it, what it misses, and its file."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from threading import Thread

import numpy as np
import pandas as pd
import streamlit as st

from spms.classify.default import ranked_models, ranked_rounds, refusal
from spms.classify.model import TrainedModel, import_model, load_model, model_bytes
from spms.classify.sentences import detection_sentence
from spms.data.dataset import Dataset
from spms.protocol.rounds import Round
from spms.report.charts.composition import detection
from spms.report.terms import Terms
from spms.ui import show
from spms.ui.deleting import delete_form
from spms.ui.session.selection import choose, url_choice
from spms.ui.session.view import View, errors_inline
from spms.ui.text import plain
from spms.workspace.database import Workspace
from spms.workspace.datasets import MAX_NAME, load_dataset
from spms.workspace.models import imported_models, imported_smoke
from spms.workspace.revision import revision

_IMPORTED, _SMOKE = "imported:", "smoke:"


@dataclass(frozen=True)
class Classifier:
    view: View  # names the model's source, which for an imported model is not the sidebar's dataset
    model: TrainedModel
    dataset: Dataset | None  # None for an imported model
    key: tuple[str, ...]  # differs between models


def choose_classifier(view: View) -> Classifier | None:
    """A model of the selected round, or else of the default round, or an imported one.

    The models of a selected smoke round come after those of a round that was properly trained.
    """
    rounds = [each for each in ranked_rounds(view.rounds) if ranked_models(each)]
    selected = [view.round] if view.round and view.round in rounds else rounds[:1]
    offered = [rounds[0], *selected] if selected and selected[0].smoke and not rounds[0].smoke else selected
    options = {
        name if source is offered[0] else f"{_SMOKE}{name}": (source, name)
        for source in offered
        for name in ranked_models(source)
    }
    titles = {option: _title(*found) for option, found in options.items()}
    imported, smoke = imported_models(view.workspace), imported_smoke(view.workspace)
    titles |= {f"{_IMPORTED}{name}": f"{name} · imported{' · smoke' * (name in smoke)}" for name in imported}
    if view.round and view.round.state == "read":
        for name in view.round.trained:
            if why := refusal(view.round, name):
                (st.error if st.query_params.get("classifier") == name or not titles else st.caption)(plain(why))
    if not titles:
        return None
    about = "Macro-F1, the mean of the classes' F1, is that of the development set: test scores choose nothing."
    first = next(iter(titles))
    chosen = url_choice("Model", titles, key="classifier", default=first, format_func=titles.__getitem__, help=about)
    if chosen in options:
        source, name = options[chosen]
        dataset = load_dataset(view.workspace, source.dataset)
        if not source.smoke:
            st.caption(plain(f"Macro-F1 is a development score on {dataset.scored_on}."))
        return Classifier(view, _load(view, source.dataset, name, source.number), dataset, (source.id, name))
    name = chosen.removeprefix(_IMPORTED)
    model = _load(view, name)
    return Classifier(replace(view, dataset=name, simulated=model.simulated), model, None, (imported[name].stem,))


def model_tab(classifier: Classifier) -> None:
    view, model = classifier.view, classifier.model
    st.markdown(plain(detection_sentence(model)))
    table = pd.DataFrame({"label": model.classes, "detected": model.reference.left_out_detection})
    show.chart(detection(table), table, name="left-out classes", view=view)
    st.caption(
        "Each class was left out in turn. A short bar means that a material as close to the other classes as this "
        "one would mostly get one of their labels."
    )

    about = "One file, without code, that another workspace can load. It holds a sample of the training spectra."
    name = view.dataset, model.name, "smoke" * model.smoke
    show.download("Download this model", partial(model_bytes, model), *name, suffix="safetensors", help=about)
    if classifier.dataset is None and view.operator:
        with st.expander("Delete this model"):
            delete_form(view, "Delete the model")


def import_model_form(view: View) -> None:
    if not view.operator:
        return
    panel = st.expander("Use a model from another workspace", key="import_model", on_change="rerun")
    if not panel.open:
        return
    with panel, errors_inline():
        if not (file := st.file_uploader("Model file", key="model_file")):
            return
        name = st.text_input("Name", PurePath(file.name).stem[:MAX_NAME], max_chars=MAX_NAME, width=360).strip()
        if st.button("Add the model", type="primary"):
            import_model(view.workspace, name, file.getvalue(), file.name)
            choose("classifier", f"{_IMPORTED}{name}")
            del st.session_state["import_model"]
            st.rerun()


def _title(source: Round, model: str) -> str:
    """A smoke round's scores mean nothing, so they are not shown."""
    score = "smoke" if source.smoke else f"macro-F1 {source.trained[model].dev_macro_f1:.3f}"
    return f"{Terms.of(source.tuning).name(model)} · round {source.number} · {score}"


def _load(view: View, name: str, model: str | None = None, number: int | None = None) -> TrainedModel:
    # A newly sealed fold changes the revision, and takes its spectra out of the model's examples.
    return _loaded(view.workspace, name, model, number, (str(view.workspace.root), revision(view.workspace).results))


@st.cache_resource(max_entries=3, show_spinner="Loading the model")
def _loaded(_workspace: Workspace, name: str, model: str | None, number: int | None, key: object) -> TrainedModel:
    trained = load_model(_workspace, name, model, number)
    Thread(target=_warm_up, args=(trained,), daemon=False).start()
    return trained


def _warm_up(model: TrainedModel) -> None:
    """A model's libraries take seconds to load, which they do while the user looks for a file."""
    with suppress(RuntimeError):  # raised where the server stops meanwhile
        model.judge(np.ones((1, len(model.peaks))))
