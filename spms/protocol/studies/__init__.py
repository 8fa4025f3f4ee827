"""The exploratory studies. Each is a module here with a function `run(bench)`, and loads on first use."""

from typing import NamedTuple

SCORES_ARE_ON = "Scores are on"  # in the notes of every study that has scores, but for those of the first release


class Study(NamedTuple):
    title: str
    question: str  # "{method}" stands for the title of the method
    of_method: bool = True  # it trains a semi-supervised method, which the user chooses


STUDIES = {
    "labels": Study("Scarce labels", "When would the unlabeled pool start to help?"),
    "recipe": Study("The recipe", "Which part of {method}'s recipe did the work?"),
    "leakage": Study("Leakage", "Is the score real?", of_method=False),
    "shift": Study("Shift", "Does the pool help when the air differs?"),
}
