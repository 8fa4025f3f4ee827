"""Sections as text for the terminal: sentences, and tables under the names that `spms sql` knows."""

from collections.abc import Iterable

from spms.report.parts import Section, Table, Text

_MAX_ROWS = 20


def text(sections: Iterable[Section]) -> str:
    return "\n\n".join("\n".join(_lines(section)) for section in sections)


def _lines(section: Section) -> Iterable[str]:
    if section.title:
        yield section.title
    for part in section.parts:
        if isinstance(part, Text):
            yield from part.sentences
        elif isinstance(part, Table):
            yield part.table.head(_MAX_ROWS).to_string(index=False, float_format="{:.4f}".format, na_rep="-")
            if (n_more := len(part.table) - _MAX_ROWS) > 0:
                yield f"{part.heading}: {n_more:,} more rows are in the dashboard, and in `spms sql`."
