"""-h: an analysis on one screen, with only the options that most runs need."""

from typing import NamedTuple

from unitdelta.cli.descriptions import Analysis
from unitdelta.cli.parameters import placeholder
from unitdelta.options import Declared, declared, flag


class _Row(NamedTuple):
    """An argument or an option, on one line."""

    typed: str
    help: str


def short_help(analysis: Analysis) -> str:
    """The text of -h. A test holds it to 24 lines of 80 columns."""
    command = f"unitdelta {analysis.name}"
    arguments = [_Row(argument.name.upper(), argument.help) for argument in analysis.arguments]
    common = [option for option in declared(analysis.name) if option.spec.common]
    options = [_Row(_as_typed(option), option.spec.help) for option in common]
    width = max(len(row.typed) for row in arguments + options)

    usage = f"Usage: {command} {analysis.usage} [OPTIONS]\n{_table(arguments, width)}"
    example = f"Example: {command} {analysis.examples[0]}"
    pointer = f"For every option, see: {command} --help"
    paragraphs = [analysis.question, usage, _table(options, width), example, pointer]
    return "\n\n".join(paragraphs)


def _as_typed(option: Declared) -> str:
    """An option as one would type it, such as "-o, --out DIR"."""
    typed = flag(option.name)
    if option.spec.short:
        typed = f"{option.spec.short}, {typed}"
    value = placeholder(option.spec)
    return f"{typed} {value}" if value else typed


def _table(rows: list[_Row], width: int) -> str:
    """A line per row: what is typed, padded to `width`, and the first sentence of its help."""
    return "\n".join(f"  {row.typed:<{width}}  {_first_sentence(row.help)}" for row in rows)


def _first_sentence(text: str) -> str:
    sentence = text.partition(". ")[0]
    return sentence.removesuffix(".") + "."
