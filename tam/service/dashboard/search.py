"""What a person types after `/`, and the tasks that it stands for."""

import re
from typing import Any, NamedTuple

from peewee import SQL, fn

from tam.engine import task as record
from tam.engine.loading import load_tasks
from tam.service.filters import Shape, state_counts, task_filter
from tam.store import Tx
from tam.store.models import FREE_STATES, LIVE, READY, SearchText, Task
from tam.store.statement import Dialect, Param, Query, statement
from tam.table import STATES, STATES_OF_STATUS
from tam.text import fold

_TERM = re.compile(r"#(?P<id>\d{1,18})|@(?P<agent>.+)|\+(?P<tag>.+)|[pP](?P<priority>[1-5])|is:(?P<state>.*)")
_MOST_TAGS = _MOST_WORDS = 10
_STATES_OF_WORD = {
    "ready": FREE_STATES,
    **{status: STATES_OF_STATUS[status] for status in ("todo", "done")},
    **{state: (state,) for state in STATES},
    "review": ("submitted",),
}


class Search(NamedTuple):
    words: tuple[str, ...] = ()
    task_id: int | None = None
    agent: str | None = None
    tags: tuple[str, ...] = ()
    priority: int | None = None
    state: str | None = None  # or "ready", "todo", "done" or "review"


def parse_search(text: str) -> Search:
    """`#12`, `@agent`, `+tag`, `p1` and `is:state`; the rest, and anything in quotes, is text to find."""
    words, tags, terms = [], [], {}
    for part in re.findall(r'[@+]?"[^"]*"|\S+', text.replace("\0", "").encode(errors="replace").decode()):
        term = _TERM.fullmatch(part)
        if term is None:
            words.append(part.strip('"'))
        elif term["tag"]:
            tags.append(term["tag"].strip('"').lower())
        else:
            terms[term.lastgroup] = term[term.lastgroup or 0].strip('"')
    state = terms.get("state", "").lower().replace("-", "_")
    return Search(
        words=tuple(filter(None, words))[:_MOST_WORDS],
        task_id=int(terms["id"]) if "id" in terms else None,
        agent=terms.get("agent"),
        tags=tuple(tags[:_MOST_TAGS]),
        priority=int(terms["priority"]) if "priority" in terms else None,
        state=next((name for name in _STATES_OF_WORD if name.startswith(state)), state) if state else None,
    )


class Narrowing(NamedTuple):
    """The shape of a search's query."""

    shape: Shape = Shape()
    by_id: bool = False
    words: int = 0
    by_state: bool = False
    ready: bool = False

    def where(self, dialect: Dialect, base: Query = LIVE) -> Query:
        condition = self.shape.where(dialect, base)
        if self.by_id:
            condition &= Task.id == Param("only_id")
        if self.by_state:
            condition &= dialect.one_of(Task.state, "only_states")
        if self.words:
            has_each = (dialect.contains(SearchText.folded, f"word{place}") for place in range(self.words))
            condition &= fn.EXISTS(SearchText.select(SQL("1")).where(SearchText.id == Task.id, *has_each))
        return condition & READY if self.ready else condition


class Wanted(NamedTuple):
    narrowing: Narrowing
    values: dict[str, Any]
    counts: dict[str, int]  # of the project's tasks in each state that could match, so that no other is searched

    @property
    def is_everything(self) -> bool:
        return self.narrowing == Narrowing()


def wanted_by(tx: Tx, project_id: int, search: Search) -> Wanted:
    shape, values = task_filter(tx, project_id, None, tags=search.tags, priority=search.priority, assigned=search.agent)
    ready = search.state == "ready"
    narrowing = Narrowing(shape, search.task_id is not None, len(search.words), bool(search.state), ready)
    states = list(_STATES_OF_WORD.get(search.state, ()) if search.state else STATES)
    values |= {"only_id": search.task_id, "only_states": states}
    values |= {f"word{place}": fold(word) for place, word in enumerate(search.words)}
    counts = {state: tasks for state, tasks in state_counts(tx, project_id).items() if tasks and state in states}
    return Wanted(narrowing, values, counts)


@statement
def _matches(dialect: Dialect, narrowing: Narrowing) -> Query:
    return Task.select(SQL("1")).where(narrowing.where(dialect), Task.id == Param("id"))


@statement
def _newest(dialect: Dialect, narrowing: Narrowing) -> Query:
    query = Task.select(Task.id).where(narrowing.where(dialect))
    return query.order_by(Task.created.desc(), Task.id.desc()).limit(Param("limit"))


def matching_task(tx: Tx, wanted: Wanted, task_id: int | None) -> record.Task | None:
    """The task, if it is undeleted, in the project, and matches."""
    if task_id is None or not tx.rows(_matches(wanted.narrowing), id=task_id, **wanted.values):
        return None
    return load_tasks(tx, [task_id], long_text=False)[0]


def find_tasks(tx: Tx, project_id: int, text: str, limit: int) -> list[record.Task]:
    """Newest first, after the task whose id is the text."""
    ids: list[int] = []
    for search in dict.fromkeys(map(parse_search, (f"#{text}", text) if text.isdecimal() else (text,))):
        wanted = wanted_by(tx, project_id, search)
        ids += tx.column(_newest(wanted.narrowing), limit=limit, **wanted.values) if wanted.counts else ()
    return load_tasks(tx, list(dict.fromkeys(ids)), long_text=False)
