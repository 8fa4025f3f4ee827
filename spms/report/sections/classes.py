"""Which classes are hard, and what they are mistaken for."""

import pandas as pd

from spms.report import charts
from spms.report.classes import PRINTED_BELOW, Confusions
from spms.report.parts import Figure, Section, Table
from spms.report.results import Results
from spms.report.sentences import classes_sentence


def hardest(results: Results, confusions: Confusions, map_name: str, stem: str) -> list[Section]:
    """Every class, or the categories of the named map."""
    table, terms = confusions.scores, results.terms
    figure = Figure(
        f"{stem}-class-f1",
        table,
        lambda width: charts.classes.class_heatmap(table, terms, width),
        "F1 on the test fold, as the mean over seeds. Rows are ordered by their test particles and columns by "
        f"macro-F1, the best first. Values are printed below {PRINTED_BELOW:.2f}.",
        ("f1", "macro_f1"),
    )
    answer = results.answer(classes_sentence(table, terms, "category" if map_name else "class"))
    numbers = Table(f"{stem}-f1-table", confusions.wide_scores, "F1 as a table", folded=True)
    return [results.section(f"Categories: {map_name}" if map_name else "Classes", answer, figure, numbers)]


def matrix(results: Results, confusions: Confusions, model: str, name: str) -> list[Section]:
    table = confusions.cells(model)
    figure = Figure(
        name,
        table,
        lambda width: charts.classes.confusion_matrix(table, width),
        f"What {results.terms.name(model)} calls the test particles of each class, as the mean over its seeds. "
        "Cells off the diagonal are mistakes.",
    )
    return [results.section("", figure)]


def the_map(results: Results, confusions: Confusions, stem: str) -> list[Section]:
    table = pd.DataFrame(confusions.categories.items(), columns=["label", "category"])
    return [results.section("", Table(f"{stem}-map", table, "The map"))] if len(table) else []
