"""What a run does when no one is there: limits, failures that are not the tasks' own, silence and budgets."""

import json
import os
import threading
from itertools import pairwise
from pathlib import Path

import pytest

from tam.errors import Conflict, Invalid
from tam.runs import notify
from tam.runs.worktrees.pool import AttemptWorktree
from tests.runs.running import (
    UNTIL_GO,
    add,
    attempts,
    attention,
    ended,
    envelopes,
    failures,
    full_disk,
    on_its_last_chance,
    record,
    run,
    running,
    states,
    tree_processes,
)
from tests.support.board import finish, wait_until
from tests.support.git import init

COUNT = "echo >> starts; n=$(wc -l < starts)"


def gaps(started):
    """The whole seconds from each attempt's end to the start of the next."""
    events = [each for each in started.events if "attempt" in each]
    return [int(after["at"] - before["at"]) for before, after in pairwise(events) if after["event"] == "started"]


def about(found, wanted):
    return len(found) == len(wanted) and all(
        0 <= one + 1 - other <= 3 for one, other in zip(found, wanted, strict=True)
    )


@pytest.fixture
def claude(monkeypatch, tmp_path):
    """Puts a shell script in Claude Code's place. In it, `result TEXT` prints a last event."""
    result = {"type": "result", "session_id": "s1", "total_cost_usd": "COST", "usage": {"output_tokens": 100}}
    line = json.dumps(result | {"result": "%s"}).replace('"COST"', "%s")

    def install(script):
        program = tmp_path / "bin" / "claude"
        program.parent.mkdir()
        program.write_text(
            f"""#!/bin/sh
            result() {{ printf '{line}\\n' "${{2:-0.5}}" "$1"; }}
            echo '{{"type": "system", "subtype": "init", "session_id": "s1"}}'
            echo "$@" > words.$TAM_TASK_ID.$TAM_ATTEMPT
            {script}"""
        )
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.mark.parametrize("code", [0, 1])
def test_a_limit_pauses_the_run_with_longer_and_longer_waits_and_blames_no_task(sqlite_board, code):
    add(sqlite_board, 2)
    done = run(sqlite_board, f"{COUNT}; [ $n -gt 4 ] || {{ echo 429; exit {code}; }}", check="true")
    assert about(gaps(done), [5, 10, 20, 40, 0])
    assert (done.end["reason"], failures(sqlite_board)) == ("all_done", [0, 0])
    assert 70 <= record(sqlite_board)["paused_seconds"] <= 75 and attempts(sqlite_board)[0]["outcome"] == "outage"


def test_a_limit_with_a_reset_is_waited_out_and_resume_tries_at_once(sqlite_board):
    sqlite_board.add()
    script = f"""{COUNT}; [ $n -gt 1 ] || echo "You've hit your limit - resets 5pm" """
    with running(sqlite_board, script, check="true", skips=False) as started:
        paused = started.wait_for("waiting", reason="usage_limit")
        shown = record(sqlite_board)
        assert (shown["state"], shown["reason"], shown["resumes_at"]) == ("paused", "usage_limit", paused["resumes_at"])
        assert states(sqlite_board) == ["planned"]
        sqlite_board.human("runs.resume", id=shown["id"])
        assert ended(started).end["reason"] == "all_done"


def test_after_a_pause_one_worker_probes_before_the_others_start(sqlite_board):
    add(sqlite_board, 3)
    script = f"if [ $TAM_ATTEMPT = 1 ]; then echo 429; else echo $$ >> pids; {UNTIL_GO}; fi"
    with running(sqlite_board, script, workers=3) as started:
        tree_processes(1)
        wait_until(lambda: record(sqlite_board)["state"] == "running")
        assert len(started.saw("started")) == 4 and len(started.saw("waiting", reason="rate_limit")) == 1
        wait_until(lambda: started.clock.advance(10) or len(started.saw("started")) == 6)
        Path("go").touch()
        assert ended(started).end["attempts"] == {"released": 3, "submitted": 3}


def test_a_task_that_talks_about_limits_is_no_outage(sqlite_board):
    sqlite_board.add()
    assert run(sqlite_board, "echo Requests over the rate limit now get a 429.").end["attempts"] == {"submitted": 1}


