"""Fill in a page's template. Every page extends templates/base.html."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from tabverdict.report import formatting, layout

TEMPLATES = Path(__file__).parent / "templates"


def markdown_literal(text: object) -> str:
    """Users' text as a code span, where it can be no link, mention, markup or table border."""
    line = " ".join(str(text).split()).replace("|", "\N{BROKEN BAR}")
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


FILTERS = (
    markdown_literal,
    formatting.count,
    formatting.dollars,
    formatting.duration,
    formatting.figure,
    formatting.megabytes,
    formatting.metric_name,
    formatting.percent,
    formatting.signed_percent,
    formatting.stated_percent,
    layout.fit_numbers,
    layout.fit_tables,
    layout.headings,
)


def render(template: Path, **context: object) -> str:
    """Whatever an .html template prints is escaped."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, TEMPLATES]),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update({function.__name__: function for function in FILTERS})
    return environment.get_template(template.name).render(context, table_widths=layout.WIDTHS)
