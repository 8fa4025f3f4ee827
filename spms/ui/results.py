"""A round's results on a page. Each says what its scores are on, and whether the round is smoke."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from spms.protocol.rounds import Round
from spms.report.catalog import Figure, marked, marked_table
from spms.report.results import Results
from spms.ui import show
from spms.ui.view import View


@dataclass(frozen=True)
class RoundPage:
    view: View
    results: Results

    def answer(self, sentence: str) -> None:
        show.answer(sentence)
        show.notes([self.results.scored_on])

    def figure(self, figure: Figure, **options: Any) -> Any:
        return show.figure(marked(figure, smoke=self.results.round.smoke), view=self.view, **options)

    def table(self, table: pd.DataFrame, name: str) -> None:
        show.table(marked_table(table, smoke=self.results.round.smoke), name=name, view=self.view)


def round_page(view: View, current: Round) -> RoundPage:
    banner = st.empty()  # always one element, so that what follows keeps its state from round to round
    if current.smoke:
        banner.markdown(
            ":orange-badge[:material/warning: Smoke round] "
            ":small[It only shows that everything runs. Its scores mean nothing: tune with the Quick or Full preset.]"
        )
    return RoundPage(view, Results(view.workspace, current))
