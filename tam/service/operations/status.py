"""Where things stand: for a project, for one caller, and for the settings."""

from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict, cast

from tam.engine.loading import load_tasks
from tam.engine.task import TaskRow
from tam.rules import STATES, STATES_OF_STATUS, Role, State
from tam.service.core.budget import Room, leading, shrunk
from tam.service.core.operation import Trimming, operation
from tam.service.core.parameter import Arg
from tam.service.core.session import ProjectName, ProjectRef, Session
from tam.service.queries.attention import MOST_SHOWN, Attention, attention
from tam.service.queries.findings import AttentionItem
from tam.service.queries.tasks import WHOLE_DESCRIPTIONS, TaskReply, only, preview, task_data
from tam.settings import redacted
from tam.store import Tx
from tam.store.index.buckets import HOLDER_MARK, buckets
from tam.store.index.filters import task_filter
from tam.store.index.ranges import first_picks, held_by

if TYPE_CHECKING:
    from tam.service.queries.handover import HandoverReply

_BRIEF_BYTES = 3_600  # leaves room for an envelope within 4 kB
_BRIEF_TASKS = _NEXT_TASKS = 10
_BRIEF_FIELDS = ("id", "title", "state", "attempt", "review", "lease_expires_at", "lease_expired", "waiting_for")


class StatusCounts(TypedDict):
    todo: int
    in_progress: int
    done: int


class ProjectStatus(Attention):
    project: ProjectName
    counts: StatusCounts
    leased: int
    unassigned: int
    next: list[TaskReply]
    states: dict[State, int]


class StatusReply(ProjectStatus):
    projects: NotRequired[list[ProjectStatus]]  # with `all`; the other keys then hold the totals


class HeldTask(TaskReply):
    """A task in a brief. Of a task's keys it has only `_BRIEF_FIELDS`."""

    handover: "HandoverReply"


class Decision(AttentionItem, total=False):
    title: str
    submission: str | None


class Brief(TypedDict):
    agent: str | None
    role: Role
    project: str
    tasks: list[HeldTask]
    tasks_total: int
    attention: NotRequired[list[Decision]]  # for a leader
    attention_total: NotRequired[int]
    next: str
    truncated: bool


class Config(TypedDict):
    database: str
    project: str | None
    agent: str | None
    role: str
    theme: str | None
    log_file: str
    config_file: str
    project_file: str | None
    sources: dict[str, str]


def _fit_status(reply: StatusReply, room: Room) -> object:
    notice = f"{WHOLE_DESCRIPTIONS} tam_task_list with ready has every task that can be claimed."
    rest = {**reply, "next": [], "cut": notice}
    return rest | {"next": leading(map(preview, reply["next"]), room.beside(rest))}


def _fit_brief(reply: Brief, room: Room) -> object:
    return shrunk({**reply, "truncated": True}, room.bytes)


@operation(
    "status",
    effect="read",
    trimming=Trimming(_fit_status),
    tool="tam_status",
    examples=("tam status", "tam status --all"),
)
def status(session: Session, all: Annotated[bool, Arg("Cover every project", over_mcp=False)] = False) -> StatusReply:
    """Counts, the next tasks, and what needs attention."""

    def of_every_project(tx: Tx) -> StatusReply:
        each = [_status_of(session, tx, ProjectRef(row.id, row.name), 0) for row in session.projects(tx)]
        states = {state: sum(one["states"][state] for one in each) for state in STATES}
        needs = [item for one in each for item in one["attention"]][:MOST_SHOWN]
        total = Attention(attention=needs, attention_total=sum(one["attention_total"] for one in each))
        leased = sum(one["leased"] for one in each)
        return {**_summed({"id": None, "name": "all projects"}, states, leased, total), "projects": each}

    if all:
        return session.read(of_every_project)
    return cast(StatusReply, session.read(lambda tx: _status_of(session, tx, session.project(tx), _NEXT_TASKS)))


