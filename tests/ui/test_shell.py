import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from benchmarks.kills import wait_until
from spms.data.dataset import build
from spms.data.filter import Filter
from spms.data.peaks import PeakAxis
from spms.jobs import queue
from spms.jobs.queue import cancel_job
from spms.paths import ROOT
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import TEST, begin_tuning, open_round, stored_folds
from spms.protocol.shown import Shown, own_arguments
from spms.readers import Upload, read_spectra
from spms.report.charts.spectra import spectrum_table, sticks
from spms.ui.data.spectra import averages
from spms.ui.shell import PAGES
from spms.ui.text import duration
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset, save_dataset
from spms.workspace.deleting import delete
from spms.workspace.jobs import add_job, list_jobs


def imported(table):
    return build(read_spectra([Upload("lab.csv", table.to_csv(index=False).encode())]), Filter())


def dataset(n=70):
    """Salt is chloride and nitrate, soot is carbon clusters; every fifth soot particle has a third peak."""
    height = np.arange(1.0, n + 1)
    salt = pd.DataFrame({"label": "salt", "-35": height, "-62": 100.0})
    soot = pd.DataFrame({"label": "soot", "-24": height, "-36": 100.0, "-62": 50.0 * (height % 5 == 0)})
    table = pd.concat([salt, soot], ignore_index=True).fillna(0)
    return imported(table.assign(size_um=np.tile(height / 10, 2)))


def opened(stem, **query):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120)
    app.query_params.update(query)
    app.switch_page(f"pages/{stem}.py").run()
    assert not app.exception
    return app


def text(app):
    return " ".join(element.value for element in (*app.markdown, *app.caption, *app.info, *app.warning, *app.error))


def labeled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def test_every_script_is_in_the_navigation():
    assert {path.stem for path in (ROOT / "pages").glob("*.py")} == set(PAGES)


@pytest.mark.parametrize("stem", PAGES)
def test_an_empty_workspace_says_what_to_do(stem):
    assert "Import a file" in text(opened(stem))


def test_the_url_selects_the_dataset_and_an_unknown_one_falls_back(workspace):
    for name in ("old", "new"):
        save_dataset(workspace, name, dataset())
    assert "“old”" in text(opened("data", dataset="old"))
    assert "“new”" in text(opened("data", dataset="gone"))


def test_a_sealed_fold_is_in_no_list_and_no_average(workspace):
    save_dataset(workspace, "lab", dataset())
    folds = stored_folds(workspace, open_round(workspace, "lab"))
    save_dataset(workspace, "copy", dataset())
    test = folds.loc[folds["fold"] == TEST, "row"]
    app = opened("data", dataset="copy", tab="Spectra")
    assert f"{len(test)} spectra of a sealed test fold are hidden" in text(app)
    assert f"**{140 - len(test)}** of 140" in text(app)
    app.session_state["spectra"] = "Single particles"
    listed = set(app.run().dataframe[0].value["particle_id"])
    assert listed == set(load_dataset(workspace, "copy").particles["particle_id"].drop(test))


def test_particles_are_chosen_by_class_peak_and_size(workspace):
    save_dataset(workspace, "lab", dataset())
    app = opened("data", tab="Spectra")
    assert "**70** of 140" in text(labeled(app.multiselect, "Classes").set_value(["soot"]).run())
    assert "**14** of 140" in text(labeled(app.multiselect, "With these peaks").set_value(["-62"]).run())
    assert "**2** of 140" in text(app.select_slider[0].set_range(0.1, 1.0).run())


def test_the_funnel_is_live_and_saves_a_new_dataset(workspace):
    save_dataset(workspace, "lab", dataset())
    app = opened("data", tab="Filter")
    labeled(app.number_input, "Fewest nonzero peaks").set_value(3).run()
    assert "would keep **14 of 140**" in text(app)
    assert "leaves 0 of 70 salt" in text(app)
    labeled(app.button, "Save as a new dataset").click().run()
    assert workspace.rows("SELECT name, labeled FROM datasets") == [("lab", 140), ("lab refiltered", 14)]
    assert labeled(app.selectbox, "Dataset").value == "lab refiltered"


