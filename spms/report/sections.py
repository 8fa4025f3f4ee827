"""What the report says about a dataset, section by section."""

from dataclasses import replace

import pandas as pd

from spms.protocol.rounds import list_rounds, read_round
from spms.protocol.studies import STUDIES
from spms.report import catalog, sentences, verdicts
from spms.report.catalog import Section
from spms.report.classes import Confusions, prediction_counts
from spms.report.files import file_stem
from spms.report.methods import plan_sentence, plan_table
from spms.report.results import Results, best_epochs, mean_teacher_by_round, side_by_side
from spms.report.studies import study_sections
from spms.workspace.database import Workspace
from spms.workspace.datasets import category_maps


def read_results(workspace: Workspace, name: str) -> list[Results]:
    """Every read round, oldest first. A dataset with neither one nor a study is refused."""
    if not workspace.rows("FROM studies WHERE dataset = ?", name):
        read_round(workspace, name)
    return [Results(workspace, each) for each in list_rounds(workspace, name) if each.state == "read"]


def all_studies(workspace: Workspace, name: str) -> list[Section]:
    return [section for study in STUDIES for section in study_sections(workspace, name, study)]


def across_rounds(rounds: list[Results]) -> list[Section]:
    if not rounds:
        return []
    table = mean_teacher_by_round(rounds[0].workspace, [results.round for results in rounds])
    if table["round"].nunique() < 2:
        return []
    figure = catalog.differences_figure(table, "mean-teacher-by-round")
    return [Section("Mean Teacher on each test fold", [verdicts.rounds_sentence(table)], [figure])]


def round_sections(results: Results) -> list[Section]:
    sections = [
        *_scores(results),
        *_arms(results),
        *_curves(results),
        _calibration(results),
        *_classes(results),
        _tuning(results),
    ]
    smoke = results.round.smoke
    return [replace(each, figures=[catalog.marked(one, smoke=smoke) for one in each.figures]) for each in sections]


def _scores(results: Results) -> list[Section]:
    scores, comparisons = results.scores, results.comparisons
    found = [
        Section(
            "Test scores",
            [sentences.best_score(scores), results.scored_on, *sentences.score_notes(scores, results.round.failures)],
            [catalog.scores_figure(results)],
            {"Scores": scores.drop(columns=["note", "optimistic"])},
        )
    ]
    if len(comparisons):
        figure = catalog.differences_figure(comparisons, f"v{results.round.number}-comparisons")
        said = [verdicts.comparison_sentence(row) for row in comparisons.itertuples()]
        found.append(Section("Recorded comparisons", said, [figure]))
    return found


def _arms(results: Results) -> list[Section]:
    if not results.compares_mean_teacher:
        return []
    seeds, folds = side_by_side(results.seed_pairs), side_by_side(results.fold_pairs)
    return [
        Section(
            "Mean Teacher, fit by fit",
            [sentences.pairs_sentence(seeds, "seed"), sentences.pairs_sentence(folds, "development run")],
            [catalog.seeds_figure(results), catalog.folds_figure(results)],
            {"Test macro-F1 by seed": seeds, "Configurations": results.configurations},
        )
    ]


def _curves(results: Results) -> list[Section]:
    if not results.networks:
        return []
    figure = catalog.curves_figure(results, results.networks[:2])
    said = [sentences.curves_sentence(best_epochs(figure.table))]
    if len(results.replays):
        said.append(sentences.replay_sentence(results.replays))
    return [Section("Training curves", said, [figure])]


def _calibration(results: Results) -> Section:
    said = sentences.calibration_sentence(results.calibration, results.reliability)
    return Section("Calibration", [said], [catalog.ece_figure(results), catalog.reliability_figure(results)])


def _classes(results: Results) -> list[Section]:
    counts, prefix = prediction_counts(results), f"v{results.round.number}"
    views: list[tuple[str, str, str, dict[str, str]]] = [("Classes", "class", prefix, {})]
    for number, (name, categories) in enumerate(category_maps(results.workspace, results.round.dataset).items(), 1):
        # The number keeps two maps apart whose names differ only in what a file name cannot hold.
        views.append((f"Categories: {name}", "category", file_stem(prefix, f"map{number}", name), categories))
    found = []
    for title, noun, stem, categories in views:
        confusions = Confusions(counts, categories)
        figures = [
            catalog.heatmap_figure(confusions, f"{stem}-class-f1"),
            catalog.confusion_figure(confusions, confusions.models[0], f"{stem}-confusion"),
        ]
        tables = {"F1": confusions.wide_scores}
        if categories:
            tables["The map"] = pd.DataFrame(categories.items(), columns=["label", "category"])
        found.append(Section(title, [sentences.classes_sentence(confusions.scores, noun)], figures, tables))
    return found


def _tuning(results: Results) -> Section:
    plan = results.round.plan
    assert plan is not None
    said, figures = [sentences.tuning_sentence(results.budgets), plan_sentence(plan)], []
    tables = {"The frozen plan": plan_table(plan), "Selected settings": results.settings}
    if plan.tuning.trials and len(results.budgets):
        said += sentences.budget_notes(results.budgets, results.models)
        figures = [catalog.trials_figure(results), catalog.importance_figure(results)]
        tables = {"Budgets": results.budgets, "Finalists": results.finalists} | tables
    if results.settings["at_edge"].any():
        said.append(sentences.edge_sentence(results.settings))
    return Section("Tuning", said, [figure for figure in figures if len(figure.table)], tables)
