"""A trained model with all that it needs to classify: its fits, peaks, classes, unit and filter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spms.data.filter import Filter
from spms.errors import UserError
from spms.models import family
from spms.models.base import Config, State
from spms.protocol.development import in_unit
from spms.protocol.rounds import read_round
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from spms.workspace.fits import load_states


@dataclass(frozen=True, eq=False)
class TrainedModel:
    name: str
    round: int
    config: Config
    states: list[State]  # one for each reporting seed
    peaks: tuple[str, ...]
    classes: tuple[str, ...]
    intensity_unit: float
    filter: Filter
    simulated: bool

    def proba(self, x: NDArray[np.float64]) -> NDArray[np.float32]:
        """Class probabilities, averaged over the reporting seeds."""
        scaled, kind = in_unit(x, self.intensity_unit), family(self.name)
        return np.mean([kind.predict(state, self.config, scaled) for state in self.states], axis=0)


def load_model(workspace: Workspace, name: str, model: str | None = None, number: int | None = None) -> TrainedModel:
    """A model of a read round. By default the best on the development set, since test scores choose nothing."""
    source = read_round(workspace, name, number)
    assert source.plan is not None
    planned = source.plan.models
    model = model or max(planned, key=lambda candidate: planned[candidate].dev_macro_f1)
    if model not in planned:
        raise UserError(f"Round {source.number} of {name!r} has no model {model!r}. It has: {', '.join(planned)}.")
    (keys,) = workspace.rows("SELECT fit_keys FROM store.scores WHERE round_id = ? AND model = ?", source.id, model)[0]
    dataset = load_dataset(workspace, name)
    return TrainedModel(
        name=model,
        round=source.number,
        config=planned[model].config,
        states=[state for key in keys for state in load_states(workspace, key)],
        peaks=dataset.peaks,
        classes=dataset.classes,
        intensity_unit=source.plan.intensity_unit,
        filter=dataset.filter,
        simulated=dataset.simulated,
    )
