"""Read back what each format shows, with parsers that know nothing of how it was rendered."""

import html
import io
import re

import openpyxl
from markdown_it import MarkdownIt

from unitdelta.views import render_report

NUMBER = re.compile(r"[-+]?\d[\d,]*\.?\d*(e[-+]\d+)?%?")


def _pages(result):
    markdown = render_report(result._run, "md").decode()
    return {
        "md": MarkdownIt("commonmark").enable("table").render(markdown),
        "html": render_report(result._run, "html").decode(),
        "notebook": result._repr_html_(),
    }


def _overview(result):
    book = openpyxl.load_workbook(io.BytesIO(render_report(result._run, "xlsx")))
    cells = [cell for sheet in book for row in sheet.rows for cell in row]
    assert not any(cell.data_type in "fe" for cell in cells), "a formula or an error"
    return [[value for value in row if value is not None] for row in book["Overview"].values]


def _plain(markup):
    text = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", markup)
    return " ".join(html.unescape(text).replace("\u2060", "").split())


def in_every_format(result):
    """Each format's text, on one line."""
    texts = {name: _plain(page) for name, page in _pages(result).items()}
    texts["xlsx"] = " ".join(str(value) for row in _overview(result) for value in row)
    texts["console"] = " ".join(repr(result).split())
    return texts


def _value(cell):
    if not isinstance(cell, str) or not NUMBER.fullmatch(cell):
        return cell
    number = float(cell.rstrip("%").replace(",", ""))
    return number / 100 if cell.endswith("%") else number


def _tables(rows):
    """Tables by their first title, from rows with an empty one after each table."""
    tables, table = {}, None
    for label, *cells in (row or [None] for row in rows):
        if label is None:
            table = None
        elif table is None:
            table = tables.setdefault(label, {})
        else:
            table[label.lstrip("· ")] = [_value(cell) for cell in cells if cell != ""]
    return tables


def tables_in_every_format(result):
    """Per format and table title, each row's cells by its label. Empty cells are left out."""
    rows = {"xlsx": _overview(result)}
    lines = (line.rstrip(" █▏│").strip() for line in repr(result).splitlines())
    rows["console"] = [re.split(r" {2,}", line) if line else [] for line in lines]
    for name, page in _pages(result).items():
        rows[name] = [
            [_plain(cell) for cell in re.findall(r"(?s)<t[hd][ >].*?</t[hd]>", row)]
            for row in re.findall(r"(?s)<tr>.*?</tr>|</table>", page)
        ]
    return {name: _tables(lines) for name, lines in rows.items()}
