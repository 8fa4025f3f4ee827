"""Which model classifies unless the user names one. Test scores choose nothing."""

from collections.abc import Sequence

from spms.models import ENSEMBLE, MODELS
from spms.protocol.rounds import Round


def ranked_rounds(rounds: Sequence[Round]) -> list[Round]:
    """The read rounds, the default first: the latest, but a smoke round only after all that were properly trained."""
    return sorted((each for each in rounds if each.state == "read"), key=lambda each: (each.smoke, -each.number))


def ranked_models(source: Round) -> list[str]:
    """Those that can classify, the default first: the ensemble, and then the best on the development set."""
    planned = source.trained
    usable = (name for name in planned if not refusal(source, name))
    return sorted(usable, key=lambda name: (name != ENSEMBLE, -(planned[name].dev_macro_f1 or 0)))


def refusal(source: Round, model: str) -> str:
    """Why this model of the round cannot classify or be exported; empty if it can."""
    if source.tuning and model in source.tuning.users_models:
        why = "a user's estimator is audited, but never stored"
    elif model not in MODELS:
        why = "this version of spms has no such model"
    else:
        return ""
    return f"The model {model!r} of round {source.number} cannot classify or be exported: {why}."
