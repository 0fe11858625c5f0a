"""Users' names, as they are shown."""


def visible(name: object) -> str:
    """The name with its control characters spelled out."""
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in str(name))
