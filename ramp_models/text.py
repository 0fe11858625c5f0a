"""Users' text stays text: it steers no terminal, and runs in no spreadsheet."""

import re

_CONTROLS = re.compile("[\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069\\ud800-\\udfff]")
_FORMULA = re.compile(r"(?![-+]?(\d+\.?\d*|\.\d+)?$)\s*[=+\-@]|[\t\r]")


def printable(text: str) -> str:
    """The text with its control characters spelled out, but for the ends of lines."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def visible(name: object) -> str:
    """The name as one printable line."""
    return printable(str(name)).replace("\n", "\\n")


def inert(cell: str) -> str:
    """The cell, behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def account(*facts: tuple[str, object]) -> str:
    """A line for each heading that has something to say, as the command prints them."""
    return "\n".join(f"{heading:<10} {text}" for heading, text in facts if text)
