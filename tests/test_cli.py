import subprocess
import sys

import pandas as pd
import pytest

from spms.cli import main
from spms.workspace.datasets import dataset_names
from tests.tables import add, particles


def test_help_and_import_do_not_load_torch():
    code = "import sys, spms.cli\ntry: spms.cli.main(['--help'])\nfinally: assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_simulate_import_and_query(tmp_path, capsys):
    assert main(["simulate", str(tmp_path), "--labeled", "400", "--unlabeled", "100"]) == 0
    files = [str(tmp_path / "labeled.csv"), "--unlabeled", str(tmp_path / "unlabeled.csv")]
    assert main(["import", "s", *files, "--min-peaks", "2"]) == 0
    assert "Imported s (simulated data)" in capsys.readouterr().out
    assert main(["sql", "SELECT name, labeled, unlabeled, classes, peaks, simulated FROM datasets"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "name,labeled,unlabeled,classes,peaks,simulated",
        "s,400,100,20,194,true",
    ]


def test_simulate_leaves_a_users_file_alone(tmp_path):
    (tmp_path / "labeled.csv").write_text("label,-46\nsimulated dust,1\n")
    assert main(["simulate", str(tmp_path), "--labeled", "400"]) == 1
    assert (tmp_path / "labeled.csv").read_text() == "label,-46\nsimulated dust,1\n"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM store.datasets",
        "SELECT 1; DROP VIEW datasets",
        "COPY datasets TO '{out}'",
        "ATTACH '{out}'",
        "EXPORT DATABASE '{out}'",
        "FROM read_text('{secret}')",
    ],
)
def test_sql_cannot_write_or_reach_files(workspace, tmp_path, query):
    add(workspace, "a", particles())
    (tmp_path / "secret").write_text("secret")
    assert main(["sql", query.format(out=tmp_path / "out", secret=tmp_path / "secret")]) == 1
    assert dataset_names(workspace) == ["a"] and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["audit", "b"], "no dataset named 'b'"),
        (["audit", "a", "--models", "svn"], "no model 'svn'"),
        (["tune", "a", "--preset", "fast"], "no preset 'fast'"),
        (["replay", "a"], "no round whose test fold has been read"),
        (["import", "c", "absent.csv"], "absent.csv"),
        (["sql", "SELECT nothing FROM scores"], "nothing"),
    ],
)
def test_bad_requests_get_one_message(workspace, capsys, arguments, said):
    add(workspace, "a", particles())
    assert main(arguments) == 1
    assert said in capsys.readouterr().err
    assert workspace.rows("FROM ledger") == []


def test_the_studys_rule_on_the_titanium_files_gives_a_warning(real_data, workspace, capsys):
    files = sorted(map(str, (real_data / "icp_titanium").glob("*.csv")))
    assert main(["import", "ti", *files, "--label-from-filename", "--min-peaks", "2"]) == 0
    assert "leaves 121 of 6,165 ENP particles" in capsys.readouterr().out
    assert workspace.rows("SELECT sum(dropped) FROM filter_counts") == [(21_182,)]


def test_real_spectra_are_audited_and_classified(real_data, workspace, tmp_path):
    labeled, unlabeled = (str(real_data / "atofms_milwaukee" / name) for name in ("labeled.csv", "unlabeled.csv"))
    assert main(["import", "air", labeled, "--unlabeled", unlabeled]) == 0
    assert main(["audit", "air", "--preset", "smoke", "--models", "logistic", "--trials", "0"]) == 0
    assert main(["classify", "air", unlabeled, "--out", str(tmp_path / "out.csv")]) == 0
    assert workspace.rows("SELECT macro_f1 FROM scores")[0][0] > 0.4  # always answering K-rich scores 0.13
    assert pd.read_csv(tmp_path / "out.csv")["id"].equals(pd.read_csv(unlabeled)["id"])
