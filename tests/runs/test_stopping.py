"""No child outlives its hold on a task, or the runner."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from tam import processes
from tam.errors import Conflict, TamError
from tam.service import runner_locks
from tests.runs.running import (
    TREE,
    UNTIL_GO,
    Run,
    alive,
    attention,
    ended,
    envelopes,
    failures,
    full_disk,
    record,
    run,
    running,
    states,
    tree_processes,
)
from tests.support.board import finish, wait_until

FIRST_TIME_ONLY = f"[ $TAM_ATTEMPT = 1 ] || exit 0; {TREE}"


@pytest.mark.parametrize(
    ("agent", "operation", "arguments", "cause"),
    [
        (None, "task.cancel", {"reason": "No need"}, "cancelled by human"),
        (None, "task.release", {"force": True}, "released by human"),
        (None, "task.done", {}, "completed by human"),
        (None, "task.del", {}, "deleted"),
        ("rival", "task.claim", {"force": True}, "taken over by rival"),
    ],
)
def test_losing_the_task_ends_the_whole_tree(sqlite_board, agent, operation, arguments, cause):
    sqlite_board.add()
    with running(sqlite_board, FIRST_TIME_ONLY, watch=True) as started:
        tree = tree_processes()
        sqlite_board.actor(agent)(operation, id=1, **arguments)
        (stopped,) = wait_until(lambda: started.saw("stopped"))
        assert alive(tree) == []
    assert stopped["cause"] == f"the task was {cause}" and failures(sqlite_board) == [0]


def test_a_task_that_is_deleted_and_restored_is_taken_again_with_no_failure(sqlite_board):
    sqlite_board.add()
    with running(sqlite_board, FIRST_TIME_ONLY, watch=True) as started:
        tree_processes()
        sqlite_board.human("task.del", id=1)
        wait_until(lambda: started.saw("stopped"))
        assert sqlite_board.human("task.restore", id=1)["task"]["state"] == "planned"
        wait_until(lambda: started.saw("submitted"))
    attempts = sqlite_board.human("task.attempts", id=1)["attempts"]
    assert [each["outcome"] for each in attempts] == ["deleted", "submitted"] and failures(sqlite_board) == [0]


@pytest.mark.parametrize("operation", ["task.cancel", "task.reject"])
def test_a_child_that_lingers_after_its_result_ends_once_that_is_void(sqlite_board, operation):
    sqlite_board.add()
    with running(sqlite_board, FIRST_TIME_ONLY, agent="bot") as started:
        tree = tree_processes()
        sqlite_board.agent("bot")("task.submit", id=1, summary="Mine", result="BLOCKED")
        sqlite_board.human(operation, id=1, reason="No")
        wait_until(lambda: started.end)
        assert alive(tree) == []


@pytest.mark.parametrize(("ending", "check"), [("exit 1", None), ("exit 0", "false")])
def test_nothing_from_a_failed_attempt_runs_beside_the_next(sqlite_board, ending, check):
    sqlite_board.add()
    script = f"[ $TAM_ATTEMPT = 1 ] || exec sleep 600; {TREE.replace('wait', UNTIL_GO)} {ending}"
    with running(sqlite_board, script, check=check, skips=False) as started:
        tree = tree_processes()
        Path("go").touch()
        wait_until(lambda: started.saw("failed"))
        assert alive(tree) == []


def test_a_child_that_ignores_sigterm_is_killed(sqlite_board, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.2)
    sqlite_board.add()
    with running(sqlite_board, f"trap '' TERM; {TREE}"):
        tree = tree_processes()
    assert alive(tree) == []


def test_what_a_finished_child_left_running_ends_too(sqlite_board):
    sqlite_board.add()
    assert run(sqlite_board, TREE.replace("wait", "")).ids("submitted") == [1]
    left = [int(pid) for pid in Path("pids").read_text().split()]
    assert len(left) == 3 and alive(psutil.Process(pid) for pid in left if psutil.pid_exists(pid)) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_children_and_releases_their_tasks(sqlite_board, number):
    for _ in range(3):
        sqlite_board.add()
    arguments = ("run", "--json", "--workers", 2, "--", "sh", "-c", TREE)
    runner = sqlite_board.start(*arguments, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    tree = tree_processes(6)
    runner.send_signal(number)
    result = finish(runner)
    assert (result.code, result.err, alive(tree)) == (128 + number, "", [])
    assert envelopes(result.out)[-1]["data"]["reason"] == "interrupted"
    assert states(sqlite_board) == ["planned"] * 3 and failures(sqlite_board) == [0, 0, 0]
    assert (record(sqlite_board)["state"], attention(sqlite_board)) == ("stopped", [])


def test_after_kill_9_the_children_end_and_could_not_write_anyway(sqlite_board):
    sqlite_board.add()
    runner = sqlite_board.start("run", "--agent", "bot", "--", "sh", "-c", f"env | grep ^TAM_ > env; {TREE}")
    tree = tree_processes()
    runner.kill()
    finish(runner)
    wait_until(lambda: not alive(tree))

    sqlite_board.advance(61)
    assert (record(sqlite_board)["state"], attention(sqlite_board)) == ("lost", ["run_stopped"])
    sqlite_board.lapse_leases()
    sqlite_board.agent("bot")("task.next", claim=True)  # the same name, so only the attempt tells them apart
    leftover = dict(line.split("=", 1) for line in Path("env").read_text().splitlines())
    assert sqlite_board.tam("--json", "task", "done", 1, env=leftover | sqlite_board.env).error["code"] == "conflict"
    assert states(sqlite_board) == ["in_progress"]


def test_the_next_run_on_the_machine_takes_over_from_a_dead_one_at_once(sqlite_board):
    sqlite_board.add()
    runner = sqlite_board.start("run", "--", "sh", "-c", TREE)
    tree = tree_processes()
    (watchdog,) = [each for each in psutil.Process(runner.pid).children() if "tam.processes" in str(each.cmdline())]
    watchdog.kill()
    runner.kill()
    finish(runner)
    assert run(sqlite_board, "true", check="true").end["reason"] == "all_done"
    assert (alive(tree), failures(sqlite_board), attention(sqlite_board)) == ([], [0], [])
    assert [each["state"] for each in sqlite_board.human("runs.list")["runs"]] == ["finished", "lost"]


def test_a_runner_that_was_suspended_past_its_lease_keeps_its_task(sqlite_board):
    sqlite_board.add()
    first = sqlite_board.start("run", "--agent", "bot", "--check", "true", "sh", "-c", f"echo $$ >> pids; {UNTIL_GO}")
    tree_processes(1)
    # With the board's write lock in hand, so that the runner is not stopped while it has it.
    sqlite_board.store.transact("exclusive", lambda _: first.send_signal(signal.SIGSTOP))
    try:
        sqlite_board.advance(3600)
        with pytest.raises(Conflict, match="is leased by"):
            sqlite_board.agent("rival")("task.claim", id=1)
        assert sqlite_board.agent("rival")("task.next", claim=True) == {"task": None, "reason": "held"}
        sqlite_board.advance(3600)
        with pytest.raises(Conflict, match="already works as bot"):
            run(sqlite_board, "touch intruder", agent="bot")
        with running(sqlite_board, "touch intruder") as second:
            assert "seems to be suspended" in second.wait_for("waiting", reason="held")["cause"]
            first.send_signal(signal.SIGCONT)
            Path("go").touch()
            assert finish(first).code == 0 and ended(second).end["reason"] == "all_done"
    finally:
        first.kill()
    assert not Path("intruder").exists() and sqlite_board.task(1)["attempt"] == 1


def test_a_laptops_sleep_is_neither_a_lapse_nor_silence(sqlite_board):
    sqlite_board.add()
    with running(sqlite_board, f"echo $$ >> pids; {UNTIL_GO}", workers=2, idle_timeout=60, check="true") as started:
        tree_processes(1)
        started.clock.sleep(8 * 3600)
        wait_until(lambda: not sqlite_board.task(1)["lease_expired"] and record(sqlite_board)["state"] == "running")
        Path("go").touch()
        assert ended(started).end["attempts"] == {"completed": 1} and not started.saw("silent")


@pytest.mark.parametrize("verb", ["done 1", "submit 1 --summary Mine"])
def test_an_agent_that_hands_in_and_never_exits_is_ended_and_its_work_checked(sqlite_board, verb):
    sqlite_board.add()
    with running(sqlite_board, f"tam task {verb}; touch made; {TREE}", check="test -e made") as started:
        tree = tree_processes()
        wait_until(lambda: started.clock.advance(1) or started.end)
    assert (alive(tree), states(sqlite_board)) == ([], ["completed"])
    assert started.saw("completed")[0]["at"] - started.saw("started")[0]["at"] >= 10


def test_a_run_that_cannot_mark_itself_alive_is_recorded_as_stopped(sqlite_board, home):
    (home / ".tam").mkdir()
    (home / ".tam/runs").touch()
    with pytest.raises((TamError, OSError)):
        run(sqlite_board, "true")
    assert (record(sqlite_board)["state"], attention(sqlite_board)) == ("stopped", ["run_stopped"])


def test_where_a_runners_lock_cannot_be_tried_its_lease_decides(sqlite_board, monkeypatch):
    sqlite_board.add()
    with running(sqlite_board, "sleep 600") as started:
        started.wait_for("started")
        monkeypatch.setattr(runner_locks, "runner_lock", full_disk)
        assert (
            runner_locks.runner_state(sqlite_board.human.session.settings, started.runner.parts.record.row)
            == "elsewhere"
        )


def test_a_full_disk_under_the_runs_own_output_does_not_interrupt_it(sqlite_board):
    sqlite_board.add()
    assert Run(sqlite_board, "true", check="true").runner.run(full_disk)["reason"] == "all_done"


@pytest.mark.parametrize("form", [["--json"], []])
def test_a_reader_that_goes_away_leaves_no_task_held(sqlite_board, form):
    sqlite_board.add()
    read, write = os.pipe()
    os.close(read)
    result = finish(sqlite_board.start("run", *form, "--", "sleep", 600, stdout=write))
    os.close(write)
    assert result.err == "" and states(sqlite_board) == ["planned"]