@pytest.mark.parametrize(
    ("said", "outcome"),
    [("Invalid API key", "submitted"), ("Rate limit exceeded.", "submitted"), ("API Error: 429", "released")],
)
def test_after_work_and_exit_0_only_a_providers_own_words_are_an_outage(sqlite_board, said, outcome):
    init()
    sqlite_board.add()
    assert run(sqlite_board, f"touch made; echo {said}", max_attempts=1).end["attempts"] == {outcome: 1}


def test_a_providers_words_are_no_outage_after_work_on_a_task_that_quotes_them(sqlite_board):
    init()
    sqlite_board.add(description="Show this banner:\n\nYou've hit your limit - resets 5pm")
    done = run(sqlite_board, "grep resets | tee banner", max_attempts=1)
    assert done.end["attempts"] == {"submitted": 1}


def test_tasks_whose_own_software_reports_a_limit_go_last_and_do_not_pause_the_run_for_ever(sqlite_board):
    add(sqlite_board, 5)
    done = run(sqlite_board, "[ $TAM_TASK_ID -gt 2 ] || { echo app.RateLimitError: try again in 9s; exit 1; }")
    assert done.ids("started")[:7] == [1, 2, 3, 1, 2, 4, 5]
    assert states(sqlite_board) == ["blocked"] * 2 + ["submitted"] * 3 and failures(sqlite_board) == [0] * 5


def test_such_words_from_the_only_task_stop_the_run_after_a_day(sqlite_board):
    sqlite_board.add()
    with running(sqlite_board, "echo Rate limit exceeded; exit 1", skips=False) as started:
        started.wait_for("waiting")
        wait_until(lambda: started.end or started.clock.advance(3600))
    assert started.end["reason"] == "agent_broken" and "more than a day" in started.end["cause"]
    assert started.saw("released")[-1]["at"] - started.saw("started")[0]["at"] > 24 * 3600
    assert (states(sqlite_board), attention(sqlite_board)) == (["planned"], ["run_stopped"])


@pytest.mark.parametrize(
    ("said", "reason"), [("Invalid API key · Run /login", "bad_key"), ("Credit balance is too low", "no_credit")]
)
def test_a_bad_key_or_no_credit_stops_the_run_at_once(sqlite_board, said, reason):
    add(sqlite_board, 3)
    done = run(sqlite_board, f"[ $TAM_TASK_ID = 2 ] || sleep 600; echo {said}; exit 1", workers=2, watch=True)
    assert (done.end["reason"], failures(sqlite_board), states(sqlite_board)) == (reason, [0] * 3, ["planned"] * 3)
    assert (record(sqlite_board)["state"], attention(sqlite_board)) == ("stopped", ["run_stopped"])
    sqlite_board.human("runs.stop", id=done.end["run"])
    assert attention(sqlite_board) == []


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("said", ["Invalid API key", "openai.AuthenticationError: Error code: 401"])
def test_a_task_whose_own_software_reports_a_bad_key_fails_like_any_other(sqlite_board, said, workers):
    add(sqlite_board, 3)
    done = run(sqlite_board, f"[ $TAM_TASK_ID != 1 ] || {{ echo {said}; exit 1; }}; sleep 0.1", workers=workers)
    assert (done.end["reason"], failures(sqlite_board)) == ("needs_human", [3, 0, 0])
    assert states(sqlite_board) == ["blocked", "submitted", "submitted"]


@pytest.mark.parametrize(("tasks", "tried"), [(1, [1]), (5, [1, 2])])
def test_such_words_stop_the_run_once_a_second_task_has_them_or_none_is_left_to_try(sqlite_board, tasks, tried):
    add(sqlite_board, tasks)
    done = run(sqlite_board, "echo Invalid API key; exit 1", watch=True)
    assert (done.end["reason"], done.ids("started"), done.saw("waiting")) == ("bad_key", tried, [])
    assert (failures(sqlite_board), attention(sqlite_board)) == ([0] * tasks, ["run_stopped"])


def test_such_words_after_a_question_are_no_outage(sqlite_board):
    sqlite_board.add()
    assert run(sqlite_board, "tam task ask 1 Key?; echo Invalid API key; exit 1").end["attempts"] == {"asked": 1}


