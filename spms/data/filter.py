"""The filter: which particles a dataset keeps, and what each rule costs each class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spms.errors import UserError


@dataclass(frozen=True)
class Filter:
    min_peaks: int = 1  # a pure particle may hold one element
    min_signal: float = 0.0  # summed intensity, in the file's unit
    min_size: float | None = None  # a particle of unknown size passes the size rules
    max_size: float | None = None

    def __post_init__(self) -> None:
        if self.min_peaks < 1:
            raise UserError(f"A spectrum needs at least one peak, but the minimum is set to {self.min_peaks}.")

    def failures(self, particles: pd.DataFrame) -> dict[str, pd.Series]:
        """Each active rule, in order, with the rows that fail it. Needs n_peaks, signal and size."""
        few = "no nonzero peak" if self.min_peaks == 1 else f"fewer than {self.min_peaks} nonzero peaks"
        rules = {few: particles["n_peaks"] < self.min_peaks}
        if self.min_signal > 0:
            rules[f"total signal under {self.min_signal:g}"] = particles["signal"] < self.min_signal
        if self.min_size is not None:
            rules[f"size under {self.min_size:g}"] = particles["size"] < self.min_size
        if self.max_size is not None:
            rules[f"size over {self.max_size:g}"] = particles["size"] > self.max_size
        return rules

    def dropped_by(self, particles: pd.DataFrame) -> pd.Categorical:
        """The first rule that each particle fails, or "" where it is kept."""
        rules = self.failures(particles)
        codes = np.select(list(rules.values()), list(range(1, len(rules) + 1)), 0)
        return pd.Categorical.from_codes(codes, ["", *rules])


def drop_counts(labels: pd.Series, dropped_by: pd.Categorical) -> pd.DataFrame:
    """One row for each rule and class ("" is the pool): `dropped`, `left` after the rule, and `imported`."""
    counts = pd.crosstab(labels.to_numpy(), dropped_by, rownames=["label"], dropna=False)
    imported, dropped = counts.sum(axis=1), counts.drop(columns="")
    left = dropped.cumsum(axis=1).rsub(imported, axis=0)
    by_rule = [
        pd.DataFrame({"rule": rule, "dropped": dropped[rule], "left": left[rule], "imported": imported})
        for rule in dropped
    ]
    return pd.concat(by_rule).reset_index()[["rule", "label", "dropped", "left", "imported"]]


def alerts(counts: pd.DataFrame) -> list[str]:
    """A sentence for each class, or the pool, that loses most of its particles."""
    sentences = []
    for label, rules in counts.groupby("label"):
        left, imported = rules["left"].min(), rules["imported"].max()
        if 2 * left < imported:
            rule = rules.loc[rules["dropped"].idxmax(), "rule"]
            sentences.append(
                f"The filter leaves {left:,} of {imported:,} {label or 'unlabeled'} particles: "
                f"most that it drops have {rule}."
            )
    return sentences
