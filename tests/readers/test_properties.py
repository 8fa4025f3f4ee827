"""Properties of `spms import`: a file's form never changes the spectra, and a bad file changes nothing."""

import numpy as np
import pytest

from spms.cli import main
from spms.data.dataset import FINGERPRINTS, build
from spms.data.filter import Filter
from spms.readers import ReadOptions, Upload, read_spectra
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from tests.files import CELLS, EXAMPLE, MAGIC, files_of

FILES = files_of(EXAMPLE)


@pytest.mark.parametrize(("seed", "unit"), [(0, 1e-17), (1, 1e9)])
def test_every_layout_and_container_gives_the_same_fingerprints(seed, unit):
    random = np.random.default_rng(seed)
    x = random.integers(1, 5000, (9, 4)) * unit
    x[np.arange(9), random.integers(4, size=9)] = 0
    datasets = {}
    for name, data in files_of(x).items():
        options = ReadOptions(first_mz=-12 if name.startswith("bare") else None)
        datasets[name] = build(read_spectra([Upload(name, data)], options), Filter())
    clean = datasets["wide.parquet"]
    assert clean.particles["duplicate"].nunique() == len(x)
    for name, dataset in datasets.items():
        assert dataset.particles[FINGERPRINTS].equals(clean.particles[FINGERPRINTS]), name
        assert dataset.fingerprint == clean.fingerprint or name.startswith("bare"), name  # a matrix has no labels


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def assert_imported_or_refused(workspace, tmp_path, capsys):
    def check(name, data):
        (path := tmp_path / name).write_bytes(data)
        before = contents(workspace.root)
        dataset = f"dataset {len(before)}"
        options = ["--first-mz", "-12"] if name.startswith("bare") else []
        code = main(["--workspace", str(workspace.root), "import", dataset, str(path), *options])
        out, error = capsys.readouterr()
        if code == 0:
            values = load_dataset(workspace, dataset).x.data
            assert not error and np.isfinite(values).all() and (values > 0).all(), data
        else:
            assert (code, out, len(error.splitlines())) == (1, "", 1), data
            assert error.startswith("spms: ") and (name in error or "filter leaves no particle" in error), data
            assert contents(workspace.root) == before, data

    return check


@pytest.mark.parametrize("seed", range(len(MAGIC)))
def test_arbitrary_bytes(seed, assert_imported_or_refused):
    random = np.random.default_rng(seed)
    for length in random.integers(200, size=6):
        assert_imported_or_refused("any.csv", MAGIC[seed] + random.bytes(length))
        assert_imported_or_refused("any.csv", MAGIC[seed] + "".join(random.choice(CELLS, length)).encode())


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(name, assert_imported_or_refused):
    random, data = np.random.default_rng(list(name.encode())), FILES[name]
    for start in random.integers(len(data), size=1 if name.endswith(".mat") else 2):  # each .mat starts a process
        assert_imported_or_refused(name, data[:start])
        assert_imported_or_refused(name, data[:start] + data[start + 5 :])
        assert_imported_or_refused(name, data[:start] + random.bytes(3) + data[start + 3 :])


def test_a_refused_file_creates_no_workspace(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"\xff\xfe")
    assert main(["--workspace", str(tmp_path / "new"), "import", "a", str(tmp_path / "a.csv")]) == 1
    assert not (tmp_path / "new").exists()


def test_a_matlab_file_with_an_unknown_data_type_crashes_nothing(assert_imported_or_refused):
    doubles = (9).to_bytes(4, "little") + EXAMPLE.nbytes.to_bytes(4, "little")  # the tag before the numbers
    assert doubles in FILES["bare.mat"]
    assert_imported_or_refused("bare.mat", FILES["bare.mat"].replace(doubles, b"\x0e" + doubles[1:]))