def test_such_words_after_work_are_a_failure_that_is_taken_back_if_the_key_proves_bad(sqlite_board):
    init()
    add(sqlite_board, 3)
    done = run(sqlite_board, "[ $TAM_TASK_ID != 1 ] || touch made; echo Invalid API key; exit 1")
    assert (done.end["reason"], done.ids("failed"), failures(sqlite_board)) == ("bad_key", [1], [0] * 3)


@pytest.mark.parametrize("tasks", [1, 2, 4])
def test_a_bad_key_costs_no_failure_though_the_program_writes_a_log(sqlite_board, tasks):
    init()
    add(sqlite_board, tasks)
    done = run(sqlite_board, "echo >> chat.log; echo litellm.AuthenticationError: invalid x-api-key; exit 1")
    assert (done.end["reason"], failures(sqlite_board)) == ("bad_key", [0] * tasks)


def test_a_check_that_ends_after_the_key_went_bad_does_not_vouch_for_it(sqlite_board):
    add(sqlite_board, 2)
    agent = "[ $TAM_TASK_ID = 1 ] || { until [ -e checking ]; do sleep 0.02; done; echo Invalid API key; exit 1; }"
    check = f'[ -z "$TAM_TASK_ID" ] || {{ touch checking; {UNTIL_GO}; }}'
    with running(sqlite_board, agent, check=check, workers=2) as started:
        started.wait_for("released")
        Path("go").touch()
        assert (ended(started).end["reason"], failures(sqlite_board)) == ("bad_key", [0, 0])


def test_such_words_from_the_last_task_do_not_end_a_watch_in_which_the_agent_has_worked(sqlite_board):
    add(sqlite_board, 2)
    with running(sqlite_board, "[ $TAM_TASK_ID != 2 ] || { echo Invalid API key; exit 1; }", watch=True) as started:
        wait_until(lambda: states(sqlite_board) == ["submitted", "blocked"])
        started.wait_for("submitted", task_id=sqlite_board.add())
    assert failures(sqlite_board) == [0] * 3


def test_a_failure_is_retried_after_5_s_and_then_20_s(sqlite_board):
    sqlite_board.add()
    assert about(gaps(run(sqlite_board, "exit 1")), [5, 20])


def test_other_work_goes_on_while_a_failed_task_waits(sqlite_board):
    sqlite_board.add(priority=1)
    add(sqlite_board, 3)
    done = run(sqlite_board, "[ $TAM_TASK_ID != 1 ]", check="true")
    assert done.ids("started")[:2] == [1, 2] and done.ids("started").count(1) == 3
    assert states(sqlite_board) == ["blocked", "completed", "completed", "completed"]


@pytest.mark.parametrize("workers", [1, 4])
def test_an_agent_that_fails_on_three_tasks_stops_the_run_and_none_is_blamed(board, workers):
    add(board, 4)
    on_its_last_chance(board, 1)
    done = run(board, "echo Segmentation fault; exit 1", workers=workers)
    assert done.end["reason"] == "agent_broken" and done.end["cause"].endswith("Segmentation fault")
    assert states(board) == ["planned"] * 4 and failures(board) == [2, 0, 0, 0] and done.end["failed"] == []
    assert attention(board) == ["run_stopped"]


def test_bad_tasks_among_good_ones_are_blamed_even_when_only_they_are_left(sqlite_board):
    add(sqlite_board, 6)
    done = run(sqlite_board, "[ $((TAM_TASK_ID % 2)) = 0 ]", check="true")
    assert (done.end["reason"], done.end["failed"], done.end["advice"]) == ("needs_human", [1, 3, 5], None)


def test_it_is_the_same_however_long_the_agent_takes_to_fail(sqlite_board):
    add(sqlite_board, 8)
    with running(sqlite_board, f"touch up.$TAM_TASK_ID; {UNTIL_GO}; rm go; echo oops; exit 1") as started:
        for count in (1, 2, 3):
            wait_until(lambda count=count: Path(f"up.{count}").exists())
            started.clock.advance(190)
            Path("go").touch()
        assert ended(started).ids("started") == [1, 2, 3]
    assert failures(sqlite_board) == [0] * 8


