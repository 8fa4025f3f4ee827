"""Every dialog and confirmation, pressed: it acts on what it showed, or says what has changed."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock
from playwright.sync_api import expect

from benchmarks.kills import wait_until
from benchmarks.pages import wait_until_drawn
from spms.classify.model import import_model, load_model, model_bytes
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import freeze, list_rounds
from spms.workspace.database import Workspace
from spms.workspace.datasets import category_maps, dataset_names, save_categories
from spms.workspace.deleting import delete
from spms.workspace.jobs import add_job, list_jobs, report_progress
from spms.workspace.models import imported_models
from tests.browser.test_study import button, go_to
from tests.tables import add, particles

pytestmark = pytest.mark.usefixtures("audited")  # made before Playwright takes the event loop

LOGISTIC = Tuning.of("smoke", ["logistic"], 0)
# Holds back the page's own polls, as a browser does in a tab that is in the background.
IN_THE_BACKGROUND = """{
    const every = window.setInterval;
    window.setInterval = (tick, ms) => ms === 4000 ? (window.poll = tick, 0) : every(tick, ms);
}"""


def elsewhere(action, *arguments):
    """What somebody does in another tab. Playwright holds this thread's event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(action, *arguments).result()


def replace_by_a_namesake(workspace, name):
    delete(workspace, name)
    add(workspace, name, particles(seed=5))


def press(page, name):
    button(page.get_by_role("dialog"), name).click()


def refused(page, because):
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Nothing was done, because")
    expect(dialog).to_contain_text(because)
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()


def opened(page, name, says):
    button(page, name).click()
    expect(page.get_by_role("dialog")).to_contain_text(says)


def test_a_dialog_left_open_does_nothing_to_what_it_did_not_show(page, serve, workspace, trained):
    add(workspace, "a", particles())
    audit = Audit(workspace, "a")
    elsewhere(audit.tune, LOGISTIC)
    page.goto(f"{serve(workspace).url}/data")
    expect(page.get_by_test_id("stMain")).to_contain_text("Smoke round")

    opened(page, "Freeze and read", "spends the test fold, and gives no verdict")
    press(page, "Not yet")
    expect(page.get_by_role("dialog")).to_be_hidden()
    opened(page, "Freeze and read", "The plan in full")
    tuned = elsewhere(audit.tune, Tuning.of("smoke", ["logistic"], 1))
    press(page, "Freeze and read the fold")
    refused(page, "round 1 of “a” has been given another tuning")
    assert [each.state for each in list_rounds(workspace, "a")] == ["sealed"]

    opened(page, "Start tuning", "This replaces the tuning of round 1")
    freeze(workspace, tuned)
    elsewhere(audit.read)
    press(page, "Start")
    refused(page, "the test fold of round 1 of “a” has been read")
    assert [each.state for each in list_rounds(workspace, "a")] == ["read"]

    opened(page, "Start a study", "A study of “a”")
    replace_by_a_namesake(workspace, "a")
    press(page, "Start")
    refused(page, "“a” has been deleted, and its name given to another import")
    assert list_jobs(workspace) == []


def test_the_freeze_offers_both_designs_and_a_margin(page, serve, workspace, trained):
    add(workspace, "a", particles(140))
    elsewhere(Audit(workspace, "a").tune, LOGISTIC)
    page.goto(serve(workspace).url)
    opened(page, "Freeze and read", "holds 20 spectra")
    dialog = page.get_by_role("dialog")
    dialog.get_by_text("Every unread label").click()
    expect(dialog).to_contain_text("This scores all 140 unread labeled spectra, and spends them")
    dialog.get_by_role("spinbutton").fill("0.03")
    dialog.get_by_role("spinbutton").press("Enter")
    expect(dialog).to_contain_text("±0.03 macro-F1")
    press(page, "Freeze and score every label")
    expect(page.get_by_test_id("stMain")).to_contain_text("The outer folds of v1")
    (read,) = list_rounds(workspace, "a")
    assert (read.design, read.plan.margin, read.n_test) == ("all", 0.03, 140)


