"""The states, actions and limits of contracts/task-transitions.json, loaded once and given types."""

import json
from pathlib import Path
from typing import Any, Literal

# The table has the rules. These name its words for the type checker, and a test holds the two together.
State = Literal[
    "planned", "prepared", "assigned", "in_progress", "submitted", "completed", "revision", "blocked", "cancelled"
]
Status = Literal["todo", "in-progress", "done"]
Result = Literal["SUCCESS", "SUCCESS_WITH_NOTES", "REVISION_NEEDED", "BLOCKED", "INTERRUPTED"]
Role = Literal["leader", "worker", "remote-member"]
Rights = Literal["leader", "worker"]
Verb = Literal[
    "delegate", "ack", "claim", "heartbeat", "progress", "release", "start", "done", "submit", "accept", "reject",
    "cancel", "reopen", "give_up", "update", "delete", "restore", "comment",
    "block", "complete_group", "land", "send_back", "ask", "answer", "hand_in", "amend", "note_landing", "excuse",
]  # fmt: skip
Action = Literal[
    "delegate_task", "ack_task", "claim", "heartbeat", "progress", "release", "start", "done", "submit_task",
    "accept_task_result", "cancel_task", "reopen", "give_up", "update", "delete", "restore", "comment",
    "block", "complete_group", "land", "send_back", "ask", "answer", "hand_in", "amend", "note_landing", "excuse",
]  # fmt: skip

_PACKAGE = Path(__file__).parent
# A wheel carries contracts/ inside the package; a checkout has it beside the package.
CONTRACTS = _PACKAGE / "contracts" if (_PACKAGE / "contracts").is_dir() else _PACKAGE.parent / "contracts"

_TABLE = json.loads((CONTRACTS / "task-transitions.json").read_bytes())

STATES: tuple[State, ...] = tuple(_TABLE["states"])
INITIAL: State = _TABLE["initial"]
TERMINAL: tuple[State, ...] = tuple(_TABLE["terminal"])
MEANING: dict[State, str] = _TABLE["meaning"]
RIGHTS_OF_ROLE: dict[str, Rights] = _TABLE["roles"]
STATE_OF_RESULT: dict[Result, State] = _TABLE["results"]

# The position of a status is its number in the database.
STATUSES: tuple[Status, ...] = ("todo", "in-progress", "done")
STATUS_OF_STATE: dict[State, Status] = _TABLE["status"]
STATUS_NUMBER = {state: STATUSES.index(status) for state, status in STATUS_OF_STATE.items()}
STATES_OF_STATUS = {status: tuple(s for s in STATES if STATUS_OF_STATE[s] == status) for status in STATUSES}
FINISHED = STATES_OF_STATUS["done"]

LEASE_MIN: int = _TABLE["limits"]["lease_min_seconds"]
LEASE_MAX: int = _TABLE["limits"]["lease_max_seconds"]
LEASE_DEFAULT: int = _TABLE["limits"]["lease_default_seconds"]
ACK_WITHIN: int = _TABLE["limits"]["ack_within_seconds"]
FAILURES_BEFORE_BLOCK: int = _TABLE["limits"]["failures_before_block"]
GENERATIONS: int = _TABLE["limits"]["generations_without_a_person"]
NOTE_CHARACTERS: int = _TABLE["limits"]["progress_note_characters"]


class Rule:
    """One row of the table. `verb` is the command's word; `action` is the name in histories."""

    def __init__(self, verb: Verb, row: dict[str, Any]) -> None:
        self.verb = verb
        self.action: Action = row.get("action", verb)
        self.sources: tuple[State, ...] = tuple(row.get("from", STATES))
        self.targets: tuple[State, ...] = tuple(row.get("to", ()))
        self.roles: tuple[Rights, ...] = tuple(row.get("roles", ("leader", "worker")))
        self.guards: tuple[str, ...] = tuple(row["guards"])
        self.event: str = row["event"]
        self.needs_agent: bool = row.get("needs_agent", False)
        self.reopens_from: tuple[State, ...] = tuple(row.get("reopens_from", ()))
        self.any_role_from: tuple[State, ...] = tuple(row.get("any_role_from", ()))
        self.hints: dict[State, str] = _TABLE["hints"] | row.get("hints", {})
        self.key: str | None = row.get("key")


ACTIONS: dict[Verb, Rule] = {verb: Rule(verb, row) for verb, row in _TABLE["actions"].items()}
RULES: dict[Verb, Rule] = ACTIONS | {verb: Rule(verb, row) for verb, row in _TABLE["edits"].items()}
