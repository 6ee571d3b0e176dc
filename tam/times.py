"""The three spellings of a moment: Unix seconds, the database's text and the API's text. All are UTC."""

import time


def stamp(seconds: float) -> str:
    """As stored: `2027-01-02 10:00:00`, which sorts as text."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))


def iso(stored: str) -> str:
    """As shown: `2027-01-02T10:00:00Z`."""
    return stored.replace(" ", "T") + "Z"


def as_stored(text: str) -> str:
    """From either text spelling."""
    return text.replace("T", " ").removesuffix("Z")


def iso_at(seconds: float) -> str:
    return iso(stamp(seconds))


def seconds_of(text: str) -> float:
    """Read either text spelling."""
    from datetime import UTC, datetime

    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def span(seconds: float) -> str:
    """A length of time in a few cells: `45s`, `12m05s`, `3h20m`, `4d`."""
    minutes, second = divmod(max(0, int(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    if hours:
        return f"{hours}h{minute:02}m"
    return f"{minute}m{second:02}s" if minute else f"{second}s"
