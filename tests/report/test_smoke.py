"""A smoke round gives no verdict, and is called smoke wherever it shows."""

import re

from spms.cli import main
from spms.report.charts.style import WIDE, to_paper_spec
from spms.report.html import report_html
from spms.report.sections import round_sections

VERDICT = re.compile(r"\b(helps|hurts|inconclusive|no practical effect)\b", re.IGNORECASE)


def test_the_views_withhold_the_verdict_and_mark_each_row(audited, judged):
    query = "SELECT DISTINCT verdict IS NULL, contains(note, 'smoke'), smoke FROM comparisons"
    assert (audited.rows(query), judged.rows(query)) == ([(True, True, True)], [(False, False, False)])
    for view in ("ledger", "scores", "seed_scores", "test_predictions", "trials", "finalists", "curves"):
        query = f"SELECT DISTINCT smoke FROM {view}"
        assert (audited.rows(query), judged.rows(query)) == ([(True,)], [(False,)]), view


def test_the_terminal_gives_verdicts_only_beyond_smoke(audited, judged, capsys):
    for workspace, smoke in ((audited, True), (judged, False)):
        assert main(["audit", "demo", "--workspace", str(workspace.root)]) == 0
        said = capsys.readouterr().out
        assert ("round 1 (smoke)" in said, bool(VERDICT.search(said))) == (smoke, not smoke)
        assert ("Mean Teacher minus its control is" in said) != smoke
        assert "is a score on new particles from familiar runs" in said


def test_the_report_gives_no_verdict(audited):
    body = report_html(audited, "demo").partition('<h2 id="terms">')[0]
    assert "Round v1 (smoke)" in body and "This was a smoke round" in body
    assert "is a score on new particles from familiar runs" in body
    assert not VERDICT.search(body.replace("Margin of no practical effect", ""))


def test_every_figure_and_its_table_say_smoke(results):
    for figure in (figure for section in round_sections(results) for figure in section.figures):
        title = to_paper_spec(figure.draw(WIDE), simulated=True, width=WIDE)["title"]
        assert "Smoke" in title["text"] and title["subtitle"] == "Simulated data", figure.name
        assert figure.table["smoke"].all(), figure.name
