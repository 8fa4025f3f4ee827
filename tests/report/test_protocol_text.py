from dataclasses import replace

import pytest

from spms.report.methods import methods_paragraph
from spms.report.sections import read_results
from spms.report.sections.protocol import ledger_table, reserve
from spms.workspace.datasets import load_dataset, save_dataset


@pytest.fixture
def dataset(audited):
    return load_dataset(audited, "demo")


def test_the_methods_give_the_frozen_plan(dataset, results):
    text, plan = methods_paragraph(dataset, results.round, results.scores), results.round.plan
    assert text.startswith("All spectra were simulated")
    assert f"test fold of {results.round.n_test:,} spectra" in text
    assert f"with {plan.tuning.trials} trials" in text
    assert f"of weight {plan.models['mean_teacher'].config['consistency_weight']:.3g}," in text
    assert "Logistic regression were fitted once" in text


def test_the_methods_claim_nothing_that_was_not_done(dataset, results):
    plan = results.round.plan
    tuning = replace(plan.tuning, trials=0, models=("logistic",))
    alone = replace(plan, tuning=tuning, models={"logistic": plan.models["logistic"]}, comparisons=())
    scores = results.scores[results.scores["model"] == "logistic"]
    text = methods_paragraph(replace(dataset, simulated=False), replace(results.round, plan=alone), scores)
    assert "No model was tuned" in text
    assert not [word for word in ("Teacher", "Optuna", "paired", "epoch", "simulated") if word in text]


def test_a_fold_that_the_first_release_read_twice_says_so(copied, dataset, results):
    copied.execute("""UPDATE store.rounds SET plan = json_merge_patch(plan, '{"revision": null}')""")
    assert read_results(copied, "demo")[0].n_read_before == 0
    copied.execute(
        "INSERT INTO store.rounds "
        "SELECT * REPLACE ('first' AS id, 0 AS number, frozen_at - INTERVAL 1 DAY AS frozen_at) FROM store.rounds"
    )
    for table in ("ledger", "assignments"):
        copied.execute(f"INSERT INTO store.{table} SELECT * REPLACE ('first' AS round_id) FROM store.{table}")
    again, n = read_results(copied, "demo")[1], results.round.n_test
    assert again.headline.startswith(f"This is no fresh test: {n} of its {n} spectra")
    text = methods_paragraph(dataset, again.round, again.scores, n_read_before=again.n_read_before)
    assert f"of which {n} had been in an earlier test fold" in text and "recognized none" not in text


def test_the_reserve_counts_a_fold_read_under_another_name(copied, dataset, results):
    save_dataset(copied, "again", dataset)
    current = results.round
    assert reserve(copied, "demo").parts["spectra"].tolist() == [current.n_test, current.n_development]
    again = reserve(copied, "again")
    assert again.parts.set_index("part")["spectra"].to_dict() == {
        "Tied to another dataset's test fold": current.n_test,
        "Unread and unsealed": current.n_development,
    }
    assert ledger_table(copied)["read"].str.endswith(copied.user).tolist() == [True]


def test_the_reserve_gives_the_reason_for_a_refusal(copied, dataset, results):
    spent = dataset.particles["fingerprint_0"].tolist()
    copied.execute("INSERT INTO store.ledger SELECT ?, unnest(?::UBIGINT[])", results.round.id, spent)
    assert "Round 2 is refused: only 0 of" in reserve(copied, "demo").sentence
