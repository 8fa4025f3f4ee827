"""One round's tidy tables, from the public views. Each is queried when it is first used."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import pandas as pd

from spms.protocol.comparisons import judged_again
from spms.protocol.plan import MARGIN, Pairing
from spms.protocol.rounds import Round, read_before, trained_on
from spms.report.parts import Part, Section, Text
from spms.report.sentences import FIRST_FOLD, NEXT_ROUND, SCORED_ON, SMOKE
from spms.report.terms import Terms, model_column
from spms.report.verdicts import headline, lost_arms, without_unfair
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset

_JUDGEMENT = ["low", "high", "verdict", "note"]


@dataclass(frozen=True)
class Results:
    workspace: Workspace
    round: Round

    def select(self, columns: str, view: str, rest: str = "", *parameters: object) -> pd.DataFrame:
        """This round's rows of a view. `rest` continues the WHERE clause."""
        sql = f"SELECT {columns} FROM {view} WHERE dataset = ? AND round = ? {rest}"
        query = partial(self.workspace.query, sql, self.round.dataset, self.round.number, *parameters)
        if self.round.state != "read" or view == "replays":
            return query()
        return self._once(repr((sql, parameters)), query)

    def _once(self, key: str, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """A read round never changes, and opening the database takes longer than all else on most pages."""
        kept = _read_tables(self.workspace.root, self.round.id)
        if key not in kept:
            kept[key] = make()
        return kept[key].copy()

    @cached_property
    def terms(self) -> Terms:
        return Terms.of(self.round.tuning)

    @property
    def prefix(self) -> str:
        return f"v{self.round.number}"

    def section(self, title: str, *parts: Part) -> Section:
        found = Section(title, list(parts), self.terms)
        return found.of_smoke() if self.round.smoke else found

    def answer(self, sentence: str, *, of_tuning: bool = False) -> Text:
        """An answer says what its scores are on."""
        scored_on = load_dataset(self.workspace, self.round.dataset).scored_on
        return Text(sentence, SCORED_ON.format(scored_on), self.of_first_fold * of_tuning, tone="answer")

    @property
    def of_first_fold(self) -> str:
        """What must be said beside anything from tuning."""
        return FIRST_FOLD if self.round.design == "all" else ""

    @property
    def test_set(self) -> str:
        return f"the {'outer folds' if self.round.design == 'all' else 'test fold'} of {self.prefix}"

    def by_model(self, columns: str, view: str, rest: str = "", *parameters: object) -> pd.DataFrame:
        """As `select`, with the models in the order of tables and legends."""
        return in_order(self.select(columns, view, rest, *parameters), self.terms.order)

    @property
    def models(self) -> tuple[str, ...]:
        """Those that were asked for and have not failed. The plain network may be tuned too, for the arms' sake."""
        asked = self.round.tuning.models_for(self.round.n_pool) if self.round.tuning else ()
        return tuple(model for model in asked if model not in self.round.failures)

    @property
    def pairings(self) -> list[Pairing]:
        """Those whose model, and at least one baseline, are among `models`."""
        held = set(self.models)
        return [each for each in self.terms.pairings if each.model in held and held & set(each.baselines)]

    @cached_property
    def paired(self) -> list[Pairing]:
        """Those of them whose model and a baseline have development scores by now."""
        scored = set(self.development["model"])
        return [each for each in self.pairings if each.model in scored and scored & set(each.baselines)]

    @property
    def headline(self) -> str:
        """What the round's pages, report and command open with."""
        current = self.round
        if current.state != "read":
            return SMOKE if current.smoke else "There is no verdict yet, since the test fold is unread."
        faults, spectra = [], f"{current.n_test:,}"
        if n := self.n_read_before:
            faults.append(f"This is no fresh test: {n:,} of its {spectra} spectra had been in an earlier fold.")
        if n := self.n_trained_on:
            faults.append(f"The scores are too high: copies of {n:,} of {spectra} test spectra were trained on.")
        answer = f"{SMOKE} Its fits are too short for their scores to mean anything."
        if not current.smoke:
            answer = headline(self.comparisons, self.scores, self.terms, n_pool=current.n_pool)
        undecided = current.design == "fold" and list(self.comparisons["verdict"][:1]) == ["inconclusive"]
        guessing = 1 / len(load_dataset(self.workspace, current.dataset).classes)
        if not current.smoke and self.scores["low"].max() <= guessing:
            answer += f" No model is shown to beat guessing, which gives a macro-F1 of up to {guessing:.2f}."
        if current.plan and current.plan.margin != MARGIN and len(self.comparisons) and not current.smoke:
            answer += f" The margin of no practical effect was set to ±{current.plan.margin:g}."
        return " ".join(filter(None, [*faults, lost_arms(current), answer, NEXT_ROUND * undecided]))

    @cached_property
    def n_read_before(self) -> int:
        """Test spectra that had been in an earlier fold, which only the first release's ledger let through."""
        return read_before(self.workspace, self.round) if self.round.outdated else 0

    @cached_property
    def n_trained_on(self) -> int:
        """Test spectra with a copy in the development set, which only the first release's splits let through."""
        return trained_on(self.workspace, self.round) if self.round.outdated else 0

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Test scores, best first."""
        return self.select(
            "model, macro_f1, low, high, accuracy, balanced_accuracy, ece, ece_floor, dev_macro_f1, "
            "dev_optimistic AS optimistic, seeds, note",
            "scores",
            "ORDER BY macro_f1 DESC, model",
        )

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The recorded comparisons in the plan's order, the headline first."""
        found = self.select("round, model, baseline, difference, low, high, verdict, note", "comparisons")
        plan = self.round.plan
        if plan and self.round.outdated and not self.round.smoke and len(found):  # its intervals were too narrow
            again = self._once("judged again", partial(judged_again, self.workspace, self.round))
            found[_JUDGEMENT] = again[_JUDGEMENT]
            found = without_unfair(found, plan, n_trained_on=self.n_trained_on)
        return found.assign(margin=plan.margin if plan else MARGIN)

    @cached_property
    def outer_comparisons(self) -> pd.DataFrame:
        return self.select("outer_fold, model, baseline, difference, low, high", "outer_comparisons")

    @cached_property
    def outer_scores(self) -> pd.DataFrame:
        """A row for each outer fold and one for the whole, and a column for each model."""
        folds = self.by_model("model, outer_fold::VARCHAR AS outer_fold, n_test, macro_f1", "outer_scores")
        whole = self.scores[["model", "macro_f1"]].assign(outer_fold="All", n_test=self.round.n_test)
        both = pd.concat([folds, whole])
        sizes = both.groupby("outer_fold", sort=False)["n_test"].first()
        return pd.concat([sizes, _wide(both, "outer_fold", "macro_f1")], axis=1).reset_index()

    def against(self, pairing: Pairing) -> pd.DataFrame:
        """The model's comparisons with its own baselines."""
        found = self.comparisons
        return found[(found["model"] == pairing.model) & found["baseline"].isin(pairing.baselines)]

    @cached_property
    def development(self) -> pd.DataFrame:
        """Every fit of each selected configuration on the inner folds, beside its score on all of them."""
        columns = "model, fold, seed, macro_f1, best_epoch, optimistic"
        found = self.by_model(columns, "development_scores", "ORDER BY fold, seed")
        found = found[found["model"].isin(self.models)]
        return found.merge(self.select("model, dev_macro_f1", "finalists", "AND selected"))

    @cached_property
    def development_means(self) -> pd.DataFrame:
        means = self.development.groupby("model", as_index=False).agg(
            dev_macro_f1=("dev_macro_f1", "first"), fits=("macro_f1", "size"), optimistic=("optimistic", "any")
        )
        return means.sort_values("dev_macro_f1", ascending=False)

    def seed_pairs(self, pairing: Pairing) -> pd.DataFrame:
        """A model and its baselines on the test fold, by seed."""
        found = self.by_model("model, 'Seed ' || seed AS pair, macro_f1", "seed_scores", "ORDER BY seed")
        return found[found["model"].isin(pairing)].reset_index(drop=True)

    def fold_pairs(self, pairing: Pairing) -> pd.DataFrame:
        """A model and its baselines on the development set, by inner fold and seed."""
        found = self.development[self.development["model"].isin(pairing)]
        pair = [f"Fold {run.fold}, seed {run.seed}" for run in found.itertuples()]
        return found.assign(pair=pair)[["model", "pair", "macro_f1"]]

    @cached_property
    def networks(self) -> list[str]:
        """The networks that have training curves by now, the arms first."""
        trained = self.by_model("DISTINCT model", "curves", "AND cross_entropy IS NOT NULL")["model"]
        return [model for model in trained if model in self.models]

    def curves(self, models: list[str]) -> pd.DataFrame:
        columns = "model, fold, seed, epoch, val_macro_f1, cross_entropy, consistency, weight, gate_fraction"
        return self.by_model(columns, "curves", "AND list_contains(?, model) ORDER BY fold, seed, epoch", models)

    @cached_property
    def replays(self) -> pd.DataFrame:
        scores = "recorded_macro_f1, replayed_macro_f1, recorded_best_epoch, replayed_best_epoch"
        outer = "outer_fold, " if self.round.design == "all" else ""
        columns = f"model, {outer}fold, seed, exact, {scores}, environment_change, replayed_at"
        return self.by_model(columns, "replays", "ORDER BY outer_fold, fold, seed")

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """ECE, its floor and its excess over that, the least excess first."""
        found = self.scores.assign(ece_excess=self.scores["ece"] - self.scores["ece_floor"])
        return found[["model", "ece_excess", "ece", "ece_floor", "accuracy"]].sort_values("ece_excess", kind="stable")

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """The bins of confidence, with the models in the order of `calibration`."""
        bins = self.select("model, bin, particles, confidence, accuracy", "reliability", "ORDER BY bin")
        return self.calibration[["model"]].merge(bins)

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.by_model("model, trial, state, macro_f1, seconds, error", "trials", "ORDER BY trial")

    @cached_property
    def budgets(self) -> pd.DataFrame:
        """For each model with a search: the trials that it was given, and what became of them."""
        trials, allowed = self.trials, self.round.tuning.trials if self.round.tuning else 0
        asked = {*self.models, *trials["model"]} - set(self.round.tuning.unsearched if self.round.tuning else ())
        searched = [model for model in self.terms.order if model in asked]
        states = {state: trials["state"] == state for state in ("complete", "pruned", "failed")}
        of_model = trials.assign(**states).groupby("model")
        spent = of_model[[*states, "seconds"]].sum().reindex(searched, fill_value=0)
        spent.insert(0, "trials_allowed", allowed)
        spent.insert(1, "trials_run", spent[list(states)].sum(axis=1))
        return spent.assign(best_macro_f1=of_model["macro_f1"].max()).reset_index()

    @cached_property
    def finalists(self) -> pd.DataFrame:
        columns = "model, trial, dev_macro_f1, optimistic, selected"
        return self.by_model(columns, "finalists", "ORDER BY dev_macro_f1 DESC")

    @cached_property
    def settings(self) -> pd.DataFrame:
        """Each setting of each selected configuration, in words."""
        found = self.by_model("model, name, value, searched, at_edge, importance", "settings")
        return found.assign(
            name=found["name"].map(self.terms.setting),
            value=found["value"].map(self.terms.value),
            searched=found["searched"].map(self.terms.value, na_action="ignore"),
        ).rename(columns={"name": "setting"})

    def configurations(self, pairing: Pairing) -> pd.DataFrame:
        """The settings of a method and its baselines, side by side."""
        found = self.settings[self.settings["model"].isin(pairing)]
        wide = _wide(found, "setting", "value")
        if (pool := self.terms.setting("use_pool")) in wide.index:  # only the model without it has this setting
            wide.loc[pool] = wide.loc[pool].fillna(self.terms.value("True"))
        return wide.assign(differs=wide.nunique(axis=1) > 1).reset_index()


def in_order(table: pd.DataFrame, names: Iterable[str], column: str = "model") -> pd.DataFrame:
    order = {name: position for position, name in enumerate(names)}
    return table.sort_values(column, key=lambda names: names.map(order), kind="stable", ignore_index=True)


def side_by_side(pairs: pd.DataFrame, pairing: Pairing) -> pd.DataFrame:
    """A row for each pair of fits, with the model's lead over each baseline."""
    wide, model = _wide(pairs, "pair", "macro_f1"), model_column(pairing.model)
    leads = {f"minus_{baseline}": wide[model] - wide[baseline] for baseline in pairing.baselines if baseline in wide}
    return wide.assign(**leads).reset_index()


def best_epochs(curves: pd.DataFrame) -> pd.DataFrame:
    """Each run at its best validation score, the first if there are several."""
    best = curves.loc[curves.groupby(["model", "fold", "seed"], sort=False)["val_macro_f1"].idxmax()]
    return best[["model", "fold", "seed", "epoch", "val_macro_f1"]].rename(columns={"epoch": "best_epoch"})


@lru_cache(maxsize=8)
def _read_tables(root: Path, round_id: str) -> dict[str, pd.DataFrame]:
    return {}


def _wide(table: pd.DataFrame, index: str, values: str) -> pd.DataFrame:
    """A column for each model, with rows and columns in the table's order."""
    wide = table.pivot(index=index, columns="model", values=values)
    wide = wide.loc[table[index].unique(), table["model"].unique()]
    return wide.rename_axis(columns=None).rename(columns=model_column)