@pytest.mark.parametrize(
    ("state", "says", "offers"), [("failed", "no room", "Try again"), ("running", "Interrupted", "Resume")]
)
def test_a_job_that_stopped_says_why(state, says, offers, workspace):
    save_dataset(workspace, "lab", dataset())
    add_job(workspace, "tune", "lab", {})
    workspace.execute("UPDATE store.jobs SET state = ?, message = 'no room'", state)
    app = opened("overview")
    assert says in text(app)
    assert offers in [button.label for button in app.button]


def test_a_frozen_round_offers_only_its_read(workspace):
    save_dataset(workspace, "lab", dataset())
    open_round(workspace, "lab")
    workspace.execute("UPDATE store.rounds SET state = 'frozen'")
    assert [button.label for button in opened("overview").sidebar.button] == ["Resume the read", "Start a study"]


def test_resume_keeps_to_the_job_that_was_shown(workspace, monkeypatch):
    monkeypatch.setattr(queue, "start_job", lambda *args, **arguments: add_job(*args, arguments))  # without a process
    save_dataset(workspace, "lab", dataset())
    asked = {"preset": "smoke", "models": ["logistic"], "trials": 0}
    cancel_job(workspace, add_job(workspace, "tune", "lab", asked))
    first, second = opened("overview"), opened("overview")
    labeled(first.button, "Resume").click().run()
    resumed = list_jobs(workspace)[-1]
    assert (resumed.id, own_arguments(resumed), Shown.by(resumed).number) == (2, asked, 1)
    cancel_job(workspace, 2)
    assert "a later job" in labeled(second.button, "Resume").click().run().error[0].value
    delete(workspace, "lab")
    save_dataset(workspace, "lab", dataset())
    assert "has been deleted" in labeled(second.button, "Resume").click().run().error[0].value
    assert list_jobs(workspace) == []


def test_a_smoke_round_is_called_so_and_is_not_shown_in_place_of_a_proper_one(workspace):
    save_dataset(workspace, "lab", dataset())
    for preset in ("quick", "smoke"):
        begin_tuning(workspace, open_round(workspace, "lab"), Tuning.of(preset))
        workspace.execute("UPDATE store.rounds SET state = 'read'")
    app = opened("data")
    rounds = labeled(app.selectbox, "Round")
    assert (rounds.value, rounds.options) == ("1", ["v1 · test fold read", "v2 · smoke · test fold read"])
    assert "Smoke round" not in text(app)
    assert "Smoke round" in text(opened("data", round="2"))


def test_the_tuning_dialog_says_when_another_import_has_spent_the_fold(workspace, trained, monkeypatch):
    monkeypatch.setattr(queue, "start_job", lambda *args, **arguments: add_job(*args, arguments))
    tuning = Tuning.of("smoke", ["logistic"], 0)
    for name in ("lab", "again"):
        save_dataset(workspace, name, dataset(210))
    Audit(workspace, "lab").tune(tuning)
    app = labeled(opened("data", dataset="lab").button, "Start tuning").click().run()
    assert "This replaces the tuning" in text(app)
    Audit(workspace, "again").run(tuning)
    assert "Nothing was done" in text(labeled(app.button, "Start").click().run()) and list_jobs(workspace) == []
    assert "this seals a fresh fold" in text(labeled(app.button, "Start tuning").click().run())
    labeled(app.button, "Start").click().run()
    assert [bool(Shown.by(job).reseal) for job in list_jobs(workspace)] == [True]


