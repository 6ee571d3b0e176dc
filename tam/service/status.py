"""Where things stand: for a project, for one caller, and for the settings."""

from tam.engine import task as record
from tam.engine.loading import load_tasks
from tam.service.attention import attention, count_with
from tam.service.filters import IN_PROJECT, state_counts, tallies, tally, task_filter
from tam.service.handover import handover
from tam.service.operation import Data, operation
from tam.service.queue import upcoming
from tam.service.session import Session
from tam.service.shapes import only, task_data
from tam.settings import redacted
from tam.store import Tx
from tam.store.derived import holder_tally
from tam.store.models import HELD, PICK_ORDER, Task
from tam.store.statement import Dialect, Param, Query, statement
from tam.table import STATES, STATES_OF_STATUS

_BRIEF_BYTES = 3_600  # leaves room for an envelope within 4 kB
_BRIEF_TASKS = 10
_BRIEF_FIELDS = ("id", "title", "state", "attempt", "review", "lease_expires_at", "lease_expired", "waiting_for")


@statement
def _held_by(_: Dialect) -> Query:
    query = Task.select(Task.id).where(IN_PROJECT, HELD, Task.assigned_agent == Param("agent"))
    return query.where(Task.state == Param("state")).order_by(*PICK_ORDER).limit(_BRIEF_TASKS)


@operation("status", effect="read", tool="tam_status", examples=("tam status",))
def status(session: Session) -> Data:
    """Counts, the next tasks, and what needs attention."""

    def work(tx: Tx) -> Data:
        project = session.project(tx)
        tallied = tallies(tx, project.id, (*STATES, "held", "leased"))
        states = {state: tallied[state] for state in STATES}
        counts = {name.replace("-", "_"): sum(states[s] for s in group) for name, group in STATES_OF_STATUS.items()}
        wanted = task_filter(tx, project.id, session.caller.agent)
        leased = tallied["leased"] and tallied["leased"] - tx.value(count_with("lease_lapsed"), **wanted.values)
        return {
            "project": project.as_data(),
            "counts": counts,
            "leased": leased,
            "unassigned": counts["todo"] + counts["in_progress"] - leased,
            "next": [task_data(task, tx.now) for task in load_tasks(tx, upcoming(tx, wanted, 10))],
            "states": states,
            **attention(tx, project.id, tallied),
        }

    return session.read(work)


@operation("brief", effect="read", tool="tam_brief", examples=("tam brief --agent ada",))
def brief(session: Session) -> Data:
    """Lost your context? Who you are, what you hold, and what to do next."""
    from tam.service.shrinking import shrunk

    caller = session.caller

    def work(tx: Tx) -> Data:
        project = session.project(tx)
        mine = {"project": project.id, "agent": caller.agent or ""}
        held = [each for state in ("in_progress", "assigned") for each in tx.column(_held_by(), state=state, **mine)]
        tasks = load_tasks(tx, held[:_BRIEF_TASKS], long_text=False)
        data: Data = {"agent": caller.agent, "role": caller.role, "project": project.name, "tasks": []}
        for task in tasks:
            whole = task_data(task, tx.now)
            data["tasks"].append(only(whole, _BRIEF_FIELDS) | {"handover": handover(tx, task)})
        data["tasks_total"] = tally(tx, project.id, holder_tally(caller.agent or ""))
        if caller.rights == "leader":
            data |= attention(tx, project.id, state_counts(tx, project.id), _BRIEF_TASKS)
            needy = load_tasks(tx, [item["task_id"] for item in data["attention"]])
            for item, task in zip(data["attention"], needy, strict=True):
                item |= {"title": task.title, "submission": (task.submitted or {}).get("id")}
        return data | {"next": _advice(session, tasks, data.get("attention", []))}

    data, cut = shrunk(session.read(work), _BRIEF_BYTES)
    return data | {"truncated": cut}


def _advice(session: Session, held: list[record.Task], needy: list[Data]) -> str:
    from tam.service.advice import wording

    for task in held:
        if task.state == "in_progress":
            return wording(session, "task.show" if task.lease_expires_at else "task.claim", id=task.id)
        if not task.is_waiting:
            return wording(session, "task.ack" if session.caller.rights == "worker" else "task.claim", id=task.id)
    if needy:
        return wording(session, "task.show", id=needy[0]["task_id"])
    if session.caller.rights == "leader" or session.caller.agent is None:
        return wording(session, "status")
    return wording(session, "task.next", claim=True)


@operation("config", effect="read", examples=("tam config",))
def config(session: Session) -> Data:
    """Show the settings in force, and where each came from."""
    settings = session.settings
    values = {
        "database": redacted(settings.database),
        "project": settings.project,
        "agent": settings.agent,
        "role": session.caller.role if settings.agent or settings.role else "human",
        "theme": settings.theme,
        "log_file": str(settings.log_file),
    }
    sources = {name: settings.sources["db" if name == "database" else name] for name in values}
    files = {"config_file": str(settings.config_file), "project_file": settings.marker and str(settings.marker)}
    return values | files | {"sources": sources}
