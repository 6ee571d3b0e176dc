"""Whether a caller may do something to a task now. Pure: each guard returns, or raises its refusal."""

from collections.abc import Callable

from tam.engine.caller import Caller, missing_agent
from tam.engine.request import Request
from tam.engine.task import TaskRow
from tam.errors import Conflict, Forbidden, Invalid, TamError
from tam.rules import ACTIONS, RULES, STATE_OF_RESULT, Rule, Verb
from tam.times import iso_at

Guard = Callable[[TaskRow, Caller, Request, float], None]
GUARDS: dict[str, Guard] = {}


def check_role(task: TaskRow, caller: Caller, rule: Rule) -> None:
    if rule.needs_agent and caller.agent is None:
        raise missing_agent(rule.action)
    open_to_all = rule.any_role_from and (task.state in rule.any_role_from or task.state not in rule.sources)
    if caller.rights not in rule.roles and not open_to_all and not caller.internal:
        whose = f"a {' or '.join(rule.roles)}" if rule.roles else "the engine"
        raise Forbidden(f"{rule.action}: task is '{task.state}'; only {whose} may do this, not a {caller.role}")


def check_leader(caller: Caller, action: str) -> None:
    if caller.rights != "leader":
        raise Forbidden(f"{action}: only a leader may do this, not a {caller.role}")


