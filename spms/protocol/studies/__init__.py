"""The exploratory studies. Each is a module here with a function `run(bench)`, and loads on first use."""

from typing import NamedTuple

SCORES_ARE_ON = "Scores are on"  # in the notes of every study that has scores, but for those of the first release


class Study(NamedTuple):
    title: str
    question: str


STUDIES = {
    "labels": Study("Scarce labels", "When would the unlabeled pool start to help?"),
    "recipe": Study("The recipe", "Which part of Mean Teacher's recipe did the work?"),
    "leakage": Study("Leakage", "Is the score real?"),
    "shift": Study("Shift", "Does the pool help when the air differs?"),
}