def _status_of(session: Session, tx: Tx, project: ProjectRef, most_next: int) -> ProjectStatus:
    wanted = task_filter(tx, project.id, session.caller.agent)
    summed = _summed(project.as_data(), wanted.counts.states, wanted.counts.valid, attention(tx, wanted.counts))
    tasks = load_tasks(tx, first_picks(tx, wanted, wanted.candidates(), most_next)) if most_next else []
    return {**summed, "next": [task_data(task, tx.now) for task in tasks]}


def _summed(project: ProjectName, states: dict[State, int], leased: int, needs: Attention) -> ProjectStatus:
    todo, in_progress, done = (sum(states[state] for state in group) for group in STATES_OF_STATUS.values())
    return {
        "project": project,
        "counts": {"todo": todo, "in_progress": in_progress, "done": done},
        "leased": leased,
        "unassigned": todo + in_progress - leased,
        "next": [],
        "states": states,
        **needs,
    }


@operation(
    "brief",
    effect="read",
    trimming=Trimming(_fit_brief, most_bytes=4_000),
    tool="tam_brief",
    examples=("tam brief --agent ada",),
)
def brief(session: Session) -> Brief:
    """Lost your context? Who you are, what you hold, and what to do next."""
    from tam.service.queries.handover import Handover

    caller = session.caller

    def work(tx: Tx) -> Brief:
        project = session.project(tx)
        counts = task_filter(tx, project.id, caller.agent, leases=caller.rights == "leader").counts
        held = load_tasks(tx, held_by(tx, counts, caller.agent, _BRIEF_TASKS) if caller.agent else [], long_text=False)
        needs = attention(tx, counts, _BRIEF_TASKS) if caller.rights == "leader" else None
        data: Brief = {
            "agent": caller.agent,
            "role": caller.role,
            "project": project.name,
            "tasks": [
                {**only(task_data(task, tx.now), _BRIEF_FIELDS), "handover": Handover(tx, task).as_data()}
                for task in held
            ],
            "tasks_total": counts.count(buckets(), HOLDER_MARK + caller.agent) if caller.agent else 0,
            "next": _advice(session, held, needs["attention"] if needs else []),
            "truncated": False,
        }
        if needs:
            data["attention"] = [_decision(tx, item) for item in needs["attention"]]
            data["attention_total"] = needs["attention_total"]
        return data

    whole = session.read(work)
    fitted = shrunk(whole, _BRIEF_BYTES)
    return {**fitted, "truncated": fitted is not whole}


def _decision(tx: Tx, item: AttentionItem) -> Decision:
    if item["task_id"] is None:
        return cast(Decision, item)
    (task,) = load_tasks(tx, [item["task_id"]])
    return {**item, "title": task.title, "submission": task.submission_id}


def _advice(session: Session, held: list[TaskRow], needs: list[AttentionItem]) -> str:
    from tam.service.operations.lifecycle import ack, claim
    from tam.service.operations.queue import next_task
    from tam.service.operations.tasks import show

    for task in held:
        if task.state == "in_progress":
            return show.as_advice(session, task.id) if task.lease_expires_at else claim.as_advice(session, task.id)
        if not task.is_waiting:
            return (ack if session.caller.rights == "worker" else claim).as_advice(session, task.id)
    if needs and (task_id := needs[0]["task_id"]):
        return show.as_advice(session, task_id)
    if session.caller.rights == "leader" or session.caller.agent is None:
        return status.as_advice(session)
    return next_task.as_advice(session, claim=True)


@operation("config", effect="read", examples=("tam config",))
def config(session: Session) -> Config:
    """Show the settings in force, and where each came from."""
    settings = session.settings
    named = ("database", "project", "agent", "role", "theme", "log_file")
    return {
        "database": redacted(settings.database),
        "project": settings.project,
        "agent": settings.agent,
        "role": session.caller.role if settings.agent or settings.role else "human",
        "theme": settings.theme,
        "log_file": str(settings.log_file),
        "config_file": str(settings.config_file),
        "project_file": str(settings.marker) if settings.marker else None,
        "sources": {name: settings.sources["db" if name == "database" else name] for name in named},
    }
