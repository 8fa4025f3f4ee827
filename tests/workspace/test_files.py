"""A damaged file is never used: it is refused by name, or trained again."""

import os
import re
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from spms.classify.model import import_model, load_model, model_bytes
from spms.cli import main
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import freeze
from spms.workspace import datasets
from spms.workspace.database import Damaged, Workspace
from spms.workspace.fits import fit_path
from spms.workspace.models import imported_models, model_path
from tests.small import new_spectra, small_workspace
from tests.tables import add, particles
from tests.ui.test_shell import opened, text
from tests.workspace.formats import FOLDER, unpacked


@pytest.fixture
def lab(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new_spectra().to_csv("new.csv", index=False)
    return small_workspace(tmp_path_factory, tmp_path / "workspace")


def zeroed(path):
    data = path.read_bytes()
    path.write_bytes(data[:-40] + bytes(32) + data[-8:])


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def hollowed(path):
    path.write_bytes(path.read_bytes()[:20_000].ljust(path.stat().st_size, b"\0"))


def stored(workspace, model="logistic"):
    """The file of a model's weights, and of its safeguards."""
    ((keys, identity),) = workspace.rows("SELECT fit_keys, round_id FROM store.scores WHERE model = ?", model)
    return fit_path(workspace, keys[0]), model_path(workspace, identity)


def test_a_damaged_file_is_named_in_one_line_and_works_again_once_restored(lab, capsys):
    import_model(lab, "theirs", model_bytes(load_model(lab, "lab")))
    needs = dict.fromkeys([*lab.root.glob("datasets/*/*"), *stored(lab)], "lab")
    assert len(needs) >= 6
    needs[imported_models(lab)["theirs"]] = "theirs"
    for (path, name), damage in zip(reversed(needs.items()), cycle([zeroed, zeroed, zeroed, cut, Path.unlink])):
        sound = path.read_bytes()
        damage(path)
        datasets._load.cache_clear()
        assert main(["classify", name, "new.csv", "--out", "out.csv"]) == 1
        assert re.fullmatch(
            f"spms: {re.escape(str(path))} is .* Restore it from a backup, or .*\n", capsys.readouterr().err
        )
        path.write_bytes(sound)
    assert not Path("out.csv").exists() and main(["classify", "lab", "new.csv", "--out", "out.csv"]) == 0


@pytest.mark.parametrize("damage", [cut, Path.unlink, hollowed, lambda path: path.write_bytes(b"")])
def test_a_damaged_database_is_named_on_pages_too_and_costs_no_other_file(lab, damage, capsys):
    damage(lab.path)
    before = {path: path.read_bytes() for path in lab.root.rglob("*.*")}
    assert main(["sql", "FROM scores"]) == 1
    assert re.fullmatch(f"spms: {re.escape(str(lab.path))} is .*backup.*\n", capsys.readouterr().err)
    assert "Restore it from a backup" in text(opened("overview"))
    assert {path: path.read_bytes() for path in lab.root.rglob("*.*")} == before


@pytest.mark.parametrize("frozen", [False, True])
def test_a_damaged_cached_fit_is_trained_again(workspace, trained, frozen):
    add(workspace, "a", particles())
    audit, tuning = Audit(workspace, "a"), Tuning.of("smoke", ["logistic"], 0)
    tuned = audit.tune(tuning)
    if frozen:
        freeze(workspace, tuned)
    sound = {path: path.read_bytes() for path in sorted(workspace.root.glob("fits/*"))}
    for path, damage in zip(sound, (zeroed, cut, Path.unlink), strict=False):
        damage(path)
    trained.clear()
    assert audit.run(tuning).state == "read"
    assert len([task for task in trained if not task.keep]) == 3
    assert {path: path.read_bytes() for path in sound} == sound


def test_a_damaged_dataset_can_be_deleted(tmp_path):
    workspace = Workspace(unpacked(FOLDER / "format-001.zip", tmp_path))
    cut(next(workspace.root.glob("datasets/*/spectra.npz")))
    assert main(["delete", "lab", "--yes", "--workspace", str(workspace.root)]) == 0
    assert not any(workspace.root.glob("datasets/*")) and workspace.rows("SELECT state FROM ledger") == [("read",)]


def test_files_without_a_checksum_are_held_against_the_record_and_then_get_one(tmp_path):
    workspace = Workspace(unpacked(FOLDER / "format-001.zip", tmp_path))
    weights, safeguards = stored(workspace, "svm")
    (about,) = workspace.root.glob("datasets/*/about.json")

    def rename_a_peak():
        about.write_text(about.read_text().replace('"-46"', '"-47"'))

    def zero_the_largest_array(path):
        arrays = load_file(path)
        largest = max(arrays, key=lambda name: arrays[name].size)
        arrays[largest] = arrays[largest] * (np.arange(arrays[largest].size) > 16).reshape(arrays[largest].shape)
        save_file(arrays, path)

    for path, named in ((about, about.parent), (weights, weights), (safeguards, safeguards)):
        sound = path.read_bytes()
        rename_a_peak() if path == about else zero_the_largest_array(path)
        with pytest.raises(Damaged, match=re.escape(f"{named} is damaged")):
            load_model(workspace, "lab", "svm")
        path.write_bytes(sound)
    load_model(workspace, "lab", "svm")
    weights.write_bytes(weights.read_bytes() + b" ")
    assert workspace.rows("SELECT count(DISTINCT item) FROM store.checksums") == [(3,)]
    with pytest.raises(Damaged):
        load_model(workspace, "lab", "svm")
