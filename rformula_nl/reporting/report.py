"""Render a report, which is a list of paragraphs and tables, as text in R's layout or as HTML."""

import inspect
import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from rformula_nl.reporting.numbers import SIGNIFICANCE_LEGEND
from rformula_nl.utils.foreign_names import add_keyword_check, format_attribute_hint
from rformula_nl.utils.pickling import VersionedPickle

_LINE_WIDTH = 80  # R's default `width`.
# Colors are inherited from the notebook's theme. The classes stop MathJax from parsing a $ in a label.
_CONTAINER_TEMPLATE = '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{}</div>'
_BORDER = "1px solid color-mix(in srgb, currentColor 45%, transparent)"
_CELL_STYLE = "padding:0.2em 0.7em;white-space:nowrap;text-align:"


class TextTable(NamedTuple):
    """A table of text under a `title`. A column with no heading contains significance codes."""

    title: str
    labels: Sequence[str]
    headings: Sequence[str]
    columns: Sequence[Sequence[str]]

    @property
    def has_significance_codes(self) -> bool:
        return bool(self.headings) and not self.headings[-1]


Block: TypeAlias = str | TextTable


class Report(VersionedPickle):
    """A base class for results that print as text in a terminal and as tables in a notebook.

    An attribute or a method's keyword from R or statsmodels raises an error that names our spelling.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, add_keyword_check(member))

    if not TYPE_CHECKING:  # A type checker would accept every attribute name.

        def __getattr__(self, name: str) -> Any:
            owner = type(self)
            if name.startswith("_") or hasattr(owner, name):
                # Keep Python's own error for a protocol probe, and for a property that raised AttributeError.
                return object.__getattribute__(self, name)
            hint = format_attribute_hint(owner, name, self._list_public_names())
            # name=None stops the traceback from appending a second suggestion.
            raise AttributeError(f"{owner.__name__!r} object has no attribute {name!r}.{hint}", name=None, obj=self)

    def _list_public_names(self) -> list[str]:
        return [name for name in dir(self) if not name.startswith("_")]

    def _build_blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return render_text(self._build_blocks())

    def _repr_html_(self) -> str:
        return render_html(self._build_blocks())


def render_text(blocks: Sequence[Block]) -> str:
    return "\n\n".join(block if isinstance(block, str) else "\n".join(_render_table_lines(block)) for block in blocks)


def _render_table_lines(table: TextTable) -> Iterator[str]:
    """Yield the lines of `table`. As in R, columns beyond the line width wrap into another block below."""
    yield from [table.title] if table.title else []
    label_width = max(map(len, table.labels), default=0)
    labels = [label.ljust(label_width) for label in ("", *table.labels)]
    lines = labels
    for heading, cells in zip(table.headings, table.columns, strict=True):
        width = max(map(len, (heading, *cells)))
        if lines is not labels and len(lines[0]) + 1 + width >= _LINE_WIDTH:
            yield from map(str.rstrip, lines)
            lines = labels
        justify = str.rjust if heading else str.ljust
        lines = [f"{line} {justify(cell, width)}" for line, cell in zip(lines, (heading, *cells), strict=True)]
    yield from (line.rstrip() if label_width else line[1:] for line in lines)
    yield from ["---", SIGNIFICANCE_LEGEND] if table.has_significance_codes else []


def render_html(blocks: Sequence[Block]) -> str:
    parts = [_render_html_paragraph(block) if isinstance(block, str) else _render_html_table(block) for block in blocks]
    if any(isinstance(block, TextTable) and block.has_significance_codes for block in blocks):
        parts.append(f'<p style="font-size:85%;opacity:0.75;margin:0.6em 0">{escape(SIGNIFICANCE_LEGEND)}</p>')
    return _CONTAINER_TEMPLATE.format("".join(parts))


def _render_html_paragraph(text: str, style: str = "") -> str:
    lines = "<br>".join(escape(line.strip()) for line in text.splitlines())
    return f'<p style="margin:0.7em 0 0.3em;text-align:left;white-space:pre-wrap;{style}">{lines}</p>'


def _render_html_table(table: TextTable) -> str:
    alignments = ["right" if heading else "left" for heading in table.headings]

    def render_row(label: str, cells: Sequence[str], tag: str, style: str = "") -> str:
        label_cell = (
            f'<th style="{_CELL_STYLE}left;font-weight:normal">{escape(label)}</th>' if any(table.labels) else ""
        )
        data_cells = (
            f'<{tag} style="{_CELL_STYLE}{alignment}">{escape(cell)}</{tag}>'
            for cell, alignment in zip(cells, alignments, strict=True)
        )
        return f'<tr style="{style}">{label_cell}{"".join(data_cells)}</tr>'

    header = render_row("", table.headings, "th", f"border-bottom:{_BORDER}")
    body = "".join(render_row(label, cells, "td") for label, *cells in zip(table.labels, *table.columns, strict=True))
    title, _, note = table.title.partition("\n")
    return (
        (title and _render_html_paragraph(title.rstrip(": "), "font-weight:600"))
        + (note.strip() and _render_html_paragraph(note.strip()))
        + f'<table style="border-collapse:collapse;margin:0.3em 0;width:auto;color:inherit;'
        f'font-variant-numeric:tabular-nums;border-top:{_BORDER};border-bottom:{_BORDER}">'
        f"<thead>{header}</thead><tbody>{body}</tbody></table>"
    )


def wrap_text(text: str) -> str:
    """Wrap `text` at the line width, without splitting words."""
    return textwrap.fill(text, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
