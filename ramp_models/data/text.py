"""From a path to text, within the limits."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import chardet

from ramp_models.data.limits import LIMITS, check_limit

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]
HELD_BEFORE_CHECKED = 2**28


def read_text(path: Path, encoding: str | None) -> str:
    """The file's text, with `\\n` for every kind of line end."""
    content = _read_bytes(path)
    encoding = encoding or chardet.detect(content, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError("it is not text. Save a spreadsheet as CSV, and end a compressed file's name in .gz")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"it cannot be read as {encoding} ({error}). Name its encoding with --encoding") from error


def _read_bytes(path: Path) -> bytes:
    """A large file is measured to its end before it is held, so that refusing it takes little memory."""
    held: list[bytes] = []
    chunks = _checked_chunks(path)
    for chunk in chunks:
        held.append(chunk)
        if len(held) * len(chunk) > HELD_BEFORE_CHECKED and path.is_file():
            held.clear()
            for _ in chunks:
                pass
            with _open(path) as stream:
                return bytes(stream.read())
    return b"".join(held)


def _checked_chunks(path: Path) -> Iterator[bytes]:
    check_limit("bytes once decompressed", path.stat().st_size)
    size = lines = 0
    try:
        with _open(path) as stream:
            while chunk := stream.read(LIMITS["bytes in one line"] + 1):
                line_ends = chunk.count(b"\n") or chunk.count(b"\r")
                size, lines = size + len(chunk), lines + line_ends
                check_limit("bytes once decompressed", size)
                check_limit("rows", lines - 1)
                check_limit("bytes in one line", 0 if line_ends else len(chunk))
                yield chunk
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"it is damaged, or is not compressed as its name says ({error})") from error


def _open(path: Path) -> Any:
    return OPENERS.get(path.suffix.lower(), open)(path, "rb")