def check_action(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    """Everything after the role: the attempt, the state, and the guards that the table names."""
    rule = RULES[request.verb]
    if request.verb != "comment":
        _check_attempt(task, caller, request)
        _check_child(task, caller, request)
    if task.state not in rule.sources and task.state not in rule.reopens_from:
        raise Conflict(f"{rule.action}: task is '{task.state}'; {rule.hints[task.state]}")
    names = (*RULES["update"].guards, *rule.guards) if request.fields else rule.guards
    for name in dict.fromkeys(names):
        GUARDS[name](task, caller, request, now)


def permits(task: TaskRow, caller: Caller, verb: Verb, now: float, *, force: bool = False) -> bool:
    """Whether the plainest form of an action or edit would go through."""
    request = Request(verb, force=force, submission=task.submission_id)
    try:
        check_role(task, caller, RULES[verb])
        check_action(task, caller, request, now)
    except TamError:
        return False
    return True


def allowed_verbs(task: TaskRow, caller: Caller, now: float) -> list[Verb]:
    return [verb for verb in ACTIONS if permits(task, caller, verb, now)]


def _check_attempt(task: TaskRow, caller: Caller, request: Request) -> None:
    carried = caller.attempt_on(task.id)
    if carried is None:
        return
    running = task.lease_expires_at is not None or (task.state == "submitted" and request.verb == "done")
    if carried != task.attempt or not running:
        raise Conflict(
            f"attempt {carried} of task {task.id} is over; stop working on it",
            attempt=task.attempt,
            assigned_agent=task.assigned_agent,
        )


def _check_child(task: TaskRow, caller: Caller, request: Request) -> None:
    """Keep a run's agent from finishing, deleting or rewriting a task, which would skip the check."""
    if caller.child_of is None or request.verb == "ask":
        return
    adds_a_link = request.fields in (("depends_on",), ("parent",)) and not request.unlink
    if request.verb == "update" and adds_a_link and ("parent" not in request.fields or task.parent is None):
        return
    own = ("claim", "heartbeat", "progress", "release", "submit", "hand_in")
    if task.id != caller.child_of or request.verb not in own or request.fields or request.work:
        raise Forbidden(
            f"{RULES[request.verb].action}: a run started you for task {caller.child_of}. You may hand that in with "
            "done or submit, with no branch, and add tasks, link, comment and ask"
        )


def _guard(function: Guard) -> Guard:
    GUARDS[function.__name__] = function
    return function


def _held(task: TaskRow, advice: str = "") -> Conflict:
    details: dict[str, object] = {"assigned_agent": task.assigned_agent}
    if task.lease_expires_at is None:
        return Conflict(f"task {task.id} is assigned to {task.assigned_agent}{advice}", **details)
    until = details["lease_expires_at"] = iso_at(task.lease_expires_at)
    return Conflict(f"task {task.id} is leased by {task.assigned_agent} until {until}{advice}", **details)


@_guard
def not_held_by_another(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if task.held_by(now) in (None, caller.agent) or request.force:
        return
    if not caller.is_human:
        raise _held(task)
    if request.verb in ("done", "delete") and task.lease_expires_at is not None:
        attended(task, caller, request, now)


@_guard
def holder(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if task.assigned_agent == caller.agent:
        return
    if task.held_by(now):
        raise _held(task)
    raise Conflict(
        f"{RULES[request.verb].action}: you do not hold task {task.id}; claim it first",
        assigned_agent=task.assigned_agent,
    )


@_guard
def leased(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if task.lease_expires_at is None:
        raise Conflict(f"heartbeat: task {task.id} was started without a lease; claim it first")


@_guard
def holder_or_forced(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if request.fields:  # `update --status todo` needs no holder, and has the guards of an update
        return
    if task.assigned_agent is None:
        raise Conflict(f"release: task is '{task.state}'; no one holds it, so update its status to todo")
    if task.assigned_agent != caller.agent and not request.force:
        raise _held(task, "; release it with force to take it away")


@_guard
def ready(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if caller.is_human:
        return
    not_a_group(task, caller, request, now)
    if task.open_questions:
        action = RULES[request.verb].action
        raise Conflict(f"{action}: task {task.id} waits for the answer to a question", waiting_for=[], question=True)
    if task.is_waiting:
        named = ", ".join(map(str, task.waiting_for[:10])) + (", …" if len(task.waiting_for) > 10 else "")
        raise Conflict(
            f"{RULES[request.verb].action}: task {task.id} waits for {named}; finish that first",
            waiting_for=list(task.waiting_for[:100]),
        )


@_guard
def not_a_group(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if task.is_group:
        action = RULES[request.verb].action
        raise Conflict(f"{action}: task {task.id} is a group, which completes when its children have; work on those")


@_guard
def question_open(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if request.question is None:
        raise Conflict(f"answer: task {task.id} has no such open question")


@_guard
def ready_if_success(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    result = task.submitted["result"] if task.state == "submitted" and task.submitted else request.result
    if STATE_OF_RESULT[result] == "completed":
        ready(task, caller, request, now)


@_guard
def submitter(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if task.state == "submitted" and task.submitter != caller.agent:
        raise Conflict(f"done: task is 'submitted'; {ACTIONS['done'].hints['submitted']}")


@_guard
def review(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if not task.needs_review:
        return
    action = RULES[request.verb].action
    if caller.rights != "leader":
        raise _for_a_leader(task, action)
    if request.verb != "reopen":
        attended(task, caller, request, now)
    if request.verb == "done":
        not_own_submission(task, caller, request, now)


@_guard
def reviewed_fields(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    switched_off = request.columns.get("review") == 0
    guarded = (("title", task.title), ("content", task.content or ""), ("parent_id", task.parent))
    edited = any(request.columns.get(name, value) != value for name, value in guarded)
    if not task.needs_review or not (edited or switched_off or request.unlink):
        return
    if caller.rights != "leader":
        raise _for_a_leader(task, "update")
    attended(task, caller, request, now)
    if switched_off and task.project_review:
        raise Conflict(f"every task of project '{task.project}' needs review; see `tam project review`")


@_guard
def reviewed_links(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if request.unlinks_reviewed and caller.rights != "leader":
        raise Forbidden(
            f"{RULES[request.verb].action}: task {request.unlinks_reviewed} needs review, "
            f"so only a leader may take task {task.id} away from it"
        )
    if request.unlinks_reviewed:
        attended(task, caller, request, now)


@_guard
def reviewed_replacement(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if request.replacement and task.needs_review:
        attended(task, caller, request, now)


@_guard
def attended(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    check_attended(caller, RULES[request.verb].action)


def check_attended(caller: Caller, action: str) -> None:
    if caller.unattended:
        raise Forbidden(
            f"{action}: there is no agent name, and no person at a terminal. An agent passes --agent NAME and submits; "
            "a person's script passes --role leader"
        )


@_guard
def not_own_submission(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if task.state == "submitted" and task.submitter == caller.agent:
        raise Forbidden(f"{RULES[request.verb].action}: no one accepts their own submission")


@_guard
def submission_named(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    action = RULES[request.verb].action
    current = task.submission_id
    if request.submission is None:
        if task.state == "submitted" and caller.agent:
            raise Invalid(f"{action}: name the submission that you reviewed; its id is in the task's `submission`")
    elif request.submission != current:
        raise Conflict(f"{action}: that is not the current submission of task {task.id}; read the task again")


@_guard
def revision(task: TaskRow, caller: Caller, request: Request, now: float) -> None:
    if request.if_revision not in (None, task.revision):
        raise Conflict(
            f"task {task.id} is at revision {task.revision}, not {request.if_revision}; read it again",
            revision=task.revision,
        )


def _for_a_leader(task: TaskRow, action: str) -> Forbidden:
    return Forbidden(
        f"{action}: task {task.id} needs review, so only a leader may do this; submit your result (submit_task)"
    )
