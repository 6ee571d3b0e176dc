"""The actions of the transition table."""

from collections.abc import Callable

from tam.engine.task import TaskRow
from tam.rules import STATE_OF_RESULT
from tam.service import Session
from tam.service.actions import ActionReply
from tam.service.operations import lifecycle, review, tasks
from tam.service.queries.dashboard.agents import recent_agents
from tam.service.queries.left_behind import branch_left_behind
from tam.tui import landing
from tam.tui.dialogs.base import Dialog
from tam.tui.dialogs.form import Field, Values
from tam.tui.flows.base import Flows, act, ask, holders, one_id, targets
from tam.tui.labels import id_list
from tam.tui.screen import MainScreen
from tam.tui.threads import ignore

FLOWS = Flows()
_RESULTS = {str(result): result for result in STATE_OF_RESULT}
_LAND, _LEAVE = "land it", "leave it on its branch"
_RESULT_FIELDS = (
    Field("summary", help="What was done", rows=3),
    Field("deliverables", help="Branches, files or links; one a line", rows=2),
)


def _at_once(name: str, words: str, operation: Callable[[Session, int], ActionReply]) -> None:
    @FLOWS.add(name)
    async def run(main: MainScreen) -> None:
        session = main.state.session
        act(main, words, lambda task: operation(session, task.id))


_at_once("start", "Started", lifecycle.start)
_at_once("claim", "Claimed", lifecycle.claim)
_at_once("ack", "Acknowledged", lifecycle.ack)
_at_once("heartbeat", "Renewed the lease on", lifecycle.heartbeat)


def _may_leave_work(main: MainScreen) -> bool:
    return any(each.may_leave_work for each in main.state.targets)


def _finishing(main: MainScreen, advice: str = "") -> Dialog:
    session, fields = main.state.session, list(_RESULT_FIELDS)
    if _may_leave_work(main):
        advice = f"{advice} Its branch may hold work that has not landed.".strip()
        if not main.state.remote:
            # What an agent is still working on is half done.
            fields.append(Field("its_work", _LEAVE if holders(targets(main)) else _LAND, choices=(_LAND, _LEAVE)))

    def finish(task: TaskRow, values: Values) -> ActionReply:
        branch = branch_left_behind(session, task.id) if values.get("its_work") == _LAND else None
        deliverables = values["deliverables"].splitlines()
        return lifecycle.done(session, task.id, summary=values["summary"], deliverables=deliverables, branch=branch)

    def follow(replies: list[ActionReply]) -> None:
        for reply in replies:
            if reply["task"]["state"] == "submitted":  # until its branch has landed
                landing.follow(main.backend, reply["task"]["id"])

    return ask(main, "done", "Finished", fields, finish, advice, follow)


@FLOWS.add("done")
async def done(main: MainScreen) -> Dialog | None:
    """Finish with one key, unless that would end an agent's work, skip what the task waits for or strand its work."""
    session, chosen = main.state.session, targets(main)
    if others := holders([task for task in chosen if task.assigned_agent != session.caller.agent]):
        return _finishing(main, f"{others} holds it, and will lose it.")
    if waits := [each for task in chosen if task.is_waiting for each in task.waiting_for]:
        return _finishing(main, f"It still waits for {id_list(waits, 8)}.")
    if _may_leave_work(main):
        return _finishing(main)
    act(main, "Finished", lambda task: lifecycle.done(session, task.id))
    return None


@FLOWS.add("done_with_summary")
async def done_with_summary(main: MainScreen) -> Dialog:
    return _finishing(main)


@FLOWS.add("reopen")
async def reopen(main: MainScreen) -> Dialog | None:
    session = main.state.session

    def call(task: TaskRow, values: Values) -> ActionReply:
        return review.reopen(session, task.id, note=values["note"])

    if any(task.state in ("blocked", "revision") for task in targets(main)):
        fields = [Field("note", help="Optional: what the next agent should know", rows=3)]
        return ask(main, "reopen", "Reopened", fields, call)
    act(main, "Reopened", lambda task: review.reopen(session, task.id))
    return None


@FLOWS.add("delegate")
async def delegate(main: MainScreen) -> Dialog:
    session, holder = main.state.session, holders(targets(main))

    def call(task: TaskRow, values: Values) -> ActionReply:
        return review.delegate(session, task.id, to=values["to"])

    advice = f"{holder} holds it now. " * bool(holder) + "Its result will need your review."
    form = ask(main, "delegate", "Delegated", [Field("to", help="An agent; leave it empty for anyone")], call, advice)
    main.backend.writer.submit(lambda: recent_agents(session), lambda names: form.suggest("to", names), ignore)
    return form


@FLOWS.add("release")
async def release(main: MainScreen) -> Dialog | None:
    session, chosen = main.state.session, targets(main)

    def call(task: TaskRow, values: Values) -> ActionReply:
        if task.assigned_agent is None and task.state == "in_progress":  # it was started without a lease
            return tasks.update(session, task.id, status="todo", if_revision=task.revision)
        failed, force = values.get("failed") == "yes", task.assigned_agent != session.caller.agent
        return lifecycle.release(session, task.id, force=force, failed=failed, note=values.get("note"))

    if not (holder := holders(chosen)):
        act(main, "Put back", lambda task: call(task, {}))
        return None
    fields = [Field("note", help="Optional: for the next agent", rows=3)]
    fields += [Field("failed", "no", choices=("no", "yes"))] * all(task.state == "in_progress" for task in chosen)
    return ask(main, "release", "Released", fields, call, f"Take it from {holder} and put it back in the queue.")


@FLOWS.add("cancel")
async def cancel(main: MainScreen) -> Dialog:
    session = main.state.session
    fields = [
        Field("reason", help="Why it is given up", rows=3),
        Field("replacement", help="Optional: the id that its dependents wait for instead"),
    ]

    def call(task: TaskRow, values: Values) -> ActionReply:
        shown = task.submission_id if task.state == "submitted" else None
        instead = one_id(values["replacement"], "the replacement")
        return review.cancel(session, task.id, reason=values["reason"], submission=shown, replacement=instead)

    return ask(main, "cancel the task", "Cancelled", fields, call)


@FLOWS.add("progress")
async def progress(main: MainScreen) -> Dialog:
    session = main.state.session

    def call(task: TaskRow, values: Values) -> ActionReply:
        return lifecycle.progress(session, task.id, values["note"])

    fields = [Field("note", help="What is done and what is next", rows=3)]
    return ask(main, "progress", "Noted progress on", fields, call)


@FLOWS.add("submit")
async def submit(main: MainScreen) -> Dialog:
    session = main.state.session

    def call(task: TaskRow, values: Values) -> ActionReply:
        result, deliverables = _RESULTS[values["result"]], values["deliverables"].splitlines()
        return lifecycle.submit(session, task.id, summary=values["summary"], result=result, deliverables=deliverables)

    return ask(main, "submit", "Submitted", [*_RESULT_FIELDS, Field("result", choices=tuple(_RESULTS))], call)


@FLOWS.add("comment")
async def comment(main: MainScreen) -> Dialog:
    session, holder = main.state.session, holders(targets(main))

    def call(task: TaskRow, values: Values) -> ActionReply:
        return tasks.comment(session, task.id, values["text"])

    advice = f"{holder} sees it at its next heartbeat or progress note." if holder else ""
    return ask(main, "comment", "Commented on", [Field("text", rows=5)], call, advice)
