"""`tam land`: branches that were handed in reach the target, checked, and once."""

from contextlib import chdir
from pathlib import Path

import pytest

from tam.errors import Forbidden, Invalid, TamError
from tam.runs.landing.on_demand import land_now, take_target, target_status
from tam.runs.worktrees.branches import branch_name
from tests.cli.harness import tam
from tests.landing.queueing import Project, landed_ids
from tests.support.git import branch, commit, files_in, git, script, write


def test_what_is_ready_is_checked_once_and_lands_as_one_commit_each(board):
    project, main = Project(board), git("rev-parse", "main")
    for name in "abc":
        project.hand_in({name: "new\n"})
    assert (board.task(1)["state"], board.task(1)["landing"]["state"]) == ("submitted", "waiting")
    assert (project.land(), project.checks, landed_ids()) == (([1, 2, 3], [], []), 1, [1, 2, 3])
    assert git("log", "-1", "--format=%B", "tam/main") == "Change c\n\nWhy 3\n\nTam-Agent: ada\nTam-Task: 3"
    landing = {"state": "landed", "into": "tam/main", "commit": git("rev-parse", "tam/main")}
    assert (board.task(3)["state"], board.task(3)["landing"]) == ("completed", landing)
    assert (git("rev-parse", "main"), git("status", "--porcelain")) == (main, "")
    assert len(git("worktree", "list").splitlines()) == 1
    assert project.land() == ([], [], [])


def test_bad_work_goes_back_and_the_rest_lands(project):
    for name in ("a", "bad-1", "b", "c", "bad-2", "d"):
        project.hand_in({name: "new\n"})
    assert (project.land(workers=2), landed_ids()) == (([1, 3, 4, 6], [2, 5], []), [1, 3, 4, 6])
    assert project.board.task(2)["state"] == "planned"
    assert "bad-1" in project.board.sql("SELECT note FROM task WHERE id = 2")[0][0]
    assert not any("bad" in git("ls-tree", tip) for tip in git("log", "-g", "--format=%H", "tam/main").split())


def test_a_conflict_and_a_failure_with_others_work_are_no_failed_attempts(project):
    for files in ({"caf\udce9": "one\n"}, {"caf\udce9": "two\n"}, {"left": "x\n"}, {"right": "x\n"}):
        project.hand_in(files)
    assert project.land("! ls left right") == ([1, 3], [2, 4], [])
    conflict, failure = project.causes("returned")
    assert "conflicts with tam/main in caf?" in conflict and "merged with tam/main" in failure
    assert project.board.sql("SELECT max(failures) FROM task") == [(0,)]


def test_a_failure_that_does_not_repeat_is_flaky(project, tmp_path):
    for name in "abc":
        project.hand_in({name: "new\n"})
    assert project.land(f"test -e {tmp_path}/once || ! touch {tmp_path}/once") == ([1, 2, 3], [], [])
    assert len(project.causes("flaky")) == 1
    assert project.board.human("task.attempts", id=3)["attempts"][0]["check"]["flaky"]


def test_with_no_check_only_accepted_work_lands(project):
    project.hand_in({"a": "new\n"})
    project.hand_in({"b": "new\n"}, verb="submit")
    project.hand_in({"c": "new\n"}, verb="submit")
    assert project.board.human("task.accept", id=2)["task"]["state"] == "completed"
    attention = {each["task_id"]: each["reason"] for each in project.board.human("status")["attention"]}
    assert attention == {1: "not_landed", 2: "not_landed", 3: "submitted"}
    assert project.land(None) == ([2], [], [1])
    assert "accept it, or give --check" in project.causes("landing_waits")[0]
    project.board.human("task.accept", id=1)
    assert project.land(None) == ([1], [], [])


def test_the_commit_that_was_handed_in_lands_and_not_what_the_branch_gained(project):
    project.hand_in({"a": "new\n"})
    branch("work-1", {"later": "new\n"}, "work-1")
    project.land()
    assert files_in("tam/main") == [".gitignore", "a", "log"]


def test_a_check_that_cannot_run_blames_no_task(project):
    project.hand_in({"a": "new\n"})
    with pytest.raises(TamError, match="no task is to blame"):
        project.land("no-such-program")
    assert project.land() == ([1], [], [])


