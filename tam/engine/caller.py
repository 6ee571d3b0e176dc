"""Who is asking. Identity is self-declared: it prevents accidents, and authenticates no one."""

from typing import NamedTuple

from tam.errors import MissingAgent
from tam.rules import RIGHTS_OF_ROLE, Rights, Role

HUMAN = "human"


class Caller(NamedTuple):
    """An agent or a person, with its role and the attempt that fences its writes."""

    agent: str | None = None
    role: Role = "leader"
    login: str = "unknown"
    unattended: bool = False  # no agent, no terminal and no role: perhaps an agent that forgot its name
    attempt: int | None = None
    attempt_task: int | None = None  # the one task that `attempt` applies to; None means any
    started_for: tuple[int, int] | None = None  # the task and attempt in its environment
    child_of: int | None = None  # the task for which a run started it; the engine finds that out
    run: int | None = None  # set only by that run's own process
    internal: bool = False  # tam itself, which may take the actions that no role has
    only_project: int | None = None  # to it, every other project does not exist
    read_only: bool = False

    @property
    def rights(self) -> Rights:
        return RIGHTS_OF_ROLE[self.role]

    @property
    def is_human(self) -> bool:
        return self.agent is None and self.rights == "leader"

    @property
    def actor(self) -> str:
        return self.agent or HUMAN

    @property
    def name(self) -> str:
        return self.agent or self.login

    @property
    def account(self) -> str:
        return f"{self.role}:{self.agent}" if self.agent else f"{HUMAN}:{self.login}"

    def attempt_on(self, task_id: int) -> int | None:
        return self.attempt if self.attempt_task in (None, task_id) else None


def missing_agent(action: str) -> MissingAgent:
    return MissingAgent(f"{action} needs an agent; pass --agent NAME or set TAM_AGENT")


TAM = Caller("tam", internal=True)  # for what follows by itself, as a group's completion does
