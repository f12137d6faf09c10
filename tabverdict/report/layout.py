"""What the stylesheet needs to know of a rendered page. The pages run no script to find it out.

Users' text is escaped by now, so every tag is a template's own and patterns can match them.
"""

import re

from markupsafe import Markup

CELL = re.compile(r"<(t[dh])\b([^>]*)>(.*?)</\1>", re.DOTALL)
LONG_WORD = 18
"""A longer word may break anywhere."""
LONG_NUMBER = 11
"""A longer one takes two places in a stacked row."""
PADDING = 1.4
WIDTHS = range(20, 151, 5)
"""In digits. The stylesheet has a rule for each, and the last is wider than any page."""


def _text(html: str) -> str:
    return Markup(re.sub(r"<svg.*?</svg>|<br>", " ", html, flags=re.DOTALL)).striptags()


def _longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)


def _width(tag: str, attributes: str, html: str) -> float:
    """What a cell needs with its padding, in digits. Numbers do not wrap, and may be bold."""
    text = _text(html)
    word = min(_longest_word(text), LONG_WORD)
    if "num" in attributes:
        return PADDING + (0.92 * word if tag == "th" else 1.1 * len(text))
    return PADDING + max(word, min(len(text), 12))


def _fit(table: re.Match[str]) -> str:
    rows = [CELL.findall(row) for row in table[0].split("</tr>")[:-1]]
    columns = range(max(map(len, rows), default=0))
    needed = sum(max(_width(*row[i]) for row in rows if i < len(row)) for i in columns)
    width = next((width for width in WIDTHS if width >= needed), WIDTHS[-1])
    headings = []
    if rows and all(tag == "th" for tag, _, _ in rows[0]):
        headings = [_text(html) for _, _, html in rows[0]]
    labels = (headings[i] if i < len(headings) else "" for row in rows for i in range(len(row)))

    def label(cell: re.Match[str]) -> str:
        tag, attributes, html = cell.groups()
        text = _text(html)
        attributes += f' data-label="{Markup.escape(next(labels))}"'
        if _longest_word(text) > LONG_WORD or len(text) > 2 * LONG_WORD:
            attributes += " data-long"
        elif "num" in cell[2] and _longest_word(text) > LONG_NUMBER:
            attributes += " data-wide"
        return f"<{tag}{attributes}>{html}</{tag}>"

    return f'<div class="table needs-{width}">{CELL.sub(label, table[0])}</div>'


def fit_tables(html: str) -> Markup:
    """Give each table its least width and each cell its heading, for stacking where it is tight."""
    return Markup(re.sub(r"<table\b.*?</table>", _fit, html, flags=re.DOTALL))


def fit_numbers(html: str) -> Markup:
    """Give each card's number its length, so that it can shrink instead of breaking in two."""

    def measure(number: re.Match[str]) -> str:
        return f'class="big" style="--length: {_longest_word(number[1]) or 1}">{number[1]}'

    return Markup(re.sub('class="big">([^<]*)', measure, html))


def headings(html: str) -> list[tuple[str, str]]:
    """Each section's id and title."""
    return [(name, _text(title)) for name, title in re.findall('<h2 id="(.*?)">(.*?)</h2>', html)]
