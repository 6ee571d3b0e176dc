"""The runner's side of a run with worktrees."""

from pathlib import Path

import pytest

from tam.errors import Invalid
from tam.git.repository import Repository
from tam.runs.landing.target import Target
from tests.runs.running import UNTIL_GO, add, attempts, ended, failures, run, running, states
from tests.support.board import finish, wait_until
from tests.support.git import files_in, git, init, script

WORK = "echo work > task-$TAM_TASK_ID.txt; echo Added $TAM_TASK_ID"


@pytest.fixture(autouse=True)
def repository():
    init({"log.txt": "start\n", ".gitignore": ".env\n"})


def test_a_task_is_told_as_completed_once_it_has_landed_and_its_attempt_has_the_facts(sqlite_board):
    sqlite_board.add()
    done = run(sqlite_board, WORK, check="test -e log.txt", worktree=True)
    assert [each["event"] for each in done.events] == ["started", "queued", "completed"]
    assert (done.end["attempts"], done.end["landed"], done.end["target"]) == ({"completed": 1}, 1, "tam/main")
    (attempt,) = attempts(sqlite_board)
    assert (attempt["base"], attempt["commit"]) == (git("rev-parse", "main"), git("rev-parse", attempt["branch"]))
    assert attempt["check"]["passed"] and attempt["summary"] == "Added 1"


def test_done_from_the_agent_skips_no_check(sqlite_board):
    sqlite_board.add()
    done = run(sqlite_board, f"{WORK}; tam task done 1", check="! test -e task-1.txt", worktree=True, max_attempts=1)
    assert done.ids("failed") == [1] and "task-1.txt" not in files_in("tam/main") and failures(sqlite_board) == [1]


def test_with_no_check_work_waits_for_review_even_after_done(sqlite_board):
    sqlite_board.add()
    run(sqlite_board, f"{WORK}; tam task done 1", worktree=True)
    assert states(sqlite_board) == ["submitted"] and "task-1.txt" not in files_in("tam/main")


def test_a_check_that_needs_an_ignored_file_stops_the_run_early_and_names_the_remedy(sqlite_board):
    add(sqlite_board, 10)
    Path(".env").touch()
    done = run(sqlite_board, WORK, check="cat .env", worktree=True)
    assert done.end["reason"] == "agent_broken" and "--copy PATH or --setup CMD" in done.end["cause"]
    assert failures(sqlite_board) == [0] * 10 and states(sqlite_board) == ["planned"] * 10
    assert done.ids("started") == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"check": "node_modules/.bin/jest"}, "--setup CMD"),
        ({"setup": "echo no network; false"}, "no network"),
        (
            {"setup": "echo no network; false", "check": "true"},
            "the check `true` could not run, as the set-up exited with 1:\nno network",
        ),
    ],
)
def test_a_check_or_set_up_that_cannot_run_costs_no_agent(sqlite_board, options, cause):
    sqlite_board.add()
    done = run(sqlite_board, WORK, worktree=True, **options)
    assert cause in done.end["cause"] and attempts(sqlite_board) == []


def test_a_hook_that_refuses_everything_blames_no_task(sqlite_board):
    add(sqlite_board, 4)
    script(".git/hooks/pre-commit", "echo husky is missing; exit 1")
    done = run(sqlite_board, WORK, check="true", worktree=True)
    assert "--no-hooks" in done.end["cause"] and failures(sqlite_board) == [0] * 4


def test_the_summary_of_work_outlasts_the_resolving_of_its_conflict(sqlite_board, tmp_path):
    add(sqlite_board, 2)
    meet = f"touch {tmp_path}/at.$TAM_TASK_ID; until [ $(ls {tmp_path}/at.* | wc -l) = 2 ]; do sleep 0.04; done"
    first, second = f"{meet}; echo $TAM_TASK_ID >> log.txt; echo Added", "sed -i '/^[<=>]/d' log.txt; echo Resolved"
    agent = f"if [ $TAM_ATTEMPT = 1 ]; then {first}; else {second}; fi"
    done = run(sqlite_board, agent, check="true", worktree=True, workers=2)
    assert done.end["attempts"] == {"completed": 2, "returned": 1}
    assert "Added\n\nResolved" in git("log", "-1", "--format=%b", "tam/main")