def test_a_secret_in_a_branchs_history_needs_a_review(project):
    branch("first", {".env": "KEY=1\n"})
    project.hand_in({".env": None, "a": "new\n"}, "first")
    assert project.land() == ([], [1], [])
    assert ".env" in project.causes("failed")[0]


def test_trailers_of_other_boards_earlier_work_or_a_summary_prove_nothing(project):
    commit({"theirs": "x\n"}, "Change a\n\nTam-Task: 1")
    project.hand_in({"a": "new\n"})
    assert project.land() == ([1], [], [])
    assert "still on" in project.board.human("task.reopen", id=1)["notice"]
    branch("again", {"a": "better\n"}, "tam/main")
    project.board.human("task.done", id=1, branch="again", summary="Better\n\nTam-Task: 7")
    assert (project.land(), git("show", "tam/main:a"), landed_ids()) == (([1], [], []), "better", [1, 1, 1])


def test_work_that_came_in_with_another_branch_still_gets_its_commit(project):
    project.hand_in({"a": "new\n"}, verb="submit")
    project.hand_in({"b": "new\n"}, "work-1")
    project.land()
    project.board.human("task.accept", id=1)
    assert (project.land(), landed_ids(), project.checks) == (([1], [], []), [2, 1], 1)


def test_only_work_with_the_users_files_in_its_way_waits(project):
    for files in ({"log": "theirs\n"}, {"a": "new\n"}, {"notes.local": "theirs\n"}):
        project.hand_in(files)
    write({"log": "mine\n", "notes.local": "mine\n"})
    assert project.land(into="main") == ([2], [], [1, 3])
    assert project.checks == 2
    assert [cause.rpartition(": ")[2] for cause in project.causes("landing_waits")] == ["log", "notes.local"]
    assert [Path(name).read_text() for name in ("log", "notes.local", "a")] == ["mine\n", "mine\n", "new\n"]
    write({"log": "start\n", "notes.local": None})
    assert project.land(into="main") == ([1, 3], [], [])


def test_a_conflict_with_the_users_branch_becomes_one_task_until_they_merge_it(project):
    project.hand_in({"log": "theirs\n"})
    project.land()
    commit({"log": "mine\n"})
    project.land(), project.land()
    assert [task["title"] for task in project.board.human("task.list", state="planned")["tasks"]] == [
        "Merge main into tam/main"
    ]
    git("merge", "--strategy=ours", "tam/main")
    project.land()
    assert (project.board.task(2)["state"], git("rev-parse", "tam/main")) == ("cancelled", git("rev-parse", "main"))


def test_the_users_commit_is_taken_even_if_it_fails_but_not_if_only_the_merge_does(project):
    check = "! ls bad* && ! ls left right"
    project.hand_in({"left": "x\n"})
    project.land(check)
    commit({"right": "x\n"})
    project.land(check)
    assert "right" not in files_in("tam/main")
    assert "the check then exited with 1" in project.board.task(2)["description"]
    commit({"right": None, "bad": "x\n"})
    project.land(check)
    assert files_in("tam/main") == [".gitignore", "bad", "left", "log"]


def test_a_target_with_no_work_of_its_own_drops_an_amended_commit(project):
    commit({"password": "x\n"})
    project.land()
    git("reset", "--hard", "HEAD~1")
    project.land()
    assert git("rev-parse", "tam/main") == git("rev-parse", "main")


def test_one_key_takes_the_target_into_the_users_branch(project):
    session = project.board.human.session
    assert target_status(session) is None
    project.hand_in({"a": "new\n"})
    project.land()
    commit({"mine": "x\n"})
    write({"log": "edited\n"})
    assert take_target(session) == ("tam/main", "main", 1)
    assert (target_status(session).ahead, git("status", "--porcelain")) == (0, "M log")
    assert files_in("main") == [".gitignore", "a", "log", "mine"]


def test_a_task_that_landed_twice_is_one_task_ahead(project):
    board, task_id = project.board, project.hand_in({"a": "first\n"})
    project.land()
    board.human("task.reopen", id=task_id)
    branch("again", {"a": "second\n"}, "tam/main")
    board.human("task.done", id=task_id, branch="again")
    project.land()
    assert landed_ids() == [task_id, task_id]
    assert target_status(board.human.session).ahead == 1