def test_with_watch_it_pauses_and_probes_until_the_agent_is_mended(sqlite_board):
    add(sqlite_board, 3)
    with running(sqlite_board, f"{COUNT}; [ $n -gt 5 ]", check="true", watch=True) as started:
        started.wait_for("waiting", reason="all_done")
    assert about(gaps(started), [0, 0, 5, 10, 20, 0, 0]) and failures(sqlite_board) == [0] * 3


def test_a_check_that_fails_just_as_without_the_work_blames_no_task(sqlite_board):
    add(sqlite_board, 10)
    done = run(sqlite_board, "true", check='echo "no .env in /tmp/x$$/app after 0.$$ s"; false')
    assert (done.end["reason"], len(done.ids("started"))) == ("agent_broken", 3)
    assert failures(sqlite_board) == [0] * 10 and "without the tasks' work" in done.end["cause"]


def test_a_check_that_fails_for_each_task_in_its_own_way_blames_them(sqlite_board):
    add(sqlite_board, 3)
    assert run(sqlite_board, "echo test_$TAM_TASK_ID fails > bug", check="cat bug; false").end["failed"] == [1, 2, 3]


def test_the_check_is_tried_before_any_agent_and_only_if_there_is_work(sqlite_board):
    assert run(sqlite_board, "true", check="no-such-check").end["reason"] == "all_done"
    sqlite_board.add()
    done = run(sqlite_board, "true", check="no-such-check", watch=True)
    assert "cannot run" in done.end["cause"] and attempts(sqlite_board) == []


def test_silence_is_flagged_after_10_minutes_until_there_is_a_sign_of_life(sqlite_board):
    sqlite_board.add()
    child = {"TAM_AGENT": "bot", "TAM_TASK_ID": "1", "TAM_ATTEMPT": "1"}
    with running(sqlite_board, "echo $$ >> pids; sleep 9999", agent="bot") as started:
        tree_processes(1)
        for sign in (Path("build.o").touch, lambda: sqlite_board.tam("task", "progress", 1, "Here", env=child), None):
            began, flags = started.clock.now(), len(started.saw("silent"))
            wait_until(lambda flags=flags: started.clock.advance(90) or len(started.saw("silent")) > flags)
            assert started.saw("silent")[-1]["at"] - began > 500
            wait_until(lambda: attention(sqlite_board) == ["silent"])
            for _ in range(3):  # the runner's own writes are no sign
                renewed = sqlite_board.task(1)["lease_expires_at"]
                started.clock.advance(101)
                wait_until(lambda renewed=renewed: sqlite_board.task(1)["lease_expires_at"] > renewed)
            wait_until(lambda: attention(sqlite_board) == ["silent"])  # once the run's own lease is renewed too
            assert len(started.saw("silent")) == flags + 1
            if sign:
                sign()
                wait_until(lambda: started.clock.advance(15) or attention(sqlite_board) == [])
        assert started.ids("started") == [1]


def test_any_program_is_ended_at_its_idle_timeout(sqlite_board):
    sqlite_board.add()
    with running(sqlite_board, "[ $TAM_ATTEMPT = 2 ] || { echo $$ > pids; sleep 9999; }", idle_timeout=300) as started:
        tree_processes(1)
        (first,) = wait_until(lambda: started.runner.attempts)
        wait_until(lambda: first.answer or started.clock.advance(20))
        assert ended(started).end["attempts"] == {"failed": 1, "submitted": 1}
    assert "silent for 5m00s" in started.saw("failed")[0]["cause"]


def test_a_silent_client_is_ended_at_20_minutes_and_resumed_with_no_failure(sqlite_board, claude):
    sqlite_board.add()
    claude("[ $TAM_ATTEMPT = 2 ] || { echo $$ > pids; sleep 9999; }; result Done")
    with running(sqlite_board, (), client="claude", check="true") as started:
        tree_processes(1)
        (first,) = wait_until(lambda: started.runner.attempts)
        wait_until(lambda: first.answer or started.clock.advance(100))
        assert ended(started).end["reason"] == "all_done"
    assert started.saw("released")[0]["at"] - started.saw("started")[0]["at"] >= 1200
    assert failures(sqlite_board) == [0] and "--resume s1" in Path("words.1.2").read_text()
    assert [each["outcome"] for each in attempts(sqlite_board)] == ["silent", "completed"]


