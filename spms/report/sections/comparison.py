"""A method or a user's estimator against its baselines: by test fold, by seed and in development."""

import pandas as pd

from spms.protocol.plan import Pairing
from spms.protocol.rounds import Round
from spms.report import charts, sentences, verdicts
from spms.report.files import file_stem
from spms.report.parts import Figure, Part, Section, Table, Text
from spms.report.results import Results, in_order, side_by_side
from spms.report.terms import Terms, baselines, with_article


def opening(results: Results) -> list[Section]:
    """The headline; before the read, how the development runs stand. Empty while there are none."""
    read = results.round.state == "read"
    leads = [] if read else [_folds_sentence(results, pairing) for pairing in results.paired]
    return [results.section("", results.answer(" ".join([results.headline, *leads])))] if read or leads else []


def by_round(rounds: list[Results], current: Round | None = None) -> list[Section]:
    """A section for each method or estimator, with its own comparisons from the rounds that audited it.

    The report wants only those of several rounds. A page names its `current` round, and gets them all.
    """
    audited: dict[str, list[tuple[Results, Pairing]]] = {}
    for results in rounds:
        for pairing in results.pairings:
            audited.setdefault(pairing.model, []).append((results, pairing))
    found = []
    for position, (model, audits) in enumerate(audited.items()):
        terms, called = audits[0][0].terms, baselines(*(pairing for _, pairing in audits))
        table = pd.concat(results.against(pairing).assign(smoke=results.round.smoke) for results, pairing in audits)
        table = in_order(table, called, "baseline")
        if table["round"].nunique() < (1 if current else 2):
            continue
        only_current = current is not None and set(table["round"]) == {current.number}
        stem = _stem(model, terms, position) or model.replace("_", "-")
        parts: list[Part] = [
            Text("" if only_current else verdicts.rounds_sentence(table, called)),
            differences_figure(f"{stem}-by-round", table, terms),
            Table(f"{stem}-verdicts", table.drop(columns="margin"), "Verdicts"),
        ]
        page_names_it = len(audited) == 1 and any(results.round == current for results, _ in audits)
        found.append(Section("" if page_names_it else f"{terms.name(model)} on each test fold", parts, terms))
    return found


def fit_by_fit(results: Results) -> list[Section]:
    found, prefix = [], results.prefix
    for position, pairing in enumerate(results.paired):
        stem = file_stem(prefix, _stem(pairing.model, results.terms, position))
        whose = f": {results.terms.name(pairing.model)}" if len(results.paired) > 1 else ""
        if results.round.state == "read":
            title = f"Seed by seed on {results.test_set}{whose}"
            found.append(results.section(title, *_seeds(results, pairing, stem)))
        found.append(results.section(f"The development folds of {prefix}{whose}", *_folds(results, pairing, stem)))
        if pairing.model == results.terms.method:  # a user's estimator has no settings of ours
            method = results.terms.wording
            idle = f"With {with_article(method.weight)} of zero, {method.idle} have no effect on training."
            table = Table(f"{stem}-configurations", results.configurations(pairing), "Configurations")
            found.append(
                results.section(
                    f"The configurations of {prefix}{whose}", Text(idle, results.of_first_fold, tone="note"), table
                )
            )
    return found


def outer_folds(results: Results) -> list[Section]:
    """Each outer fold beside the whole: the first comparison, and every model's score."""
    if results.round.design != "all":
        return []
    terms, prefix, parts = results.terms, results.prefix, list[Part]()
    if len(whole := results.comparisons[:1]):
        folds = results.outer_comparisons.merge(whole[["model", "baseline", "margin"]])
        table = pd.concat(
            [
                folds.assign(setting="Outer fold " + folds.pop("outer_fold").astype(str), verdict=""),
                whole.assign(setting="All together")[[*folds, "setting", "verdict"]],
            ],
            ignore_index=True,
        )
        model, baseline = map(terms.name, whole[["model", "baseline"]].iloc[0])
        figure = Figure(
            f"{prefix}-outer-folds",
            table,
            lambda width: charts.scores.differences(table, terms, f"{model} − {baseline} in test macro-F1"),
            "Only the whole has a verdict. It scores all predictions together, so it is not the mean of the folds, "
            "each of which is scored on the classes that it holds.",
            ("outer_fold", "difference", "margin"),
        )
        ahead = f"{(folds['difference'] > 0).sum()} of {sentences.counted(len(folds), 'outer fold')}"
        parts += [Text(f"{model} is ahead of {baseline} in {ahead}."), figure]
    scores = Table(f"{prefix}-outer-scores", results.outer_scores, "Test macro-F1 by outer fold")
    return [results.section(f"The outer folds of {prefix}", *parts, scores)]


def differences_figure(name: str, table: pd.DataFrame, terms: Terms) -> Figure:
    explained = [name for name in terms.help if name != terms.method and name in set(table["baseline"])]
    return Figure(
        name,
        table,
        lambda width: charts.scores.differences(table, terms),
        "Paired differences with 95% intervals, which allow for the choice of test particles and of seeds. "
        "Right of zero, the first model is the better one.",
        ("difference", "margin", "verdict", *explained),
    )


def _seeds(results: Results, pairing: Pairing, stem: str) -> tuple[Text, Figure, Table]:
    table, terms = results.seed_pairs(pairing), results.terms
    wide = side_by_side(table, pairing)
    figure = Figure(
        f"{stem}-seed-pairs",
        table,
        lambda width: charts.scores.pairs(table, terms, f"Macro-F1 on {results.test_set}"),
        "A row is one seed, and all rows share the same test particles.",
        ("seed",),
    )
    said = Text(sentences.pairs_sentence(wide, "seed", pairing, terms))
    return said, figure, Table(f"{stem}-seeds", wide, "Test macro-F1 by seed")


def _folds(results: Results, pairing: Pairing, stem: str) -> tuple[Text, Figure, Table]:
    table, runs = results.fold_pairs(pairing), results.development
    optimistic = runs.loc[runs["model"] == pairing.model, "optimistic"].any()
    axis = "Best-epoch macro-F1 on the inner fold (optimistic)" if optimistic else "Macro-F1 on the inner fold"
    figure = Figure(
        f"{stem}-development-pairs",
        table,
        lambda width: charts.scores.pairs(table, results.terms, axis),
        "The same comparison within the development set, which leaves out the test fold.",
        ("fold", "optimistic") if optimistic else ("fold",),
    )
    numbers = Table(f"{stem}-development-runs", side_by_side(table, pairing), "Development macro-F1 by run")
    return Text(_folds_sentence(results, pairing), results.of_first_fold), figure, numbers


def _folds_sentence(results: Results, pairing: Pairing) -> str:
    wide = side_by_side(results.fold_pairs(pairing), pairing)
    return sentences.pairs_sentence(wide, "development run", pairing, results.terms)


def _stem(model: str, terms: Terms, position: int) -> str:
    """What marks the files of a user's estimator. The number parts names that a file name cannot tell apart."""
    return "" if model == terms.method else file_stem(f"model{position + 1}", model)
