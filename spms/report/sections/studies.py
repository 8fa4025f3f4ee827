"""A finished study: its answer, and the figures and tables behind it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from spms.methods import DEFAULT_METHOD
from spms.models import CONTROL, NO_POOL, TWIN
from spms.protocol.plan import MARGIN
from spms.protocol.rounds import sealed
from spms.protocol.studies import SCORES_ARE_ON, STUDIES
from spms.report import answers, charts
from spms.report.parts import Figure, Part, Section, Table, Text
from spms.report.terms import Terms, listed
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset

_PEAKS_SHOWN = 12
_COMPARED = ["difference", "low", "high", "verdict"]


@dataclass(frozen=True)
class _Views:
    workspace: Workspace
    dataset: str
    study: str
    smoke: bool

    def rows(self, view: str) -> pd.DataFrame:
        found = self.workspace.query(f"FROM {view} WHERE dataset = ?", self.dataset)
        found = found.drop(columns=["dataset", "simulated", "smoke"], errors="ignore")
        return found.astype({"verdict": "str"}) if "verdict" in found else found  # a smoke study's are all missing

    @cached_property
    def results(self) -> pd.DataFrame:
        found = self.rows("study_results")
        return found[found["study"] == self.study].drop(columns="study").reset_index(drop=True)

    @cached_property
    def terms(self) -> Terms:
        """A study's method is the model of its rows that is none of the baselines."""
        models = self.results["model"] if STUDIES[self.study].of_method else []
        method = next((model for model in models if model not in ("plain", CONTROL, TWIN, NO_POOL)), DEFAULT_METHOD)
        return Terms(method, models=(method,))

    @property
    def baseline(self) -> str:
        return TWIN if (self.results["model"] == TWIN).any() else NO_POOL

    def section(self, title: str, answer: str, *parts: Part) -> Section:
        found = Section(f"{title} (smoke)" if self.smoke else title, [Text(answer), *parts], self.terms)
        return found.of_smoke() if self.smoke else found

    def answer(self, verdicts: Callable[..., str], *rows: object) -> str:
        return answers.SMOKE if self.smoke else verdicts(*rows)


def study_sections(workspace: Workspace, name: str, study: str) -> list[Section]:
    """Empty for a study that has not been run. The first sentence of the first section is the answer."""
    query = "SELECT round, preset, notes, smoke FROM studies WHERE dataset = ? AND study = ?"
    if not (about := workspace.rows(query, name, study)):
        return []
    ((number, preset, notes, smoke),) = about
    views = _Views(workspace, name, study, smoke)
    first, *others = _SECTIONS[study](views)
    remarks = views.results.query("note != ''").groupby("note", sort=False)["setting"]
    source = f"the development set of v{number}" if number else "the labeled spectra"
    mark = f"Exploratory: from {source} with the {preset} preset, and no test fold. {notes}".strip()
    if SCORES_ARE_ON not in notes and len(views.results):
        mark += " It is from an earlier release, whose intervals were too narrow with rare classes or few groups."
    notes = (f"{listed(settings.unique())}: {note}" for note, settings in remarks)
    parts = [Text(*first.sentences, mark, *notes, tone="answer"), *first.parts[1:]]
    question = STUDIES[study].question.format(method=views.terms.wording.title)
    return [replace(first, title=question, parts=parts), *others]


def _labels(views: _Views) -> list[Section]:
    results, budgets = views.results, views.rows("label_budgets")
    curves = Figure(
        "study-labels-scores",
        results,
        lambda width: charts.studies.learning_curves(results, views.terms),
        "Scores with 95% intervals. A budget counts every label used: the recipe is fixed, and no checkpoint is "
        "chosen. A smaller class gives all that it has, and hidden labels join the pool.",
        ("macro_f1", views.baseline),
    )
    gains = _gains("study-labels-gains", views)
    table = budgets.assign(setting=gains.table["setting"].to_numpy())[["setting", "labels", *_COMPARED, "worth"]]
    answer = views.answer(answers.labels_answer, budgets, views.terms.wording, views.baseline)
    return [views.section("", answer, gains, curves, _table("Label budgets", table))]