def test_an_earlier_releases_draft_points_to_a_button_that_is_there(workspace, trained):
    save_dataset(workspace, "lab", dataset(210))
    Audit(workspace, "lab").tune(Tuning.of("quick", ["logistic"], 0))
    workspace.execute("""UPDATE store.rounds SET plan = json_merge_patch(plan, '{"revision": null}')""")
    app = opened("overview")
    assert "Start tuning" in app.info[-1].value and not labeled(app.button, "Start tuning").disabled
    assert "Freeze and read" not in [button.label for button in app.button]


def test_a_proper_round_is_frozen_with_its_outlook_and_its_read_can_be_resumed(workspace, trained, monkeypatch):
    monkeypatch.setattr(queue, "start_job", lambda *args, **arguments: add_job(*args, arguments))
    save_dataset(workspace, "lab", dataset(210))
    Audit(workspace, "lab").tune(Tuning.of("quick", ["logistic"], 0))
    app = labeled(opened("data").button, "Freeze and read").click().run()
    assert "Expect a 95" in text(app) and "smoke" not in text(app).lower()
    labeled(app.button, "Freeze and read the fold").click().run()
    cancel_job(workspace, 1)
    labeled(app.run().button, "Resume the read").click().run()
    assert [(job.kind, Shown.by(job).state) for job in list_jobs(workspace)] == [("read", "frozen")] * 2


@pytest.mark.parametrize("read_only", [False, True])
def test_a_held_database_is_explained_while_a_job_waits_for_it(read_only, workspace):
    hold = f"import duckdb, sys; held = duckdb.connect(sys.argv[1], {read_only}); print(flush=True); sys.stdin.read()"
    with ThreadPoolExecutor(1) as thread:
        with subprocess.Popen([sys.executable, "-c", hold, workspace.path], stdin=-1, stdout=-1) as notebook:
            notebook.stdout.readline()
            waiting = thread.submit(lambda: add_job(Workspace(workspace.root), "tune", "a", {}))
            assert wait_until((workspace.root / "spms.waiting").exists)
            assert "such as a notebook" in text(opened("data")) and not waiting.done()
        assert waiting.result() == 1


def test_an_interrupted_job_keeps_its_resume_after_another_kind_has_run(workspace):
    save_dataset(workspace, "lab", dataset())
    add_job(workspace, "tune", "lab", {})
    workspace.execute("UPDATE store.jobs SET state = 'running'")
    for kind, arguments, offered in (("study", {"study": "labels"}, True), ("audit", {}, False)):
        workspace.execute(
            "UPDATE store.jobs SET state = 'done' WHERE id = ?", add_job(workspace, kind, "lab", arguments)
        )
        assert ("Resume" in [button.label for button in opened("overview").sidebar.button]) == offered


def test_an_average_counts_a_bright_particle_once():
    table = pd.DataFrame({"label": ["a", "a", "b"], "-16": [1.0, 300, 5], "-46": [3.0, 100, 15]})
    found = averages(imported(table), np.arange(2), ["b", "a"])
    assert found["spectrum"].unique().tolist() == ["a · mean of 2"]
    assert found["share"].tolist() == [0.5, 0.5]
    assert found["intensity"].tolist() == [150.5, 51.5]


def test_sticks_name_their_ions_and_keep_polarities_apart():
    table = spectrum_table([3, 1], PeakAxis(["-62", "+39"]), "particle")
    assert table["mz"].tolist() == [-62, 39]
    assert sticks(table).data["note"].tolist() == ["NO₃⁻\n62", "K⁺\n39"]
    channels = sticks(spectrum_table([[1, 0], [0, 0]], PeakAxis(["Ti", "Fe"]), ["rutile", "blank"])).to_dict()
    assert channels["vconcat"][0]["layer"][0]["encoding"]["x"]["scale"]["domain"] == ["Ti", "Fe"]


@pytest.mark.parametrize(("seconds", "said"), [(0, "5 s"), (42, "40 s"), (58, "1 min"), (3720, "1 h 2 min")])
def test_durations(seconds, said):
    assert duration(seconds) == said