def test_a_session_that_cannot_be_resumed_is_started_anew_in_the_same_attempt(sqlite_board, claude):
    sqlite_board.add()
    claude('case "$*" in *--resume*) echo No conversation found; exit 1;; esac; result Done')
    run(sqlite_board, (), client="claude")
    sqlite_board.human("task.reject", id=1, reason="Again")
    assert run(sqlite_board, (), client="claude").end["attempts"] == {"submitted": 1}


@pytest.mark.parametrize(("limit", "count"), [({"budget": 0.9}, 2), ({"max_tokens": 300}, 3), ({"max_attempts": 1}, 1)])
def test_a_budget_ends_the_run_and_the_cost_is_recorded(sqlite_board, claude, limit, count):
    add(sqlite_board, 4)
    claude("result Done")
    done = run(sqlite_board, ("--model", "small"), client="claude", check="true", watch=True, **limit)
    assert (done.end["reason"], done.end["attempts"]) == ("budget", {"completed": count})
    shown, attempt = record(sqlite_board), attempts(sqlite_board)[0]
    assert (shown["state"], shown["tokens"], shown["cost_usd"]) == ("finished", 100 * count, 0.5 * count)
    assert [attempt[key] for key in ("summary", "tokens", "cost_usd", "session")] == ["Done", 100, 0.5, "s1"]
    assert "--model small" in Path("words.1.1").read_text()


def test_a_client_that_is_ended_early_is_first_given_the_chance_to_report_its_cost(sqlite_board, claude):
    add(sqlite_board, 2)
    claude("trap 'result Interrupted 3; exit' INT; echo $$ > pids; while :; do sleep 1; done")
    with running(sqlite_board, (), client="claude", budget=2) as started:
        tree_processes(1)
        sqlite_board.human("task.cancel", id=1, reason="No need")
        assert (ended(started).end["reason"], started.end["cost_usd"]) == ("budget", 3)


def test_the_cost_is_recorded_though_the_work_cannot_be_saved(sqlite_board, claude, monkeypatch):
    init()
    sqlite_board.add()
    claude("result Done")
    monkeypatch.setattr(AttemptWorktree, "save", full_disk)
    assert "No space left" in run(sqlite_board, (), client="claude", worktree=True).end["cause"]
    assert record(sqlite_board)["cost_usd"] == 0.5


def test_a_client_that_stops_itself_at_the_budget_has_not_failed(sqlite_board, claude):
    sqlite_board.add()
    claude("result Stopped 2; exit 1")
    assert run(sqlite_board, (), client="claude", budget=2).end["reason"] == "budget" and failures(sqlite_board) == [0]


# Each task costs $4 in all, and its session keeps what has been paid. It stops at its limit, as Claude Code does.
PAYING = f"""
limit=$(echo "$*" | sed 's/.*--max-budget-usd //'); echo $limit >> limits; {UNTIL_GO}; touch paid.$TAM_TASK_ID
awk -v limit=$limit '{{ paid += $1 }} END {{ print (4 - paid < limit ? 4 - paid : limit) }}' paid.$TAM_TASK_ID > $$
cat $$ >> paid.$TAM_TASK_ID; result Done $(cat $$)
awk '{{ paid += $1 }} END {{ exit paid < 3.999 }}' paid.$TAM_TASK_ID
"""


@pytest.mark.parametrize(("budget", "reason", "least_done"), [(10, "budget", 1), (17, "all_done", 4)])
def test_workers_share_the_budget_and_a_task_whose_share_runs_out_goes_on(
    sqlite_board, claude, budget, reason, least_done
):
    add(sqlite_board, 4)
    claude(PAYING)
    with running(sqlite_board, (), client="claude", check="true", workers=4, budget=budget) as started:
        wait_until(lambda: Path("limits").exists() and len(Path("limits").read_text().split()) == 4)
        Path("go").touch()
        end = ended(started).end
    assert end["cost_usd"] == pytest.approx(min(budget, 16), abs=0.01) and end["reason"] == reason
    assert states(sqlite_board).count("completed") >= least_done and failures(sqlite_board) == [0] * 4


