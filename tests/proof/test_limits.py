"""Input at a limit is kept whole. Past it, it is refused by a process that could not hold much of it."""

import json
import sys

import pytest

from tests.support.mcp import McpClient

MIB = 1 << 20
MEMORY = 400 * MIB
needs_cap = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def names(count):
    return [f"n{number}" for number in range(count)]


# operation, its other arguments, the argument, its value for a size, the limit, and how the refusal words it
LIMITS = [
    ("task.add", {}, "title", "é".__mul__, 1_000, "1,000"),
    ("project.add", {}, "name", "é".__mul__, 200, "200"),
    ("task.delegate", {"id": 1}, "to", "é".__mul__, 200, "200"),
    ("task.update", {"id": 1}, "tags", lambda size: ["é" * size], 200, "200"),
    ("task.update", {"id": 1}, "tags", names, 1_000, "1,000"),
    ("task.update", {"id": 1}, "description", "é".__mul__, MIB // 2, "1 MiB"),
    ("task.comment", {"id": 1}, "text", "x".__mul__, MIB, "1 MiB"),
    ("task.cancel", {"id": 1}, "reason", "x".__mul__, MIB, "1 MiB"),
    ("task.done", {"id": 1}, "summary", "x".__mul__, MIB, "1 MiB"),
    ("task.done", {"id": 1}, "deliverables", names, 1_000, "1,000"),
    ("plan", {}, "tasks", lambda size: [{"key": key, "title": "A"} for key in names(size)], 10_000, "10,000"),
]


@pytest.mark.parametrize("case", LIMITS, ids=lambda case: f"{case[0]} {case[2]} {case[4]}")
def test_a_limit_is_exact(board, case):
    operation, others, name, value_of, limit, words = case
    board.add()
    before = board.dump()
    error = board.human.refused(operation, **others, **{name: value_of(limit + 1)})
    assert error.code == "invalid" and words in error.message
    assert board.dump() == before
    board.human(operation, **others, **{name: value_of(limit)})
    assert board.dump() != before


def test_dependencies_are_limited_however_they_are_added(board):
    *needed, extra = board.human("plan", tasks=[{"key": key, "title": "A"} for key in names(1_001)])["ids"].values()
    assert "1,000" in board.human.refused("task.add", title="B", depends_on=[*needed, extra]).message
    assert "1,000" in board.human.refused("task.depend", id=board.add(depends_on=needed), on=[extra]).message


@needs_cap
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("task add A --description-file -", "1 MiB"),
        ("task comment 1 --text-file /dev/zero", "1 MiB"),
        ("plan -", "16 MiB"),
    ],
)
def test_endless_input_is_refused(sqlite_board, command, words):
    with open("/dev/zero", "rb") as endless:
        process = sqlite_board.start("--json", *command.split(), stdin=endless, preexec_fn=capped)
        error = json.loads(process.communicate(timeout=60)[1])["error"]
    assert error["code"] == "invalid" and words in error["message"]


# Each is just under 16 MiB of JSON, and is as large as can be once parsed.
CROWDED = {
    "tasks": lambda: "[" + "{}," * 5_000_000 + "{}]",
    "nesting": lambda: "[" * 15_000_000,
    "tags": lambda: '[{"key":"a","title":"A","tags":[' + ",".join(f'"{n}"' for n in range(1_500_000)) + "]}]",
    "dependencies": lambda: '[{"key":"a","title":"A","depends_on":[' + "1," * 7_000_000 + "1]}]",
    "digits": lambda: '[{"key":"a","title":"A","priority":' + "9" * 15_000_000 + "}]",
}


@needs_cap
@pytest.mark.parametrize("what", CROWDED)
def test_a_crowded_plan_is_refused_under_the_cap(sqlite_board, what):
    result = sqlite_board.tam("--json", "plan", "-", stdin=f'{{"tasks":{CROWDED[what]()}}}', preexec_fn=capped)
    assert result.error["code"] == "invalid" and len(result.err) < 1000


@needs_cap
def test_a_message_larger_than_the_servers_memory_is_refused(sqlite_board):
    with McpClient(env=sqlite_board.env, preexec_fn=capped) as client:
        client.process.stdin.write(b'{"jsonrpc":"2.0","id":"big","method":"tools/call","params":{"name":"')
        for _ in range(MEMORY // MIB + 1):
            client.process.stdin.write(b"x" * MIB)
        client.send(b'"}}')
        assert "16 MiB" in json.dumps(client.reply_to("big"))
        assert client("tam_task_create", title="Still serving")["task"]["id"] == 1