def test_a_name_that_was_typed_deletes_no_namesake_and_a_map_overwrites_no_other(page, serve, audited, tmp_path):
    workspace = Workspace(shutil.copytree(audited.root, tmp_path / "copy"))
    model = model_bytes(load_model(workspace, "demo", "logistic"))
    import_model(workspace, "lent", model, "lent.safetensors")
    save_categories(workspace, "demo", "broad", {"Illite": "dust"})
    url, main = serve(workspace).url, page.get_by_test_id("stMain")
    page.add_init_script(IN_THE_BACKGROUND)

    page.goto(f"{url}/classes?map=broad")
    page.get_by_role("button", name="Edit categories").click()
    page.get_by_label("Name of the map").fill("copy")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert category_maps(workspace, "demo") == {"broad": {"Illite": "dust"}, "copy": {"Illite": "dust"}}
    for changed in (True, False):
        wait_until_drawn(page, "Classes")
        page.get_by_role("button", name="Edit categories").click()
        expect(page.get_by_label("Name of the map")).to_have_value("copy")
        save_categories(workspace, "demo", "copy", {"SOA": "organic"})
        press(page, "Delete this map")
        refused(page, "“copy” has been changed") if changed else expect(page.get_by_role("dialog")).to_be_hidden()
        assert ("copy" in category_maps(workspace, "demo")) == changed

    def confirm(name, label, meanwhile):
        page.get_by_label("Type its name to confirm").fill(name)
        meanwhile()
        page.get_by_role("button", name=label).click()

    def lend_again():
        delete(workspace, "lent")
        import_model(workspace, "lent", model, "lent.safetensors")

    page.goto(f"{url}/classify?classifier=imported:lent")
    page.get_by_text("Delete this model").click()
    confirm("lent", "Delete the model", lend_again)
    expect(main).to_contain_text("Nothing was done, because “lent” has been deleted, and its name given")
    assert list(imported_models(workspace)) == ["lent"]
    wait_until_drawn(page, "Classify")
    confirm("lent", "Delete the model", lambda: None)
    assert wait_until(lambda: not imported_models(workspace))

    go_to(page, "Data")
    page.get_by_role("tab", name="Delete").click()
    confirm("demo", "Delete the dataset", lambda: replace_by_a_namesake(workspace, "demo"))
    expect(main).to_contain_text("Nothing was done, because “demo” has been deleted, and its name given")
    assert dataset_names(workspace) == ["demo"]


@pytest.fixture
def endless(workspace):
    """Adds jobs that seem to run and never end, so that real ones only queue."""
    add(workspace, "a", particles())
    locks = []

    def start():
        number = add_job(workspace, "tune", "a", {"preset": "smoke"})
        locks.append(FileLock(workspace.root / "jobs" / f"{number}.lock"))
        locks[-1].acquire()
        workspace.execute("UPDATE store.jobs SET state = 'running' WHERE id = ?", number)
        return number

    yield start
    for lock in locks:
        lock.release()


def test_a_study_starts_from_the_studies_page_as_from_any_other(page, serve, workspace, endless):
    endless()
    page.goto(f"{serve(workspace).url}/protocol")
    for title in ("Leakage", "Shift"):  # the first leads to the Studies page
        opened(page, "Start a study", "exploratory")
        page.get_by_role("dialog").get_by_text(title, exact=True).click()
        press(page, "Start")
        expect(page.get_by_role("tabpanel", name=title)).to_contain_text("This study is on its way")
        assert page.locator("[role=dialog], [data-testid=stException]").count() == 0
    assert [job.arguments.get("study") for job in list_jobs(workspace)] == [None, "leakage", "shift"]


def test_cancel_and_resume_count_when_they_are_clicked_during_a_refresh(page, serve, workspace, endless):
    first, sent = endless(), []
    page.add_init_script(IN_THE_BACKGROUND)
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(serve(workspace).url)
    expect(page.get_by_test_id("stMain")).to_contain_text("A job is on its way")  # this page's script stops early
    report_progress(workspace, first, "Halfway", 0.5, 60)
    page.evaluate("poll()")
    expect(page.get_by_test_id("stSidebar")).to_contain_text("Halfway")
    expect(page.get_by_test_id("stSidebar").get_by_test_id("stProgress")).to_have_count(1)

    for click, then in (("Cancel", "Resume"), ("Resume", "Cancel")):
        wait_until_drawn(page, "Overview")
        with workspace.locked(write=False):  # the refresh lasts as long as this block
            page.keyboard.press("r")
            page.wait_for_selector('[data-test-script-state="running"]')
            before = len(sent)
            button(page, click).click()
            while len(sent) == before:
                page.wait_for_timeout(20)
        expect(button(page, then)).to_be_visible()
    assert [(job.state == "cancelled", job.active) for job in list_jobs(workspace)] == [(True, False), (False, True)]
