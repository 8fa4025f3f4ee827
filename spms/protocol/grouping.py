"""What import says of columns that look like groups, where no grouping was chosen."""

from typing import NamedTuple

from spms.data.dataset import Dataset, regroup
from spms.data.groups import group_columns
from spms.errors import UserError
from spms.protocol.rounds import draw_test_fold


class Offer(NamedTuple):
    column: str
    sentence: str
    possible: bool  # a round could be drawn with these groups whole


def group_offers(dataset: Dataset) -> list[Offer]:
    offers = []
    for column, values in ({} if dataset.grouped_by else group_columns(dataset)).items():
        possible = _allows_a_round(dataset, column)
        advice = (
            "Particles of one group resemble each other, so scores are too high unless splits keep it whole."
            if possible
            else "They are too few or too uneven for a test fold of whole groups. The leakage study shows how much "
            "that flatters a score."
        )
        sentence = f"The column {column!r} looks like a group ({values.nunique():,} values). {advice}"
        offers.append(Offer(column, sentence, possible))
    return offers


def _allows_a_round(dataset: Dataset, column: str) -> bool:
    try:
        grouped = regroup(dataset, column)
        draw_test_fold(grouped, grouped.y >= 0, 1)
    except UserError:
        return False
    return True
