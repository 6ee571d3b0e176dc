"""The two themes. A tone names colours and attributes, such as "bold red on:panel", and a theme resolves it."""

import os
from functools import lru_cache
from zlib import crc32

from rich.style import Style
from textual.theme import Theme

PALETTES = {
    "dark": {
        "base": "#14161f",
        "panel": "#1d2030",
        "raised": "#2b3149",
        "line": "#3d4460",
        "muted": "#8d95b3",
        "text": "#dce0f0",
        "accent": "#7aa2f7",
        "green": "#8fd07a",
        "amber": "#ebb860",
        "orange": "#ff9e64",
        "red": "#f7768e",
        "violet": "#bb9af7",
        "cyan": "#68d0e6",
        "pink": "#f0a0d8",
        "teal": "#5fd7b7",
    },
    "light": {
        "base": "#fbfbfd",
        "panel": "#eef0f6",
        "raised": "#dbe2f4",
        "line": "#bcc3d6",
        "muted": "#5c6482",
        "text": "#22263a",
        "accent": "#2557cf",
        "green": "#26732f",
        "amber": "#8f5f00",
        "orange": "#b04a08",
        "red": "#c4224a",
        "violet": "#7440cc",
        "cyan": "#006c87",
        "pink": "#ab2f8a",
        "teal": "#00735e",
    },
}
_AGENT_COLOURS = ("cyan", "pink", "teal", "orange", "accent", "violet")
_ATTRIBUTES = ("bold", "italic", "underline", "strike")


def chosen_theme(saved: str | None) -> str:
    """Anything but light or dark, such as `auto`, follows the terminal if it tells its background."""
    for name in PALETTES:
        if name in (saved or "").lower():
            return name
    return "light" if os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15") else "dark"


def textual_theme(name: str) -> Theme:
    colours = PALETTES[name]
    return Theme(
        name,
        primary=colours["accent"],
        warning=colours["amber"],
        error=colours["red"],
        success=colours["green"],
        foreground=colours["text"],
        background=colours["base"],
        surface=colours["panel"],
        panel=colours["raised"],
        dark=name == "dark",
    )


@lru_cache(maxsize=1024)
def style_of(theme: str, tone: str) -> Style:
    """Later words win. A word that starts with @ is for clicks, and changes nothing here."""
    colours, words = PALETTES[theme], tone.split()
    color = [colours["text"], *(colours[word] for word in words if word in colours)][-1]
    ground = ["base", *(word[3:] for word in words if word.startswith("on:"))][-1]
    attributes = {word: True for word in words if word in _ATTRIBUTES}
    return Style(color=color, bgcolor=colours[ground], **attributes)  # type: ignore[arg-type]


def agent_tone(name: str) -> str:
    return "text" if name == "human" else _AGENT_COLOURS[crc32(name.encode(errors="replace")) % len(_AGENT_COLOURS)]
