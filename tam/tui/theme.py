"""The two themes. A tone names colours and attributes, such as "bold red on:panel", and a theme resolves it."""

import os
from functools import lru_cache
from zlib import crc32

from rich.style import Style
from textual.theme import Theme

# The grounds are grey enough to stay grey on a terminal with 256 colours.
PALETTES = {
    "dark": {
        "base": "#16171d",
        "panel": "#22242d",
        "raised": "#343845",
        "gold": "#ebb860",
        "ink": "#16171d",
        "shade": "#2c3e7a",
        "added": "#142f1d",  # with 256 colours, any brighter and these two glare; as it is, they turn black
        "removed": "#2f131b",
        "line": "#464a5c",
        "muted": "#a0a4b7",
        "text": "#dce0f0",
        "accent": "#7aa2f7",
        "green": "#8fd07a",
        "amber": "#ebb860",
        "orange": "#ff9e64",
        "red": "#fa8097",
        "violet": "#bb9af7",
        "cyan": "#68d0e6",
        "pink": "#f0a0d8",
        "teal": "#5fd7b7",
    },
    "light": {
        "base": "#fbfbfd",
        "panel": "#ecedf0",
        "raised": "#d6e0f8",
        "gold": "#f7c65c",
        "ink": "#22263a",
        "shade": "#c3d3f7",
        "added": "#ddf5de",
        "removed": "#fde3e5",
        "line": "#c1c4cd",
        "muted": "#565e7b",
        "text": "#22263a",
        "accent": "#2353c8",
        "green": "#216a2a",
        "amber": "#845700",
        "orange": "#a24206",
        "red": "#b81c43",
        "violet": "#6e3bc5",
        "cyan": "#006782",
        "pink": "#a32a83",
        "teal": "#006b57",
    },
}
_AGENT_COLOURS = ("cyan", "pink", "teal", "orange", "accent", "violet")


def chosen_theme(saved: str | None) -> str:
    """Name the theme to use. A setting but light or dark, such as `auto`, follows the terminal's background."""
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
        variables={
            "text-muted": colours["muted"],
            "line": colours["line"],
            "screen-selection-background": colours["shade"],
            "screen-selection-foreground": colours["text"],
            **dict.fromkeys(("scrollbar", "scrollbar-hover", "scrollbar-active"), colours["line"]),
            **dict.fromkeys(("scrollbar-background", "scrollbar-background-hover"), colours["panel"]),
        },
    )


@lru_cache(maxsize=1024)
def style_of(theme: str, tone: str) -> Style:
    """Resolve a tone. Later words win."""
    colours, words = PALETTES[theme], tone.split()
    inks = [colours["text"], *(colours[word] for word in words if word in colours)]
    grounds = [None, *(colours[word[3:]] for word in words if word.startswith("on:"))]
    bold, italic, underline, strike = (word in words or None for word in ("bold", "italic", "underline", "strike"))
    return Style(color=inks[-1], bgcolor=grounds[-1], bold=bold, italic=italic, underline=underline, strike=strike)


def agent_tone(name: str) -> str:
    return "text" if name == "human" else _AGENT_COLOURS[crc32(name.encode(errors="replace")) % len(_AGENT_COLOURS)]
