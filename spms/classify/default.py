"""Which model classifies unless the user names one. Test scores choose nothing."""

from collections.abc import Sequence

from spms.models import ENSEMBLE
from spms.protocol.rounds import Round


def ranked_rounds(rounds: Sequence[Round]) -> list[Round]:
    """The read rounds, the default first: the latest, but a smoke round only after all that were properly trained."""
    return sorted((each for each in rounds if each.state == "read"), key=lambda each: (each.smoke, -each.number))


def ranked_models(source: Round) -> list[str]:
    """A round's models, the default first: the ensemble, and then the best on the development set."""
    planned = source.trained
    return sorted(planned, key=lambda name: (name != ENSEMBLE, -planned[name].dev_macro_f1))
