"""What a check reports."""

from collections.abc import Sequence
from typing import NamedTuple

FIX = "run `tam doctor --fix`"
RESTORE = "restore a backup with `tam backup --restore FILE`"
_LISTED = 10


class Finding(NamedTuple):
    """A fault, or with `warning` something that works today and is risky."""

    message: str
    fix: str
    warning: bool = False


def about(subjects: Sequence[object], problem: str, fix: str, noun: str = "task") -> list[Finding]:
    """One finding for all that share a problem, or none if there are none."""
    if not subjects:
        return []
    names = ", ".join(map(str, subjects[:_LISTED]))
    more = f" and {len(subjects) - _LISTED:,} more" if len(subjects) > _LISTED else ""
    return [Finding(f"{noun}{'s' * (len(subjects) > 1)} {names}{more}: {problem}", fix)]