def test_work_that_a_person_overtakes_is_saved_and_named(sqlite_board, tmp_path):
    sqlite_board.add(depends_on=[sqlite_board.add()])
    with running(sqlite_board, f"{WORK}; touch {tmp_path}/up; {UNTIL_GO}", check="true", worktree=True) as started:
        wait_until((tmp_path / "up").exists)
        sqlite_board.human("task.done", id=1)
        end = ended(started).end
    branch = started.saw("stopped")[0]["branch"]
    assert "task-1.txt" in files_in(branch) and branch in str(sqlite_board.human("task.show", id=1))
    assert (end["reason"], [each["task_id"] for each in end["missing"]]) == ("missing_work", [2])


def test_the_next_run_saves_a_dead_runners_work_though_its_task_never_comes_back(sqlite_board, tmp_path):
    sqlite_board.add()
    runner = sqlite_board.start("run", "--worktree", "--", "sh", "-c", f"{WORK}; touch {tmp_path}/up; sleep 600")
    wait_until(lambda: (tmp_path / "up").exists() and attempts(sqlite_board)[0]["branch"])
    runner.kill()
    finish(runner)
    sqlite_board.human("task.cancel", id=1, reason="No need")
    run(sqlite_board, "true", worktree=True)
    assert "task-1.txt" in files_in(attempts(sqlite_board)[0]["branch"])
    assert len(git("worktree", "list").splitlines()) == 1


def test_a_budget_still_lands_what_is_ready(sqlite_board):
    add(sqlite_board, 2)
    done = run(sqlite_board, WORK, check="sleep 0.1", worktree=True, max_attempts=1)
    assert (done.end["reason"], states(sqlite_board)) == ("budget", ["completed", "planned"])


def test_a_remote_that_is_out_of_reach_pauses_the_run_and_blames_no_task(sqlite_board, tmp_path):
    remote, away = tmp_path / "remote.git", tmp_path / "away.git"
    git("clone", "--bare", Path.cwd(), remote)
    git("remote", "add", "origin", remote)
    with running(sqlite_board, WORK, skips=False, check="true", into="main", remote="origin", watch=True) as started:
        started.wait_for("waiting", reason="all_done")
        remote.rename(away)
        sqlite_board.add()
        started.wait_for("waiting", reason="remote_away")
        away.rename(remote)
        started.clock.advance(5)
        started.wait_for("completed")
    assert failures(sqlite_board) == [0] and "task-1.txt" in files_in("main", cwd=remote)


@pytest.mark.parametrize("name", ["master", "mian", "Main", "origin/main"])
def test_a_target_that_is_a_slip_for_an_existing_branch_is_refused(sqlite_board, name):
    sqlite_board.add()
    git("update-ref", "refs/remotes/origin/main", "main")
    with pytest.raises(Invalid, match=f"no branch {name}.*--into main"):
        run(sqlite_board, WORK, check="true", into=name)
    assert git("branch") == "* main" and sqlite_board.human("runs.list")["runs"] == []


def test_a_target_may_have_the_letters_of_another_branch_but_not_the_name_of_a_remotes():
    for other, name in (("thing", "night"), ("api-web", "web-api"), ("v1.12", "v11.2"), ("v12", "v21")):
        git("branch", other)
        assert Target(Repository(Path.cwd()), name).notice
    git("update-ref", "refs/remotes/origin/theirs", "main")
    with pytest.raises(Invalid, match="--into theirs"):
        Target(Repository(Path.cwd()), "origin/theirs")


def test_a_new_target_is_made_and_the_run_says_so_once(sqlite_board):
    sqlite_board.add()
    (warning,) = run(sqlite_board, WORK, check="true", into="night").saw("warning")
    assert warning["cause"].startswith("There was no branch night") and "task-1.txt" in files_in("night")
    assert run(sqlite_board, WORK, check="true", into="night").saw("warning") == []


def test_a_target_that_only_a_remote_has_is_no_slip(sqlite_board, tmp_path):
    git("init", "--bare", tmp_path / "remote.git")
    git("push", tmp_path / "remote.git", "main:master")
    git("remote", "add", "origin", tmp_path / "remote.git")
    assert run(sqlite_board, WORK, into="master", remote="origin").saw("warning") == []
