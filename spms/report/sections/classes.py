"""Which classes are hard and what they are mistaken for, by class or rolled up into categories."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.report import charts
from spms.report.parts import Figure, Part, Section, Table
from spms.report.results import Results
from spms.report.sentences import classes_sentence
from spms.report.terms import model_column
from spms.stats.metrics import class_f1, macro_f1


def prediction_counts(results: Results) -> pd.DataFrame:
    """`particles` by model, seed, label and predicted class."""
    columns = "model, seed, label, predicted, count(*) AS particles"
    return results.select(columns, "test_predictions", "GROUP BY ALL")


@dataclass(frozen=True)
class Confusions:
    """Every model's confusion matrices. A class that `categories` does not name stays as it is."""

    counts: pd.DataFrame  # from prediction_counts
    categories: Mapping[str, str]

    @cached_property
    def classes(self) -> list[str]:
        return sorted({*self.counts["label"].unique(), *self.counts["predicted"].unique()})

    def members(self, name: str) -> list[str]:
        """The classes that a row or a column stands for."""
        return [label for label in self.classes if self.categories.get(label, label) == name]

    @cached_property
    def _rolled(self) -> pd.DataFrame:
        return self.counts.replace({"label": self.categories, "predicted": self.categories})

    @cached_property
    def support(self) -> pd.Series:
        """Test particles by class or category, the largest first."""
        rolled = self._rolled
        n_fits = len(rolled[["model", "seed"]].drop_duplicates())
        names = sorted({*rolled["label"], *rolled["predicted"]})
        support = (rolled.groupby("label")["particles"].sum() // n_fits).reindex(names, fill_value=0)
        return support.sort_values(ascending=False, kind="stable")

    @cached_property
    def _matrices(self) -> dict[str, NDArray[np.int64]]:
        """By model, best macro-F1 first: (n_seeds, true, predicted), in the order of `support`."""
        names, found = self.support.index, {}
        for model, rows in self._rolled.groupby("model"):
            seed, seeds = pd.factorize(rows["seed"])
            counts = np.zeros((len(seeds), len(names), len(names)), np.int64)
            cells = (seed, names.get_indexer(rows["label"]), names.get_indexer(rows["predicted"]))
            np.add.at(counts, cells, rows["particles"].to_numpy())
            found[str(model)] = counts
        return dict(sorted(found.items(), key=lambda item: -macro_f1(item[1]).mean()))

    @property
    def models(self) -> list[str]:
        return list(self._matrices)

    @cached_property
    def wide_scores(self) -> pd.DataFrame:
        """A row for each class: its support, and each model's F1 as the mean over seeds."""
        f1 = {model_column(model): pd.DataFrame(class_f1(counts)).mean() for model, counts in self._matrices.items()}
        return pd.DataFrame({"label": self.support.index, "support": self.support.to_numpy()} | f1)

    @cached_property
    def scores(self) -> pd.DataFrame:
        long = self.wide_scores.melt(["label", "support"], var_name="model", value_name="f1")
        return long.replace({"model": {model_column(model): model for model in self.models}})

    def cells(self, model: str) -> pd.DataFrame:
        """The occupied cells of a model's matrix: `particles` as the mean over seeds, and their `share`."""
        mean = self._matrices[model].mean(axis=0)
        true, predicted = np.nonzero(mean)
        names, particles = self.support.index, mean[true, predicted]
        cells = pd.DataFrame({"label": names[true], "predicted": names[predicted], "particles": particles})
        return cells.assign(share=particles / self.support.to_numpy()[true])


def commonest_mistake(cells: pd.DataFrame) -> tuple[str, str]:
    """The fullest cell off the diagonal; for a model without mistakes, the fullest on it."""
    ranked = cells.assign(wrong=cells["label"] != cells["predicted"])
    worst = ranked.sort_values(["wrong", "particles"], ascending=False, kind="stable").iloc[0]
    return worst["label"], worst["predicted"]


def cell_particles(results: Results, model: str, true: list[str], predicted: list[str]) -> pd.DataFrame:
    """The test particles behind a cell, with the number of `seeds` that put each there."""
    return results.select(
        "particle_id, label, mode(predicted) AS predicted, count(*) AS seeds, avg(confidence) AS confidence, row",
        "test_predictions",
        "AND model = ? AND list_contains(?, label) AND list_contains(?, predicted) "
        "GROUP BY particle_id, label, row ORDER BY seeds DESC, confidence DESC, row",
        model,
        true,
        predicted,
    )


def fold_labels(results: Results, model: str) -> pd.DataFrame:
    """The `row` and `label` of each test particle."""
    return results.select("DISTINCT row, label", "test_predictions", "AND model = ?", model)


def hardest(results: Results, confusions: Confusions, map_name: str, stem: str, *more: Part) -> list[Section]:
    """Every class, or the categories of the named map."""
    table, terms = confusions.scores, results.terms
    figure = Figure(
        f"{stem}-class-f1",
        table,
        lambda width: charts.classes.class_heatmap(table, terms, width),
        "F1 on the test fold, as the mean over seeds. Rows are ordered by their test particles and columns by "
        f"macro-F1, the best first. Values are printed below {charts.classes.PRINTED_BELOW:.2f}.",
        ("f1", "macro_f1"),
    )
    answer = results.answer(classes_sentence(table, terms, "category" if map_name else "class"))
    numbers = Table(f"{stem}-f1-table", confusions.wide_scores, "F1 as a table", folded=True)
    return [results.section(f"Categories: {map_name}" if map_name else "Classes", answer, figure, numbers, *more)]


def matrix(results: Results, confusions: Confusions, model: str, name: str) -> Figure:
    table = confusions.cells(model)
    return Figure(
        name,
        table,
        lambda width: charts.classes.confusion_matrix(table, width),
        f"What {results.terms.name(model)} calls the test particles of each class, as the mean over its seeds. "
        "Cells off the diagonal are mistakes.",
    )
