"""Every mix of filters agrees with testing each task in turn, whichever way it is read."""

import random
from contextlib import suppress
from itertools import product

import pytest

from tam.errors import TamError
from tam.exchange.doctor import examine
from tam.service.queries.attention import attention
from tam.store.index.counts import FEW_LAPSED, Counts

TAGS = ("api", "a%", "n\0l")
AGENTS = ("ada", "b\0b")
LONG = 80_000


def fill(board, lapsed, valid):
    """Tasks of every standing. Returns how often each has failed."""
    chance, size = random.Random(lapsed * 100 + valid), 2 * (lapsed + valid) + 40
    tasks = [
        {"key": str(n), "title": chance.choice(("Fix", "Add")), "priority": chance.choice((1, 3, 3))}
        | {"tags": [tag for tag in TAGS if chance.random() < 0.5]}
        for n in range(size)
    ]
    ids = list(board.human("plan", tasks=tasks)["ids"].values())
    chance.shuffle(ids)
    for seconds in [60] * lapsed + [LONG] * valid:
        task, agent = ids.pop(), board.agent(chance.choice(AGENTS))
        for _ in range(2 * (chance.random() < 0.2)):
            agent("task.claim", id=task)
            agent("task.release", id=task, failed=True)
        agent("task.claim", id=task, lease_seconds=seconds)
    moves = [("task.done", {}), ("task.start", {}), ("task.cancel", {"reason": "No"}), ("task.delegate", {})]
    moves += [("task.del", {}), *(("task.delegate", {"to": agent}) for agent in AGENTS)]
    for number, task in enumerate(ids[: len(ids) * 2 // 3]):
        operation, arguments = moves[number % len(moves)]
        board.human(operation, id=task, **arguments)
    for _ in range(size // 3):
        task, other = chance.randint(1, size), chance.choice(ids[:20])
        with suppress(TamError):
            board.human("task.depend", id=task, on=[other])
    board.advance(1000)
    board.human("task.delegate", id=board.add(), to="ada")  # too new to need attention
    return dict(board.sql("SELECT id, failures FROM task"))


def is_ready(task, failures):
    if task["waiting_for"]:
        return False
    if task["lease_expired"]:
        return failures[task["id"]] < 2 or task["assigned_agent"] == "ada"
    return task["state"] in ("planned", "prepared") or (task["state"], task["assigned_agent"]) == ("assigned", "ada")


def matches(task, failures, status=None, ready=False, assigned=None, priority=None, tag=(), search=""):
    return (
        status in (None, task["status"])
        and (not ready or is_ready(task, failures))
        and assigned in (None, task["assigned_agent"] or "unassigned")
        and priority in (None, task["priority"])
        and set(tag) <= set(task["tags"])
        and search in task["title"]
    )


def mixes():
    choices = {
        "status": ("todo", "in-progress"),
        "ready": (True,),
        "assigned": (*AGENTS, "unassigned"),
        "priority": (1,),
        "tag": (["n\0l"], ["api", "a%"]),
        "search": ("Fix",),
    }
    for values in product(*((None, *each) for each in choices.values())):
        yield {name: value for name, value in zip(choices, values, strict=True) if value}


@pytest.mark.parametrize(("lapsed", "valid"), [(8, 8), (FEW_LAPSED + 20, 8), (FEW_LAPSED + 2, FEW_LAPSED + 30)])
def test_lists_totals_picks_and_attention(board, lapsed, valid):
    failures, ada = fill(board, lapsed, valid), board.agent("ada")
    tasks = ada("task.list", limit=1000)["tasks"]
    for mix in mixes():
        wanted = [task["id"] for task in tasks if matches(task, failures, **mix)]
        page = ada("task.list", **mix, limit=2, fields=["id"])
        rest = ada("task.list", **mix, limit=1000, fields=["id"], cursor=page["next_cursor"])
        assert (page["total"], rest["total"]) == (len(wanted), len(wanted)), mix
        assert [task["id"] for task in page["tasks"] + rest["tasks"]] == wanted * (1 + (len(wanted) <= 2)), mix

    def pick_order(task):
        return task["state"] != "assigned", task["priority"], task["created"], task["id"]

    status = ada("status")
    assert status["next"] == sorted((task for task in tasks if is_ready(task, failures)), key=pick_order)[:10]
    assert status["leased"] == valid
    for tags in (["api"], ["api", "n\0l"], TAGS):
        best = min((task for task in tasks if matches(task, failures, ready=True, tag=tags)), key=pick_order)
        assert ada("task.next", tags=list(tags))["task"] == best
    whole, short = (
        ada.session.read(lambda tx, limit=limit: attention(tx, Counts(tx, 1), limit)) for limit in (1000, 1)
    )
    assert {item["reason"] for item in whole["attention"]} == {"lease_lapsed", "waits_on_cancelled", "not_acknowledged"}
    assert short["attention_total"] == len({item["task_id"] for item in whole["attention"]}) == whole["attention_total"]
    assert examine(board.human.session)["faults"] == []


def test_the_most_tags_that_a_task_can_have_all_filter(board):
    tags = [f"t{number}" for number in range(1000)]
    task, _ = board.add(tags=tags), board.add(tags=tags[:-1])
    assert [found["id"] for found in board.human("task.list", tag=tags)["tasks"]] == [task]
    assert board.agent("ada")("task.next", tags=tags, claim=True)["task"]["id"] == task
