"""The answers, in plain sentences computed from the results. No chart library is imported here."""

import math
from typing import Any

from spms.models import MODELS

_VERDICTS = {
    "helps": "{model} scores higher than {baseline}",
    "hurts": "{model} scores lower than {baseline}",
    "no practical effect": "{model} and {baseline} score the same for practical purposes",
    "inconclusive": "this test fold cannot tell {model} from {baseline}",
}


def signed(value: float) -> str:
    """Three decimals, or four where three would show a difference as zero."""
    return f"{value:+.{4 if 0 < abs(value) < 0.0005 else 3}f}".replace("-", "−")


def comparison_sentence(row: Any) -> str:
    """One row of the view `comparisons`, verdict first."""
    finding = _VERDICTS[row.verdict].format(
        model=MODELS[row.model].title, baseline=MODELS[row.baseline].title
    )
    known = row.low is not None and not math.isnan(row.low)
    interval = f"95% interval {signed(row.low)} to {signed(row.high)}" if known else "no interval"
    return (
        f"{row.verdict.capitalize()}: {finding} (difference in macro-F1 {signed(row.difference)}, {interval}). "
        f"{row.note}"
    ).strip()
