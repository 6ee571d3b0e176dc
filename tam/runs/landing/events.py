"""What the merge queue tells whoever started it."""

from collections.abc import Callable
from typing import Literal, TypedDict

from tam.rules import State
from tam.service.queries.landings import Landing

Kind = Literal["landed", "returned", "failed", "landing_waits", "flaky", "colliding", "merge_task", "new_target"]


class LandingEvent(TypedDict):
    """`returned` is no fault of the task's, and `failed` is a failed attempt. Some events are about no one task."""

    event: Kind
    task_id: int | None
    title: str | None
    attempt: int | None
    agent: str | None
    state: State | None  # of the task, afterwards
    into: str
    commit: str | None
    cause: str
    output: str  # of a check that failed


class Reporter:
    def __init__(self, into: str, listener: Callable[[LandingEvent], None]) -> None:
        self._into = into
        self._listener = listener

    def __call__(
        self,
        kind: Kind,
        landing: Landing | None,
        cause: str,
        *,
        state: State | None = None,
        commit: str | None = None,
        output: str = "",
    ) -> None:
        self._listener(
            LandingEvent(
                event=kind,
                task_id=landing.task_id if landing else None,
                title=landing.title if landing else None,
                attempt=landing.attempt if landing else None,
                agent=landing.agent if landing else None,
                state=state or (landing.task_state if landing else None),
                into=self._into,
                commit=commit or (landing.commit_id if landing else None),
                cause=cause,
                output=output,
            )
        )