def test_a_remote_is_never_forced_and_its_refusal_is_named(project, tmp_path):
    remote, other = tmp_path / "remote.git", tmp_path / "other"
    git("clone", "--bare", ".", remote)
    git("remote", "add", "origin", remote)
    git("clone", remote, other)
    project.hand_in({"a": "new\n"})
    commit({"theirs": "x\n"}, cwd=other)
    # Someone else pushes while the check runs.
    assert project.land(f"git -C {other} push origin main; true", into="main", remote="origin") == ([1], [], [])
    assert (files_in("main", remote), project.checks) == ([".gitignore", "a", "log", "theirs"], 2)
    assert git("rev-parse", "main") == git("rev-parse", "main", cwd=remote)
    project.hand_in({"b": "new\n"})
    with chdir(other):
        assert project.land(into="main", remote="origin") == ([], [], [2])
    script(remote / "hooks/pre-receive", "echo protected; false")
    assert project.land(into="main", remote="origin") == ([], [], [2])
    absent, refused = project.causes("landing_waits")
    assert "is not in this clone" in absent and "protected" in refused


def test_work_waits_for_a_remote_that_goes_out_of_reach(project, tmp_path):
    remote, away = tmp_path / "remote.git", tmp_path / "away"
    git("clone", "--bare", ".", remote)
    git("remote", "add", "origin", remote)
    project.hand_in({"a": "new\n"})
    check = f"[ -e {tmp_path}/once ] || {{ touch {tmp_path}/once; mv {remote} {away}; }}"
    assert project.land(check, remote="origin") == ([], [], [1])
    assert "out of reach" in project.causes("landing_waits")[-1]
    away.rename(remote)
    assert (project.land(check, remote="origin"), project.checks) == (([1], [], []), 1)


def test_bad_input_changes_nothing(project):
    project.hand_in({"a": "new\n"})
    refs, task_id = git("for-each-ref"), project.board.add()
    for options in ({"into": "--force"}, {"into": "main~1"}, {"into": ""}, {"remote": "nowhere"}, {"workers": 0}):
        with pytest.raises(Invalid):
            project.land(**options)
    for name in ("nothing", "main~1", "--all"):
        assert project.board.human.refused("task.done", id=task_id, branch=name).code == "invalid"
    with pytest.raises(Forbidden):
        land_now(project.board.agent("ada").session, check="true")
    git("switch", "work-1")
    with pytest.raises(Invalid, match="--into"):
        project.land()
    assert git("for-each-ref") == refs


def test_the_commands(project, monkeypatch):
    for name, value in project.board.env.items():
        monkeypatch.setenv(name, value)
    project.hand_in({"a": "\tnew\n"})
    project.hand_in({"bad": "new\n"})
    assert tam("land --json").data == {"landed": [], "returned": [], "waiting": [1, 2]}
    assert tam("land --check '! ls bad'").out.endswith("1 landed, 1 sent back, 0 waiting\n")
    assert tam("land --into night").out.startswith("There was no branch night")
    assert tam("task diff 1").out == git("diff", "main", "work-1") + "\n"
    assert tam("task diff 1 --stat").out.split() == ["+1", "-0", "a", "1", "file", "changed"]


def test_a_tasks_branch_leaves_the_remote_once_the_target_there_has_all_of_it(project, tmp_path):
    remote = tmp_path / "remote.git"
    git("init", "--bare", remote)
    git("remote", "add", "origin", remote)
    ids = [project.hand_in({"a": "new\n"}), project.hand_in({"b": "new\n"}), project.board.add()]
    landed, added_to, unfinished = (branch_name(each, project.board.task(each)["created"]) for each in ids)
    later = branch("later", {"c": "new\n"}, "work-2")
    kept = {added_to: later, unfinished: "main", "tam/task-1-0000": "main"}
    git("push", "origin", *(f"{commit}:refs/heads/{name}" for name, commit in (kept | {landed: "work-1"}).items()))
    git("config", "receive.denyDeletes", "true", cwd=remote)
    assert project.land(remote="origin") == ([1, 2], [], []) and git("branch", "--list", landed, cwd=remote)
    git("config", "receive.denyDeletes", "false", cwd=remote)
    project.land(remote="origin")
    assert set(git("branch", "--format=%(refname:short)", cwd=remote).split()) == {*kept, "tam/main"}
