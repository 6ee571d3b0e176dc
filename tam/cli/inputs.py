"""What a command learns from its surroundings: whether it has a terminal, and text from a file or standard input."""

import sys
from typing import TextIO

from tam.errors import Invalid


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def read_text(source: str, what: str, most_bytes: int) -> str:
    """`source` is a path, or `-`. Never reads far past the limit."""
    name = "standard input" if source == "-" else source
    try:
        if source == "-":
            content = sys.stdin.buffer.read(most_bytes + 1) if sys.stdin else b""
        else:
            with open(source, "rb") as file:
                content = file.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise Invalid(f"{what} in {name} is longer than the limit of {most_bytes >> 20} MiB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise Invalid(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not UTF-8 text; save it as UTF-8") from None