def test_a_share_that_runs_out_uses_up_no_attempt(sqlite_board, claude):
    add(sqlite_board, 2)
    claude(PAYING)
    Path("go").touch()
    done = run(sqlite_board, (), client="claude", check="true", workers=4, budget=17, max_attempts=1)
    assert (done.ids("started"), states(sqlite_board)) == ([1, 1], ["completed", "planned"])


def test_what_a_client_has_spent_is_on_record_after_kill_9_of_its_runner(sqlite_board, claude):
    sqlite_board.add()
    reply = {"type": "assistant", "message": {"id": "m1", "usage": {"input_tokens": 700}}}
    claude(f"[ $TAM_ATTEMPT = 2 ] || {{ echo '{json.dumps(reply)}'; sleep 600; }}; result Done")
    runner = sqlite_board.start("run", "--with", "claude")
    try:
        wait_until(lambda: [each for each in attempts(sqlite_board) if each["tokens"]])
    finally:
        runner.kill()
        finish(runner)
    run(sqlite_board, (), client="claude")
    assert [each["tokens"] for each in attempts(sqlite_board)] == [700, 100]
    assert [each["tokens"] for each in sqlite_board.human("runs.list")["runs"]] == [100, 700]
    assert "--resume s1" in Path("words.1.2").read_text()


def test_until_lets_the_attempt_finish_and_also_ends_a_pause(sqlite_board):
    add(sqlite_board, 2)
    with running(sqlite_board, UNTIL_GO, until="5m") as started:
        started.wait_for("started")
        started.clock.advance(301)
        Path("go").touch()
        assert (ended(started).end["reason"], states(sqlite_board)) == ("budget", ["submitted", "planned"])
    assert run(sqlite_board, "echo 429", until="1m").end["reason"] == "budget"


def test_a_budget_that_just_suffices_is_not_the_reason(sqlite_board):
    sqlite_board.add()
    assert run(sqlite_board, "true", check="true", max_attempts=1).end["reason"] == "all_done"


def test_tags_are_read_as_the_board_spells_them(sqlite_board):
    sqlite_board.add(tags=["docs", "api"]), sqlite_board.add(tags=["docs"])
    assert run(sqlite_board, "true", tags=("Docs, API",)).ids("submitted") == [1]
    with pytest.raises(Invalid, match="--tag cannot be empty"):
        run(sqlite_board, "true", tags=(",",))


def test_two_live_runs_cannot_give_their_workers_the_same_names(sqlite_board):
    with running(sqlite_board, "true", agent="bot", watch=True) as first:
        first.wait_for("waiting")
        with pytest.raises(Conflict, match="run 1 already works as bot"):
            run(sqlite_board, "true", agent="bot")
    assert run(sqlite_board, "true", agent="bot").end["run"] == 2


def test_a_lapse_is_notified_only_if_it_lasts_and_the_runs_end_is_still_news(sqlite_board, monkeypatch):
    def told():
        return [notice["reason"] for notice in envelopes(Path("notices").read_text())]

    monkeypatch.setattr(notify, "_LOOK_SECONDS", 0.01)
    Path("notices").touch()
    add(sqlite_board, 2)
    asleep, may_wake = threading.Event(), threading.Event()
    with running(sqlite_board, UNTIL_GO, max_attempts=1, check="true", notify="cat >> notices") as started:
        started.wait_for("started")
        started.clock.wait = lambda _: asleep.set() or may_wake.wait(30)
        try:
            assert asleep.wait(30)
            started.clock.sleep(3600)
            sqlite_board.agent("ada")("task.ask", id=2, text="Tabs?")
            assert wait_until(told) == ["question"]
            monkeypatch.setattr(notify, "_RENEWAL_SECONDS", 0)
            wait_until(lambda: len(told()) == 3)
        finally:
            del started.clock.wait
            may_wake.set()
        Path("go").touch()
        ended(started)
    assert sorted(told()) == ["lease_lapsed", "needs_human", "question", "run_stopped"]
