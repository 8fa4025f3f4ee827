"""A finished study as sections, which its page, the report and the command line all show."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from spms.charts import studies as charts
from spms.charts.comparison import differences
from spms.protocol.plan import MARGIN
from spms.protocol.rounds import sealed
from spms.protocol.studies import STUDIES
from spms.report import answers
from spms.report.catalog import Figure, Section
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

    def rows(self, view: str) -> pd.DataFrame:
        return self.workspace.query(
            f"SELECT * EXCLUDE (dataset, simulated) FROM {view} WHERE dataset = ?", self.dataset
        )

    def results(self, study: str) -> pd.DataFrame:
        found = self.rows("study_results")
        return found[found["study"] == study].drop(columns="study").reset_index(drop=True)


def study_sections(workspace: Workspace, name: str, study: str) -> list[Section]:
    """Empty for a study that has not been run. The first sentence of the first section is the answer."""
    about = workspace.rows("SELECT round, preset, notes FROM studies WHERE dataset = ? AND study = ?", name, study)
    if not about:
        return []
    ((number, preset, notes),) = about
    views = _Views(workspace, name)
    first, *others = _SECTIONS[study](views)
    remarks = views.results(study).query("note != ''").groupby("note", sort=False)["setting"]
    source = f"the development set of v{number}" if number else "the labeled spectra"
    mark = f"Exploratory: from {source} with the {preset} preset, and no test fold. {notes}"
    said = [*first.sentences, mark.strip(), *(f"{listed(settings)}: {note}" for note, settings in remarks)]
    return [replace(first, title=STUDIES[study].question, sentences=said), *others]


def _labels(views: _Views) -> list[Section]:
    results, budgets = views.results("labels"), views.rows("label_budgets")
    curves = Figure(
        "study-labels-scores",
        results,
        lambda width: charts.learning_curves(results),
        "Scores with 95% intervals. A budget counts every label used: the recipe is fixed, and no checkpoint is "
        "chosen. A smaller class gives all that it has, and hidden labels join the pool.",
        ("macro_f1", "twin"),
    )
    gains = _gains("study-labels-gains", results)
    table = budgets.assign(setting=gains.table["setting"].to_numpy())[["setting", "labels", *_COMPARED, "worth"]]
    return [Section("", [answers.labels_answer(budgets)], [gains, curves], {"Label budgets": table})]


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
    return [Section("", [answers.recipe_answer(results)], [figure], {"The ladder": table})]


def _leakage(views: _Views) -> list[Section]:
    results, bins, suspects = views.results("leakage"), views.rows("similarity"), views.rows("suspects")
    scores = Figure(
        "study-leakage-scores",
        results,
        lambda width: charts.split_scores(results),
        "The same untuned SVM, cross-validated under each split, with 95% intervals over whole groups. Identical "
        "spectra always stay together. The table gives each split's paired difference from the plain one.",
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
        answers.suspects_answer(shown),
        "The models are an SVM, XGBoost and the plain network, under the plain split. A label error is likely "
        "where a spectrum lies amid the class that they name, and the two classes otherwise lie apart.",
        *([f"{hidden.sum():,} more lie in a sealed test fold, and are hidden until it is read."] * bool(hidden.any())),
    ]
    table = results[["setting", "macro_f1", *_COMPARED]]
    return [
        Section("", [answers.leakage_answer(results)], [scores], {"Splits": table}),
        Section("Score against similarity", [answers.similarity_answer(bins)], [similarity]),
        Section("Spectra that every model gets wrong", said, tables={"Suspects": shown} if len(shown) else {}),
    ]


def _shift(views: _Views) -> list[Section]:
    results, peaks, found = views.results("shift"), views.rows("pool_distance"), []
    if len(results):
        gains = _gains("study-shift-gains", results)
        table = gains.table.eval("twin = macro_f1 - difference").rename(columns={"macro_f1": "mean_teacher"})
        table = table[["setting", "mean_teacher", "twin", *_COMPARED]]
        how = "Neither arm trains on a label from the target. Half of its spectra are the pool, and half are scored."
        figure = replace(gains, caption=f"{how} {gains.caption}")
        found.append(Section("", [answers.shift_answer(results)], [figure], {"Targets": table}))
    if len(peaks):
        gap = (peaks["pool_share"] - peaks["labeled_share"]).abs()
        top = peaks.loc[gap.nlargest(_PEAKS_SHOWN).index].reset_index(drop=True)
        caption = "The peaks whose mean share differs most between the labeled set and the pool."
        figure = Figure("study-shift-peaks", top, lambda width: charts.peak_shares(top), caption)
        found.append(Section("The dataset's own pool", [answers.pool_answer(top)], [figure]))
    return found


def _gains(name: str, results: pd.DataFrame) -> Figure:
    table = results.dropna(subset="verdict").assign(margin=MARGIN)
    return Figure(
        name,
        table,
        lambda width: differences(table, "Mean Teacher minus its twin, in macro-F1"),
        "Paired 95% intervals, which allow for the choice of scored particles and for the spread between fits.",
        (*_PAIRED, "twin"),
    )


_SECTIONS: dict[str, Callable[[_Views], list[Section]]] = {
    "labels": _labels,
    "recipe": _recipe,
    "leakage": _leakage,
    "shift": _shift,
}
