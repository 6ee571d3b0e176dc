"""What is always in sight: the counts, and what needs a person."""

from typing import NamedTuple

from tam.service.attention import MOST_SHOWN, attention
from tam.service.census import first_lapse, take_census
from tam.service.projects import live_projects
from tam.store import Tx
from tam.table import FINISHED


class Pulse(NamedTuple):
    counts: dict[str, int]
    needy: dict[int, str]  # the reason for each task, oldest first
    needy_total: int
    next_lapse: int | None  # a lease lapses with no commit to announce it

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def finished(self) -> int:
        return sum(self.counts[state] for state in FINISHED)


class ProjectPulse(NamedTuple):
    name: str
    review: bool
    pulse: Pulse


def read_pulse(tx: Tx, project_id: int, most_needy: int = MOST_SHOWN) -> Pulse:
    census = take_census(tx, project_id)
    found = attention(tx, census, most_needy)
    needy = {item["task_id"]: item["reason"] for item in found["attention"]}
    next_lapse = tx.value(first_lapse(), project=project_id, now=int(tx.now))
    return Pulse(census.states, needy, found["attention_total"], next_lapse)


def read_projects(tx: Tx) -> list[ProjectPulse]:
    return [ProjectPulse(row.name, bool(row.review), read_pulse(tx, row.id, 1)) for row in live_projects(tx)]
