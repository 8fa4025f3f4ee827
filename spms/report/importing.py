"""What the Data page and `spms import` say of a dataset, and of how its files were read."""

from collections.abc import Sequence

import pandas as pd

from spms.data.dataset import Dataset
from spms.data.spectra import ColumnRole
from spms.errors import abridged


def holdings(dataset: Dataset, *, stress: str = "") -> str:
    """`stress` stands on either side of the two counts that matter most. The phrase holds no user's text."""
    sizes = dataset.class_sizes
    return (
        f"{stress}{sizes['spectra'].sum():,} labeled{stress} {'simulated ' * dataset.simulated}spectra in "
        f"{len(sizes):,} class{'es' * (len(sizes) != 1)} and {stress}{dataset.pool.sum():,} unlabeled{stress}, with "
        f"{len(dataset.peaks):,} peaks each"
    )


def role_table(columns: Sequence[ColumnRole]) -> pd.DataFrame:
    """A row for each role and reason; the files are named where there are several."""
    table = pd.DataFrame(columns)
    n_files, rows = table["file"].nunique(), []
    for (role, reason), found in table.groupby(["role", "reason"], sort=False):
        names, files = found["name"].unique().tolist(), found["file"].unique().tolist()
        rows.append(
            {
                "Taken as": f"peak ({len(names):,})" if role == "peak" else role,
                # A column taken for a channel by mistake must be seen, so only long runs of peaks are cut short.
                "Columns": abridged(names, 12 if role == "peak" and len(names) > 80 else len(names)),
                "Why": reason,
                **({"Files": "all" if len(files) == n_files else abridged(files, 3)} if n_files > 1 else {}),
            }
        )
    return pd.DataFrame(rows)
