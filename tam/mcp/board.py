"""The board as one stdio server sees it: who each call acts as, and what is remembered of it."""

import json
from functools import partial
from typing import cast

from tam.engine.caller import Caller
from tam.errors import MissingProject, NotFound
from tam.mcp.claims import Claims
from tam.mcp.context import Context
from tam.mcp.identity import OwnName
from tam.service.actions import ActionReply
from tam.service.core.budget import cost
from tam.service.core.session import Cancelled, Session, caller_of
from tam.service.operations.status import brief
from tam.settings import Settings
from tam.text import to_json
from tam.tools.calls import Call, Outcome

_MOST_OTHER_NAMES = 8


class Board:
    """Runs the calls of tools."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._claims = Claims()
        self._own_name = OwnName()

    def run(self, call: Call, *, waiting: bool = False) -> Outcome | None:
        """Run a call. None if it was cancelled before it changed anything."""
        if call.cancelled.is_set():
            return None
        self._claims.note_call()
        try:
            return self._run(call, waiting)
        except Cancelled:
            return None
        except Exception as error:  # noqa: BLE001 - one call must not end the server
            return call.refused(error, self.context.settings)

    def wait(self, call: Call) -> Outcome | None:
        """Run a call again, with its wait, on a thread that ends afterwards."""
        try:
            return self.run(call, waiting=True)
        finally:
            self.context.close()

    def _run(self, call: Call, waiting: bool) -> Outcome:
        operation, project = call.tool.operation, call.argument("project", str)
        settings = self.context.current()
        settings = settings.with_project(project) if project else settings
        session = self.context.session(settings, self._caller(call, settings), call.cancelled)
        if operation is brief and not call.argument("agent", str):
            return self._brief(call, session)
        outcome = call.run(session, waiting=waiting)
        if operation.effect != "read" and isinstance(outcome.reply, dict) and outcome.reply.get("task"):
            self._claims.note(session, operation, cast(ActionReply, outcome.reply), call.argument("lease_seconds", int))
        return outcome

    def _brief(self, call: Call, session: Session) -> Outcome:
        """An agent that lost its context may also have lost the name that it claimed under."""
        others = self._claims.agents_at_work(session.settings.database) - {session.caller.agent}
        extra = {"also_acting_as": sorted(others)[:_MOST_OTHER_NAMES]} if others else {}
        call.frame_bytes += cost(extra)
        outcome = call.run(session, waiting=False)
        return outcome._replace(texts=(to_json(json.loads(outcome.texts[0]) | extra),)) if extra else outcome

    def _caller(self, call: Call, settings: Settings) -> Caller:
        operation, task_id = call.tool.operation, call.task_id
        agent = own = self._own_name.get(settings, partial(self._holds_tasks, settings))
        if not operation.leader_tool:
            agent = call.argument("agent", str) or self._claims.agent_of(settings.database, task_id) or own
        role = settings.role if agent == own else None  # with none, an agent is a worker
        caller = caller_of(settings._replace(agent=agent, role=role), at_terminal=False)
        attempt = call.argument("attempt", int)
        if task_id is None:
            return caller
        attempt = caller.attempt_on(task_id) if attempt is None else attempt
        if attempt is None and not operation.leader_tool and operation.lease != "takes":
            attempt = self._claims.fence_of(settings.database, task_id, agent)
        return caller._replace(attempt=attempt, attempt_task=task_id)

    def _holds_tasks(self, settings: Settings, agent: str) -> bool:
        try:
            return brief(self.context.session(settings, Caller(agent, "worker")))["tasks_total"] > 0
        except (MissingProject, NotFound):
            return False
