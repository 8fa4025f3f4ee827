"""A finished study as sections, which its page, the report and the command line all show."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from spms.protocol.plan import MARGIN, NO_POOL, TWIN
from spms.protocol.rounds import sealed
from spms.protocol.studies import SCORES_ARE_ON, STUDIES
from spms.report import answers
from spms.report.catalog import Figure, Section, marked, marked_table
from spms.report.charts import studies as charts
from spms.report.charts.comparison import differences
from spms.report.sentences import listed
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset

_PEAKS_SHOWN = 12
_PAIRED = ("difference", "margin", "verdict")
_COMPARED = ["difference", "low", "high", "verdict"]


@dataclass(frozen=True)
class _Views:
    workspace: Workspace
    dataset: str
    smoke: bool

    def rows(self, view: str) -> pd.DataFrame:
        found = self.workspace.query(f"FROM {view} WHERE dataset = ?", self.dataset)
        found = found.drop(columns=["dataset", "simulated", "smoke"], errors="ignore")
        return found.astype({"verdict": "str"}) if "verdict" in found else found  # a smoke study's are all missing

    def results(self, study: str) -> pd.DataFrame:
        found = self.rows("study_results")
        return found[found["study"] == study].drop(columns="study").reset_index(drop=True)

    def answer(self, verdicts: Callable[..., str], *rows: object) -> str:
        return answers.SMOKE if self.smoke else verdicts(*rows)


def study_sections(workspace: Workspace, name: str, study: str) -> list[Section]:
    """Empty for a study that has not been run. The first sentence of the first section is the answer."""
    about = workspace.rows(
        "SELECT round, preset, notes, smoke FROM studies WHERE dataset = ? AND study = ?", name, study
    )
    if not about:
        return []
    ((number, preset, notes, smoke),) = about
    views = _Views(workspace, name, smoke)
    first, *others = (_smoke(section) if smoke else section for section in _SECTIONS[study](views))
    remarks = views.results(study).query("note != ''").groupby("note", sort=False)["setting"]
    source = f"the development set of v{number}" if number else "the labeled spectra"
    mark = f"Exploratory: from {source} with the {preset} preset, and no test fold. {notes}".strip()
    if SCORES_ARE_ON not in notes and len(views.results(study)):
        mark += " It is from an earlier release, whose intervals were too narrow with rare classes or few groups."
    said = [*first.sentences, mark, *(f"{listed(settings.unique())}: {note}" for note, settings in remarks)]
    return [replace(first, title=STUDIES[study].question, sentences=said), *others]


def _smoke(section: Section) -> Section:
    return replace(
        section,
        title=f"{section.title} (smoke)",
        figures=[marked(figure, smoke=True) for figure in section.figures],
        tables={heading: marked_table(table, smoke=True) for heading, table in section.tables.items()},
    )


def _labels(views: _Views) -> list[Section]:
    results, budgets = views.results("labels"), views.rows("label_budgets")
    curves = Figure(
        "study-labels-scores",
        results,
        lambda width: charts.learning_curves(results),
        "Scores with 95% intervals. A budget counts every label used: the recipe is fixed, and no checkpoint is "
        "chosen. A smaller class gives all that it has, and hidden labels join the pool.",
        ("macro_f1", _baseline(results)),
    )
    gains = _gains("study-labels-gains", results)
    table = budgets.assign(setting=gains.table["setting"].to_numpy())[["setting", "labels", *_COMPARED, "worth"]]
    answer = views.answer(answers.labels_answer, budgets, _baseline(results))
    return [Section("", [answer], [gains, curves], {"Label budgets": table})]


def _recipe(views: _Views) -> list[Section]:
    results = views.results("recipe")
    figure = Figure(
        "study-recipe",
        results,
        lambda width: charts.waterfall(results),
        "Each rung adds one thing to the rung above it. A bar is the step, and the line its paired 95% interval. "
        "Consistency and the pool have a rung each, which the control cannot give. The last row is the whole climb.",
        ("macro_f1", "consistency", "verdict"),
    )
    table = results[["setting", "macro_f1", *_COMPARED]]
    return [Section("", [views.answer(answers.recipe_answer, results)], [figure], {"The ladder": table})]


def _leakage(views: _Views) -> list[Section]:
    results, bins, suspects = views.results("leakage"), views.rows("similarity"), views.rows("suspects")
    scores = Figure(
        "study-leakage-scores",
        results,
        lambda width: charts.split_scores(results),
        "The same untuned SVM, cross-validated under each split, with 95% intervals over the groups that it "
        "holds out, unless they are too few. Identical spectra always stay together. The table gives each split's "
        "paired difference from the plain one.",
        ("macro_f1", "verdict"),
    )
    similarity = Figure(
        "study-leakage-similarity",
        bins,
        partial(charts.accuracy_by_similarity, bins),
        "A point is a tenth of the spectra. A steep curve means that the score rests on close relatives in training.",
    )
    # A later round may have sealed some of them since.
    hidden = sealed(views.workspace, load_dataset(views.workspace, views.dataset))[suspects["row"]]
    shown = suspects[~hidden].drop(columns="row")
    said = [
        views.answer(answers.suspects_answer, shown),
        "The models are an SVM, XGBoost and the plain network, under the plain split. A label error is likely "
        "where a spectrum lies amid the class that they name, and the two classes otherwise lie apart.",
        *([f"{hidden.sum():,} more lie in a sealed test fold, and are hidden until it is read."] * bool(hidden.any())),
    ]
    table = results[["setting", "macro_f1", *_COMPARED]]
    return [
        Section("", [views.answer(answers.leakage_answer, results)], [scores], {"Splits": table}),
        Section("Score against similarity", [answers.similarity_answer(bins)], [similarity]),
        Section("Spectra that every model gets wrong", said, tables={"Suspects": shown} if len(shown) else {}),
    ]


def _shift(views: _Views) -> list[Section]:
    results, peaks, found = views.results("shift"), views.rows("pool_distance"), []
    if len(results):
        gains, baseline = _gains("study-shift-gains", results), _baseline(results)
        table = gains.table.eval(f"{baseline} = macro_f1 - difference").rename(columns={"macro_f1": "mean_teacher"})
        table = table[["setting", "mean_teacher", baseline, *_COMPARED]]
        how = "Neither arm trains on a label from the target. Half of its spectra are the pool, and half are scored."
        figure = replace(gains, caption=f"{how} {gains.caption}")
        found.append(Section("", [views.answer(answers.shift_answer, results, baseline)], [figure], {"Targets": table}))
    if len(peaks):
        gap = (peaks["pool_share"] - peaks["labeled_share"]).abs()
        top = peaks.loc[gap.nlargest(_PEAKS_SHOWN).index].reset_index(drop=True)
        caption = "The peaks whose mean share differs most between the labeled set and the pool."
        figure = Figure("study-shift-peaks", top, lambda width: charts.peak_shares(top), caption)
        found.append(Section("The dataset's own pool", [answers.pool_answer(top)], [figure]))
    return found


def _baseline(results: pd.DataFrame) -> str:
    return TWIN if (results["model"] == TWIN).any() else NO_POOL


def _gains(name: str, results: pd.DataFrame) -> Figure:
    table, baseline = results.dropna(subset="difference").assign(margin=MARGIN), _baseline(results)
    return Figure(
        name,
        table,
        lambda width: differences(table, f"Mean Teacher minus {answers.BASELINES[baseline]}, in macro-F1"),
        "Paired 95% intervals, which allow for the choice of what was scored, and for the spread between fits.",
        (*_PAIRED, baseline),
    )


_SECTIONS: dict[str, Callable[[_Views], list[Section]]] = {
    "labels": _labels,
    "recipe": _recipe,
    "leakage": _leakage,
    "shift": _shift,
}
