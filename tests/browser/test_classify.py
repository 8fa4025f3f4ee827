"""The Classify page, as a chemist uses it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.pages import wait_until_drawn
from spms.data.simulate import PEAKS, mixture
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset


@pytest.fixture
def trained(audited, tmp_path):
    return Workspace(shutil.copytree(audited.root, tmp_path / "copy"))


def downloaded(page, name):
    wait_until_drawn(page, "Classify")
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path()


def test_from_a_stopped_file_to_a_named_cluster_and_an_imported_model(page, serve, trained, tmp_path):
    air = mixture({"Illite": 1, "SOA": 1}, 300, seed=3).drop(columns="label")
    shifted = air.copy()
    shifted[list(PEAKS)] = np.roll(air[list(PEAKS)], 1, axis=1)
    shifted.to_csv(tmp_path / "shifted.csv", index=False)
    air.loc[:19, list(PEAKS)] = 0
    air.loc[:19, ["-127", "-150"]] = np.random.default_rng(0).integers(500, 900, (20, 2), np.int32)
    air.to_csv(tmp_path / "air.csv", index=False)
    url, main = f"{serve(trained).url}/classify?classifier=logistic", page.get_by_test_id("stMain")

    page.goto(url)
    page.locator("input[type=file]").set_input_files(tmp_path / "shifted.csv")
    expect(main).to_contain_text("one mass unit too high")
    expect(page.get_by_role("button", name="Download results")).to_have_count(0)
    page.get_by_role("button", name="classify anyway").click()
    expect(main).to_contain_text("Corrected fractions are withheld")
    assert set(pd.read_csv(downloaded(page, "Download results (CSV)"))["accepted"]) == {"mass-axis"}

    page.goto(url)  # another session, which sees nothing of the first
    expect(main).to_contain_text("A label is no proof")
    assert "shifted.csv" not in main.inner_text()
    page.locator("input[type=file]").set_input_files(tmp_path / "air.csv")
    expect(main).to_contain_text("of 300 particles")
    shares = pd.read_csv(downloaded(page, "Download composition")).query("by == 'all'").set_index("name")
    assert shares["particles"].sum() == 300
    assert shares["particles"]["unknown"] >= 20

    page.get_by_role("tab", name="Particles").click()
    expect(main).to_contain_text("Particle M000001 is unknown")
    wait_until_drawn(page, "Classify")
    main.get_by_test_id("stDataFrame").first.click(position={"x": 60, "y": 90})
    expect(main).to_contain_text("Particle M000002 is unknown")

    page.get_by_role("tab", name="Unknowns").click()
    page.get_by_label("Name cluster 1", exact=True).fill("Iodide")
    page.keyboard.press("Enter")
    expect(main).to_contain_text("Iodide (20)")
    page.get_by_role("button", name="Save as a new dataset").click()
    expect(main).to_contain_text("Saved as")
    saved = load_dataset(trained, "demo + clusters")
    marked = saved.particles[saved.metadata["label_source"] == "assigned from a cluster"]
    assert marked["particle_id"].tolist() == air["id"][:20].tolist()
    assert set(marked["label"]) == {"Iodide"}

    page.goto(url + "&dataset=demo")
    shutil.copy(downloaded(page, "Download this model"), tmp_path / "lab.safetensors")
    page.goto(f"{serve(Workspace(tmp_path / 'empty')).url}/classify")
    page.get_by_text("Use a model from another workspace").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "lab.safetensors")
    page.get_by_role("button", name="Add the model").click()
    page.get_by_role("button", name="Try a simulated example").click()
    expect(main).to_contain_text("of 3,000 particles")
    expect(main).to_contain_text("Trained on simulated data")
    page.get_by_role("tab", name="Particles").click()
    expect(main).to_contain_text("the nearest labeled spectrum")
