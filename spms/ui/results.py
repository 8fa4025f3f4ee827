"""A round's results on a page. An answer says what its scores are on, and a smoke round's downloads say smoke."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from spms.protocol.rounds import Round
from spms.report.catalog import Figure, marked, marked_table
from spms.report.results import Results
from spms.ui import show
from spms.ui.session.view import View


@dataclass(frozen=True)
class RoundPage:
    view: View
    round: Round

    @cached_property
    def results(self) -> Results:
        return Results(self.view.workspace, self.round)

    def answer(self, sentence: str) -> None:
        show.answer(sentence)
        show.notes([self.results.scored_on])

    def figure(self, figure: Figure, **options: Any) -> Any:
        return show.figure(marked(figure, smoke=self.round.smoke), view=self.view, **options)

    def table(self, table: pd.DataFrame, name: str) -> None:
        show.table(marked_table(table, smoke=self.round.smoke), name=name, view=self.view)
