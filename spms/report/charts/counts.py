"""Counts of particles: by class, and through the filter."""

import altair as alt
import pandas as pd

from spms.report.charts.style import ACCENT, GRAY, Chart, named_rows, tips, value_axis

_ROW = alt.Step(22)
_RULE_COLORS = ["#CC6677", "#DDCC77", "#AA4499", "#88CCEE"]  # Tol's, apart from the models' green and orange


def count_bars(
    table: pd.DataFrame,
    *,
    by: str = "label",
    title: str = "Class",
    value: str = "particles",
    unit: str = "Particles",
    share: bool = False,
) -> Chart:
    """A bar for each row's `value`, a count or a `share`, in the table's order. A row whose `muted` is true is gray."""
    table, style = table.assign(muted=table.get("muted", False)), ".0%" if share else ",d"
    axis = value_axis(unit, [0, 1.1 * max(1, int(table[value].max()))], format=style, tickMinStep=0.2 if share else 1)
    tooltip = tips(by, f"{value}:{style}", **{by: title, value: unit})
    base = alt.Chart(table[[by, value, "muted"]]).encode(
        x=alt.X(f"{value}:Q", **axis), y=named_rows(by, table[by]), tooltip=tooltip
    )
    bars = base.mark_bar().encode(color=alt.when("datum.muted").then(alt.value(GRAY)).otherwise(alt.value(ACCENT)))
    numbers = base.mark_text(align="left", dx=4).encode(text=alt.Text(f"{value}:Q", format=style))
    return (bars + numbers).properties(height=_ROW)


def funnel_table(counts: pd.DataFrame) -> pd.DataFrame:
    """The particles left at each `stage`, from the `drop_counts` of a filter."""
    rules = counts.groupby("rule", sort=False)[["left", "imported"]].sum()
    stages = ["Imported", *(f"After the rule “{rule}”" for rule in rules.index)]
    return pd.DataFrame({"stage": stages, "particles": [rules["imported"].iloc[0], *rules["left"]]})


def drop_bars(counts: pd.DataFrame) -> Chart:
    """The share of each class that each rule drops, the hardest hit first."""
    table = counts.assign(share=counts["dropped"] / counts["imported"])
    order = table.groupby("label")["share"].sum().rank(ascending=False, method="first")
    table = table.sort_values("label", key=lambda labels: labels.map(order), kind="stable")
    rules = counts["rule"].unique().tolist()
    return (
        alt.Chart(table, height=_ROW)
        .mark_bar()
        .encode(
            x=alt.X("share:Q", title="Share of the class dropped").scale(domain=[0, 1]).axis(format="%", tickCount=5),
            y=named_rows("label", table["label"]),
            color=alt.Color("rule:N", title="Dropped for")
            .scale(domain=rules, range=_RULE_COLORS)
            .legend(orient="top", columns=2),
            tooltip=tips("label", "rule", "dropped:,d", "imported:,d", "share:.1%", rule="Dropped for"),
        )
    )
