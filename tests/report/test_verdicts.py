import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

from spms.protocol.plan import Tuning
from spms.report import verdicts
from spms.report.terms import Terms

TERMS = Terms.of(Tuning.of())
SCORES = pd.DataFrame({"model": ["logistic"], "macro_f1": [0.5], "low": [0.4], "high": [0.6]})


def comparison(**changes):
    row = {"model": "mean_teacher", "baseline": "control", "difference": -0.02, "low": -0.03, "high": -0.0002}
    return pd.DataFrame([row | {"verdict": "hurts", "note": ""} | changes])


def against(**outcomes):
    """Mean Teacher's comparisons. One that is "unsure" is inconclusive, and leans ahead unless it is "unsure-"."""
    rows = {
        "helps": ("helps", 0.05, 0.02),
        "hurts": ("hurts", -0.05, 0.02),
        "same": ("no practical effect", 0.001, 0.005),
        "unsure": ("inconclusive", 0.01, 0.03),
        "unsure-": ("inconclusive", -0.01, 0.03),
    }
    return pd.concat(
        comparison(baseline=baseline, verdict=verdict, difference=value, low=value - half, high=value + half)
        for baseline, outcome in outcomes.items()
        for verdict, value, half in [rows[outcome]]
    )


def test_a_comparison_gives_its_verdict_first_and_never_rounds_a_bound_to_zero():
    assert verdicts.comparison_sentence(next(comparison(note="Small.").itertuples()), TERMS) == (
        "Hurts: Mean Teacher scores lower than Control "
        "(difference in macro-F1 −0.020, 95% interval −0.030 to −0.0002). Small."
    )


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_comparison_may_have_no_interval(missing):
    row = next(comparison(low=missing, high=missing, verdict="inconclusive").itertuples())
    assert verdicts.comparison_sentence(row, TERMS).endswith("(difference in macro-F1 −0.020, no interval).")


def test_the_headline_speaks_of_unlabeled_spectra_only_where_they_were_tested():
    tested = against(control="hurts", twin="hurts", no_pool="hurts")
    assert verdicts.headline(tested, SCORES, TERMS, n_pool=9).startswith("Learning from unlabeled spectra hurts")
    assert "unlabeled" not in verdicts.headline(comparison(), SCORES, TERMS, n_pool=0)
    assert "unlabeled" not in verdicts.headline(comparison(baseline="xgboost"), SCORES, TERMS, n_pool=9)
    assert verdicts.headline(comparison()[:0], SCORES, TERMS, n_pool=9) == (
        "Logistic regression reaches a test macro-F1 of 0.500 (95% interval 0.400 to 0.600)."
    )


@pytest.mark.parametrize(
    ("outcomes", "lead"),
    [
        ("helps helps helps", "Learning from unlabeled spectra helps:"),
        ("helps same same", "Mean Teacher's other settings, not the unlabeled spectra, put it ahead of its control"),
        ("hurts same", "Mean Teacher's other settings, not the unlabeled spectra, put it behind its control"),
        ("helps helps same", "Consistency on the labeled spectra, not the unlabeled ones, puts Mean Teacher ahead"),
        ("hurts hurts helps", "Consistency on the labeled spectra, not the unlabeled ones, puts Mean Teacher behind"),
        (
            "helps helps unsure",
            "The consistency loss puts Mean Teacher ahead of its control, but this test fold cannot",
        ),
        ("helps helps", "The consistency loss puts Mean Teacher ahead of its control, but this round did not test"),
        ("helps unsure same", "Mean Teacher is ahead of its control, but not because of the unlabeled spectra"),
        ("helps unsure unsure", "Mean Teacher is ahead of its control, but its other settings may be the cause"),
        ("helps", "Mean Teacher is ahead of its control, but its other settings may be the cause"),
        ("same same same", "Learning from unlabeled spectra has no practical effect"),
        ("same helps helps", "Mean Teacher and its control score the same for practical purposes, but"),
        ("unsure helps helps", "Whether unlabeled spectra help is inconclusive"),
    ],
)
def test_the_headline_says_what_did_the_work(outcomes, lead):
    comparisons = against(**dict(zip(("control", "twin", "no_pool"), outcomes.split(), strict=False)))
    assert verdicts.headline(comparisons, SCORES, TERMS, n_pool=9).startswith(lead)


def test_the_pool_gets_credit_or_blame_only_where_taking_it_away_undoes_the_gap():
    named = set()
    for outcomes in product(("helps", "hurts", "same", "unsure", "unsure-"), repeat=3):
        comparisons = against(**dict(zip(("control", "twin", "no_pool"), outcomes, strict=True)))
        if re.search("spectra (helps|hurts)", verdicts.headline(comparisons, SCORES, TERMS, n_pool=9)):
            named.add(" ".join(outcomes))
    assert named == {"helps helps helps", "helps unsure helps", "hurts hurts hurts", "hurts unsure- hurts"}


def test_the_headline_gives_the_numbers_that_it_rests_on():
    assert verdicts.headline(against(control="helps", twin="helps", no_pool="same"), SCORES, TERMS, n_pool=9).endswith(
        "Mean Teacher minus its control is +0.050 in macro-F1 (95% interval +0.030 to +0.070) "
        "and minus itself without the pool +0.001 (95% interval −0.004 to +0.006)."
    )
