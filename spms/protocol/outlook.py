"""What a plan can be expected to decide, for the user who is about to spend test spectra on it."""

from spms.models import describe
from spms.protocol.plan import REVISION, Plan

# An interval of this share of the margin fits within it for four of five pairs of equal models.
_DECIDING = 0.6
TITLES = {"fold": "One test fold", "all": "Every unread label"}


def outlook(plan: Plan) -> str:
    """Under the plan's own design."""
    if plan.revision < REVISION:
        return (
            "An earlier release made this plan. Its compared models may differ in settings and in labels, and it "
            "cannot credit the pool. If it is not frozen yet, it no longer can be: tune again."
        )
    if plan.tuning.smoke:
        return "This is a smoke round: reading it spends the test fold, and gives no verdict."
    if plan.expected_half_width is None:
        return "The test fold has too few groups for a verdict: every comparison will be inconclusive."
    width = f"Expect a 95% interval of about ±{plan.expected_half_width:.3f} macro-F1"
    if not plan.comparisons:
        return f"{width} on a score."
    model, baseline = (describe(name, plan.tuning.method).title for name in plan.comparisons[0])
    reach = "likely" if plan.expected_half_width <= _DECIDING * plan.margin else "unlikely"
    return (
        f"{width} on {model} minus {baseline}. If they are equal, it is {reach} to fit within the margin of "
        f"±{plan.margin:g} and so show that. A difference smaller than the interval is likely to go undetected."
    )


def recommended(plan: Plan) -> str:
    """One fold if that can decide, since it leaves the other labels unread. Otherwise the narrower interval."""
    fold, every = (found.half_width if (found := plan.prospects.get(name)) else None for name in TITLES)
    decides = fold is not None and fold <= _DECIDING * plan.margin
    return "fold" if plan.tuning.smoke or decides or every is None else "all"


def recommendation(plan: Plan) -> str:
    """Why. Empty where there is no choice, or no verdict to be had."""
    every = plan.prospects.get("all")
    if plan.tuning.smoke or every is None or every.half_width is None:
        return ""
    instead = f"Scoring all {every.n_test:,} unread labeled spectra would give about ±{every.half_width:.3f}"
    if recommended(plan) == "fold":
        return f"{instead}, but one fold is enough for this margin, and leaves the rest unread."
    if every.half_width <= _DECIDING * plan.margin:
        return f"{instead}, which can decide at this margin, so that is recommended."
    return (
        f"{instead}, and is recommended. It can show a difference larger than that, but showing that there is none "
        f"takes a margin of about {every.half_width / _DECIDING:.3f}, or more labels."
    )


def spending(n_test: int) -> str:
    return (
        f"This scores all {n_test:,} unread labeled spectra, and spends them: no later round in this workspace can "
        "test on any of them."
    )
