"""Turns text that is written for `help()` and for GitHub into the Markdown that MkDocs reads."""

import re
from typing import Any

import griffe

_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
_ARGUMENT = re.compile(r"^(\w+(?:, \w+)*): ", re.MULTILINE)
_TABLE_ROW = re.compile(r"^\|.*", re.MULTILINE)


class Docstrings(griffe.Extension):
    """Makes a list of the lines `argument: meaning`, and a code block of each example."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            prose, prompt, rest = obj.docstring.value.partition(">>> ")
            prose = _ARGUMENT.sub(lambda names: f"- `{names[1].replace(', ', '`, `')}`: ", prose)
            obj.docstring.value = prose + _EXAMPLE.sub(r"```pycon\n\g<0>\n```", prompt + rest)


def on_page_markdown(markdown: str, **_: Any) -> str:
    """GitHub needs a backslash before a bar in a table's code, and MkDocs would show it."""
    return _TABLE_ROW.sub(lambda row: row[0].replace(r"\|", "|"), markdown)