def _recipe(views: _Views) -> list[Section]:
    results, idea = views.results, views.terms.wording.idea
    figure = Figure(
        "study-recipe",
        results,
        lambda width: charts.studies.waterfall(results, views.terms),
        "Each rung adds one thing to the rung above it. A bar is the step, and the line its paired 95% interval. "
        f"{idea[0].upper()}{idea[1:]} and the pool have a rung each, which the control cannot give. "
        "The last row is the whole climb.",
        ("macro_f1", "consistency", "verdict"),
    )
    table = results[["setting", "macro_f1", *_COMPARED]]
    return [views.section("", views.answer(answers.recipe_answer, results), figure, _table("The ladder", table))]


def _leakage(views: _Views) -> list[Section]:
    results, bins, suspects = views.results, views.rows("similarity"), views.rows("suspects")
    scores = Figure(
        "study-leakage-scores",
        results,
        lambda width: charts.studies.split_scores(results),
        "The same untuned SVM, cross-validated under each split, with 95% intervals over the groups that it "
        "holds out, unless they are too few. Identical spectra always stay together. The table gives each split's "
        "paired difference from the plain one.",
        ("macro_f1", "verdict"),
    )
    similarity = Figure(
        "study-leakage-similarity",
        bins,
        lambda width: charts.studies.accuracy_by_similarity(bins, width),
        "A point is a tenth of the spectra. A steep curve means that the score rests on close relatives in training.",
    )
    # A later round may have sealed some of them since.
    hidden = sealed(views.workspace, load_dataset(views.workspace, views.dataset))[suspects["row"]]
    shown = suspects[~hidden].drop(columns="row")
    notes = Text(
        "The models are an SVM, XGBoost and the plain network, under the plain split. A label error is likely "
        "where a spectrum lies amid the class that they name, and the two classes otherwise lie apart.",
        f"{hidden.sum():,} more lie in a sealed test fold, and are hidden until it is read." if hidden.any() else "",
        tone="note",
    )
    table, listing = results[["setting", "macro_f1", *_COMPARED]], [_table("Suspects", shown)] if len(shown) else []
    wrong = views.answer(answers.suspects_answer, shown)
    return [
        views.section("", views.answer(answers.leakage_answer, results), scores, _table("Splits", table)),
        views.section("Score against similarity", answers.similarity_answer(bins), similarity),
        views.section("Spectra that every model gets wrong", wrong, notes, *listing),
    ]


def _shift(views: _Views) -> list[Section]:
    results, peaks, found = views.results, views.rows("pool_distance"), []
    if len(results):
        gains, baseline, method = _gains("study-shift-gains", views), views.baseline, views.terms.method
        table = gains.table.eval(f"{baseline} = macro_f1 - difference").rename(columns={"macro_f1": method})
        table = table[["setting", method, baseline, *_COMPARED]]
        how = "Neither arm trains on a label from the target. Half of its spectra are the pool, and half are scored."
        figure = replace(gains, caption=f"{how} {gains.caption}")
        answer = views.answer(answers.shift_answer, results, views.terms.wording, baseline)
        found.append(views.section("", answer, figure, _table("Targets", table)))
    if len(peaks):
        gap = (peaks["pool_share"] - peaks["labeled_share"]).abs()
        top = peaks.loc[gap.nlargest(_PEAKS_SHOWN).index].reset_index(drop=True)
        caption = "The peaks whose mean share differs most between the labeled set and the pool."
        figure = Figure("study-shift-peaks", top, lambda width: charts.studies.peak_shares(top), caption)
        found.append(views.section("The dataset's own pool", answers.pool_answer(top), figure))
    return found


def _table(heading: str, table: pd.DataFrame) -> Table:
    return Table(heading.lower(), table, heading)


def _gains(name: str, views: _Views) -> Figure:
    table, baseline = views.results.dropna(subset="difference").assign(margin=MARGIN), views.baseline
    axis = f"{views.terms.wording.title} minus {answers.BASELINES[baseline]}, in macro-F1"
    return Figure(
        name,
        table,
        lambda width: charts.scores.differences(table, views.terms, axis),
        "Paired 95% intervals, which allow for the choice of what was scored, and for the spread between fits.",
        ("difference", "margin", "verdict", baseline),
    )


_SECTIONS = {"labels": _labels, "recipe": _recipe, "leakage": _leakage, "shift": _shift}
