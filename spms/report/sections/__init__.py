"""What is said about a dataset, in sections. The report holds them all; pages and commands show some."""

import pandas as pd

from spms.protocol.rounds import list_rounds, read_round
from spms.protocol.studies import STUDIES
from spms.report.files import file_stem
from spms.report.parts import Section, Table
from spms.report.results import Results
from spms.report.sections import classes, comparison, protocol, scores, training
from spms.report.sections.classes import Confusions, prediction_counts
from spms.report.sections.studies import study_sections
from spms.report.sentences import best_score
from spms.workspace.database import Workspace
from spms.workspace.datasets import category_maps


def read_results(workspace: Workspace, name: str) -> list[Results]:
    """Every read round, oldest first. A dataset with neither one nor a study is refused."""
    if not workspace.rows("FROM studies WHERE dataset = ?", name):
        read_round(workspace, name)
    return [Results(workspace, each) for each in list_rounds(workspace, name) if each.state == "read"]


def all_studies(workspace: Workspace, name: str) -> list[Section]:
    return [section for study in STUDIES for section in study_sections(workspace, name, study)]


def round_sections(results: Results) -> list[Section]:
    """A read round's chapter of the report, after its headline."""
    return [
        *scores.verdict(results, best_score(results.scores, results.terms)),
        *comparison.fit_by_fit(results),
        *training.curves(results, results.networks[:2]),
        *(training.replay(results) if len(results.replays) else []),
        *scores.calibration(results),
        *_every_map(results),
        *training.search(results),
        *training.settings(results),
        *training.plan(results),
        *protocol.methods(results),
    ]


def _every_map(results: Results) -> list[Section]:
    """The classes and then each map of categories, with the best model's confusions."""
    counts, found = prediction_counts(results), []
    maps = {"": dict[str, str]()} | category_maps(results.workspace, results.round.dataset)
    for number, (name, categories) in enumerate(maps.items()):
        # The number keeps two maps apart whose names differ only in what a file name cannot hold.
        stem = file_stem(results.prefix, name and f"map{number}", name)
        confusions = Confusions(counts, categories)
        matrix = classes.matrix(results, confusions, confusions.models[0], f"{stem}-confusion")
        the_map = Table(f"{stem}-map", pd.DataFrame(categories.items(), columns=["label", "category"]), "The map")
        found += classes.hardest(results, confusions, name, stem, matrix, *([the_map] if categories else []))
    return found
