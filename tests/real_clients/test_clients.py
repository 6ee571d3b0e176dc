"""`tam run --with` and `tam setup`, with each real client."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from tam.runs.clients import CLIENTS
from tests.real_clients.model import TOKENS_IN, TOKENS_OUT, Crowded, Read, Refusal, Shell, Tool, Write, steps
from tests.runs.running import running
from tests.support.board import finish, run_tam, start_tam, wait_until

SLOWEST = 400  # seconds, which only a test that fails waits for
each_client = pytest.mark.parametrize("client", CLIENTS)


def tam(*arguments, stdin=b""):
    return run_tam(*arguments, "--json", "--role", "leader", stdin=stdin).data


def start_run(client, *options):
    return start_tam("run", "--with", client, "--into", "main", "--check", "pytest -q", *options)


def run(client, *options):
    done = finish(start_run(client, *options), timeout=SLOWEST)
    print(done.out, done.err)
    return done


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout


def attempts(task):
    return tam("task", "attempts", task)["attempts"]


def log(task):
    return run_tam("task", "log", task).out


@each_client
def test_a_plan_lands_through_a_question_and_a_conflict(client, model):
    tam("task", "add", "Notes", "--group", "--description", "Write in lower case.")
    tasks = [{"key": "a", "title": "Add apples", "parent": 1}, {"key": "b", "title": "Add more", "parent": 1}]
    Path("../plan.json").write_text(json.dumps({"tasks": tasks}))
    tam("plan", "../plan.json")
    live_logs = []

    def script(turn):
        check = [Shell("pytest -q"), Tool("tam_task_progress", {"id": turn.task, "note": "Checked"})]
        if "Deal with this first" in turn.prompt:
            moves = [Read("notes.txt"), Write("notes.txt", "notes\napples\npears\n"), *check, "Kept both."]
        elif turn.task == 2:
            moves = [Read("notes.txt"), Write("notes.txt", "notes\napples\n"), *check, "Added apples."]
        elif "Answer: Pears" in turn.prompt:
            moves = [*check, "Added pears."]
        else:
            ask = Tool("tam_task_ask", {"id": 3, "text": "Which fruit?"})
            moves = [Read("notes.txt"), Write("notes.txt", "notes\npears\n"), ask, "I have asked."]
        if turn.task == 2 and len(turn.results) == 4:
            live_logs.append(wait_until(lambda: "tam_task_progress Checked" in (text := log(2)) and text, SLOWEST))
        return moves[len(turn.results)]

    model.script = script
    tam("task", "update", 3, "--priority", 1)
    run(client)
    assert [(need["task_id"], need["detail"]) for need in tam("report")["needs_you"]] == [(3, "Which fruit?")]
    tam("task", "answer", 3, "Pears")
    assert run(client).code == 0

    assert Path("notes.txt").read_text() == "notes\napples\npears\n" and git("status", "--porcelain") == ""
    assert git("log", "--first-parent", "--format=%(trailers:key=Tam-Task,valueonly)").split() == ["3", "2"]
    assert "1 passed" in live_logs[0] and '{"' not in live_logs[0]
    assert all("Write in lower case." in turn.prompt and '"type"' not in turn.prompt for turn in model.turns)
    resolving = [turn for turn in model.turns if "Deal with this first" in turn.prompt]
    assert "notes.txt" in resolving[0].prompt and "<<<<<<<" in resolving[1].results[0]
    assert "I have asked." in resolving[0].body, "the session was resumed"
    assert attempts(2)[-1]["summary"] == "Added apples." and attempts(3)[-1]["summary"] == "Kept both."
    report = tam("report")
    assert report["tokens"] == len(model.turns) * (TOKENS_IN + TOKENS_OUT) and report["failed"] == []
    assert (report["cost_usd"] is not None) == (client == "claude")


@each_client
def test_the_agent_has_no_wider_rights_than_it_was_given(client, model, home):
    tam("task", "add", "Try things")
    escape = Shell(f"python -c \"open('{home}/escaped', 'w')\"")
    allowed = Shell("python -m this")
    model.script = steps(escape, Write(f"{'../' * 12}{home}/written", "x"), allowed, "Tried.")
    run(client, "--allow", "python -m this")
    assert "Zen of Python" in model.turns[-1].results[2]
    assert not (home / "escaped").exists() and not (home / "written").exists()
    assert client == "codex" or "Denied: " in attempts(1)[0]["summary"]


@each_client
@pytest.mark.parametrize("kind", ["rate_limit", "overload"])
def test_a_limit_is_waited_out_and_blames_no_task(client, kind, model):
    tam("task", "add", "Handle rate limits")
    work = steps(Write("limits.txt", "429\n"), "API Error: 429 rate limit. You've hit your limit - resets 5pm")
    model.script = lambda turn: Refusal(kind) if "attempt 1 " in turn.prompt else work(turn)
    assert run(client).code == 0
    report = tam("report")
    assert (report["landed_total"], report["failed"], report["attempts"]) == (1, [], 2)
    assert report["seconds_lost_to_limits"] > 0


@each_client
def test_a_usage_limit_pauses_the_run(client, model):
    tam("task", "add", "A")
    model.script = steps(Refusal("usage_limit"))
    runner = start_run(client)
    try:
        paused = wait_until(lambda: [each for each in tam("runs")["runs"] if each["state"] == "paused"], SLOWEST)[0]
        tam("runs", "stop", paused["id"])
    finally:
        finish(runner, timeout=SLOWEST)
    if client == "codex":  # the others do not pass the time on when signed in with a key
        assert paused["resumes_at"] > time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() + 3600))
    assert tam("report")["failed"] == [] and tam("task", "list", "--ready")["total"] == 1


@each_client
def test_a_bad_key_stops_the_run_at_once(client, model):
    tam("task", "add", "A"), tam("task", "add", "B")
    model.script = steps(Refusal("bad_key"))
    assert run(client).code != 0
    report = tam("report")
    assert [need["reason"] for need in report["needs_you"]] == ["run_stopped"]
    assert len(model.turns) < 10, "Claude Code was left to make all of its retries"
    assert (report["failed"], report["attempts"]) == ([], 1) and "bad key" in report["needs_you"][0]["detail"]


@each_client
def test_a_client_whose_model_hangs_is_ended_counted_and_tried_again(client, model, sqlite_board):
    sqlite_board.add()
    hang = steps(Read("notes.txt"), Read("test_notes.py"), Refusal("hang"))
    work = steps(Write("a.txt", "a\n"), "Done.")
    model.script = lambda turn: hang(turn) if "attempt 1 " in turn.prompt else work(turn)
    with running(sqlite_board, (), client=client, into="main", check="pytest -q") as started:
        wait_until(lambda: len(model.turns) >= 3, SLOWEST)
        (first,) = wait_until(lambda: started.runner.attempts)
        wait_until(lambda: first.answer or started.clock.advance(100), SLOWEST)
        started.future.result(SLOWEST)
    assert started.saw("released")[0]["at"] - started.saw("started")[0]["at"] >= 20 * 60
    report, both = sqlite_board.human("report"), sqlite_board.human("task.attempts", id=1)["attempts"]
    assert (report["landed_total"], report["failed"], report["attempts"]) == (1, [], 2)
    assert [each["tokens"] for each in both] == [2 * (TOKENS_IN + TOKENS_OUT)] * 2
    assert [bool(each["cost_usd"]) for each in both] == [client == "claude"] * 2


def test_workers_keep_to_one_budget_within_a_request_each(model):
    for title in "ABCD":
        tam("task", "add", title)
    model.script = lambda turn: Shell("ls")
    assert run("claude", "--workers", 4, "--budget", 0.1).code == 0
    report = tam("report")
    assert 0.1 <= round(report["cost_usd"], 6) <= 0.1 + 4 * report["cost_usd"] / len(model.turns)
    assert report["failed"] == []


@each_client
def test_tokens_are_on_record_when_the_runner_is_killed(client, model):
    tam("task", "add", "A")
    model.script = steps(Read("notes.txt"), Read("test_notes.py"), Refusal("hang"))
    runner = start_run(client)
    try:
        wait_until(lambda: len(model.turns) >= 3, SLOWEST)
        wait_until(lambda: (attempts(1)[0]["tokens"] or 0) >= 2 * TOKENS_IN)
    finally:
        runner.kill()
        finish(runner)
    assert tam("report")["tokens"] >= 2 * TOKENS_IN and attempts(1)[0]["session"]


@pytest.mark.parametrize("client", ["claude", "gemini"])
@pytest.mark.parametrize("set_up", [False, True])
def test_a_comment_arrives_with_the_next_tool_call_and_only_once(client, set_up, model):
    if set_up:
        tam("setup", client)
        git("add", "."), git("commit", "-m", "Connect")
    tam("task", "add", "A")

    def script(turn):
        if len(turn.results) == 1:
            tam("task", "comment", 1, "Mind the gap")
        return steps(Write("a.txt", "a\n"), Shell("pytest -q missing.py"), Read("a.txt"), "Done.")(turn)

    model.script = script
    run(client)
    assert [turn.body.count("Mind the gap") for turn in model.turns] == [0, 0, 1, 1]


def test_codex_gets_a_comment_with_its_next_progress_note(model):
    tam("task", "add", "A")

    def script(turn):
        if not turn.results:
            tam("task", "comment", 1, "Mind the gap")
        return steps(Tool("tam_task_progress", {"id": 1, "note": "Begun"}), "Done.")(turn)

    model.script = script
    run("codex")
    assert "Mind the gap" in model.turns[-1].results[0]


def test_the_brief_comes_back_after_compaction(model):
    tam("task", "add", "Fix login")
    moves = iter([Write("a.txt", "a\n"), Shell("ls"), Crowded(Shell("ls"))])
    model.script = lambda turn: next(moves, "Done.")
    run("claude")
    assert "(the context was compacted)" in log(1)
    assert "Your brief from tam" not in model.turns[0].body
    assert "Fix login" in model.turns[-1].body.partition("Your brief from tam")[2]


INTERACTIVE = {
    "claude": "claude -p --allowedTools mcp__tam --mcp-config .mcp.json",
    "codex": "codex exec --trust --dangerously-bypass-hook-trust -",
    "gemini": "GEMINI_CLI_TRUST_WORKSPACE=true gemini --allowed-mcp-server-names tam",
}


@each_client
def test_the_hooks_of_setup_bring_the_board_and_a_comment_to_an_agent_outside_a_run(client, model):
    run_tam("setup", client)
    tam("task", "add", "A")

    def script(turn):
        if len(turn.results) == 1:
            tam("task", "comment", 1, "Mind the gap")
        return steps(Tool("tam_task_next", {"claim": True}), Read("notes.txt"), "Done.")(turn)

    model.script = script
    subprocess.run(INTERACTIVE[client], shell=True, input=b"Work on the next task", check=True, timeout=SLOWEST)
    assert "Tasks that are ready: 1" in model.turns[0].body
    assert ["Mind the gap" in turn.body for turn in model.turns] == [False, False, True]


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_the_hooks_of_setup_bring_the_brief_back_after_compaction(client, model):
    run_tam("setup", client)
    tam("task", "add", "Fix login")
    moves = iter([Tool("tam_task_next", {"claim": True}), Shell("ls"), Crowded(Shell("ls"))])
    model.script = lambda turn: next(moves, "Done.")
    subprocess.run(INTERACTIVE[client], shell=True, input=b"Work on the next task", check=True, timeout=SLOWEST)
    assert "Your brief from tam" not in model.turns[2].body
    assert "Fix login" in model.turns[-1].body.partition("Your brief from tam")[2]


@pytest.mark.parametrize(
    ("client", "alone"),
    [
        ("claude", "claude -p --permission-mode acceptEdits"),
        ("codex", "codex exec -c approval_policy=never -c allow_login_shell=false -s workspace-write -"),
    ],
)
def test_tam_adds_at_most_4_kb_to_the_first_request(client, alone, model):
    tam("task", "add", "A")
    subprocess.run(alone, shell=True, input=b"A", check=True, timeout=SLOWEST)
    run(client)
    without, with_tam = (len(turn.body.encode()) for turn in model.turns)
    print(f"tam adds {with_tam - without} bytes")
    assert 0 < with_tam - without <= 4_000
