"""Queries on the views. They stand apart from `results`, so that none waits for the charts' libraries."""

import pandas as pd

from spms.api.calls import Where, opened, public


@public
def sql(query: str, *parameters: object, workspace: Where = None) -> pd.DataFrame:
    """Run one read-only query on the views of docs/views.md. Each `?` in it takes one of the `parameters`."""
    return opened(workspace).select(query, *parameters)
