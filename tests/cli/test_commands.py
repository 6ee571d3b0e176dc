"""Commands as scripts for the Rust tam spell them, global options, and where settings come from."""

import subprocess
from pathlib import Path

import pytest

from tests.cli.harness import data, refusal, reply, shown, tam


def test_the_short_aliases_name_the_full_command():
    lines = {
        "p a web": "project.add",
        "p a old": "project.add",
        "p u web": "project.use",
        "p c": "project.current",
        "p e old older": "project.edit",
        "p d older": "project.del",
        "p l": "project.list",
        "p": "project.list",
        "t a One": "task.add",
        "t e 1 Two": "task.edit",
        "t l": "task.list",
        "t": "task.list",
        "t d 1": "task.del",
    }
    assert {line: (found := reply(line))["ok"] and found["command"] for line in lines} == lines


def test_an_agent_script_for_the_rust_tam():
    assert data("project current") == {"project": None}
    assert data("project add web")["restored"] is False
    assert "already exists" in refusal("project add web")["message"]
    data("project use web")
    added = data("task add ' Fix ' --priority 2 --tag 'Bug, UI' --tag bug --idempotency-key k")
    assert (added["task"]["title"], added["task"]["tags"], added["deduplicated"]) == ("Fix", ["bug", "ui"], False)
    assert data("task add Other --idempotency-key k")["deduplicated"] is True
    claimed = reply("--agent a task next --claim --lease 60")
    assert (claimed["meta"], claimed["data"]["task"]["status"]) == ({"project": "web", "agent": "a"}, "in-progress")
    assert data("task list --assigned me --status in-progress --agent a")["count"] == 1
    assert data("status")["counts"] == {"todo": 0, "in_progress": 1, "done": 0}
    assert data("task update 1 --tags '' --agent a")["task"]["tags"] == []
    assert data("task release 1 --force --agent b")["task"]["assigned_agent"] is None
    assert data("task update 1 --status done")["task"]["revision"] == 5
    assert refusal("task done 1")["code"] == "conflict"
    assert [data(f"task list --limit {asked}")["limit"] for asked in (0, 5000)] == [1, 1000]
    assert [sorted(each) for each in data("project list")] == [["created", "id", "name", "updated"]]


@pytest.mark.parametrize("line", ["{} task add One", "task {} add One", "task add {} One", "task add One {}"])
def test_global_options_go_at_every_level(sqlite_board, line):
    options = f"--json --db '{sqlite_board.database}' --project web --agent ada --role leader"
    assert tam(line.format(options)).data["task"]["project"] == "web"
    assert sqlite_board.history(1)[0]["actor"] == "leader:ada"


def test_the_last_of_a_repeated_option_counts_and_nothing_carries_over(web):
    assert reply("--agent a task --agent b list --agent c")["meta"]["agent"] == "c"
    assert reply("task list")["meta"]["agent"] is None


def test_an_attempt_that_is_over_is_refused(web, monkeypatch):
    web.add()
    for _ in range(2):
        data("task claim 1 --agent ada")
    assert refusal("--attempt 1 task done 1 --agent ada")["code"] == "conflict"
    monkeypatch.setenv("TAM_TASK_ID", "1")
    monkeypatch.setenv("TAM_ATTEMPT", "1")
    assert refusal("task done 1 --agent ada")["code"] == "conflict"
    assert data("task done 1 --agent ada --attempt 2")["task"]["state"] == "completed"


def test_choices_and_ids_as_people_spell_them(web):
    web.add()
    web.add()
    data("task start '#1'")
    for option in ("--state in-progress", "--state in_progress", "--status in_progress", "--status IN-PROGRESS"):
        assert data(f"task list {option}")["count"] == 1
    assert data("task add Three --depends-on '1, #2' --depends-on 1")["task"]["depends_on"] == [1, 2]


def write_config(home, **keys):
    (home / ".tam").mkdir(exist_ok=True)
    (home / ".tam/tam.config.toml").write_text("".join(f"{key} = '{value}'\n" for key, value in keys.items()))


def in_force(name, options=""):
    found = data(f"config {options}")
    return found[name], found["sources"][name]


def test_where_the_database_comes_from(home, monkeypatch):
    assert in_force("database") == (str(home / ".tam/tam.db3"), "default")
    write_config(home, db_file="file.db3")
    assert in_force("database") == (str(home / ".tam/file.db3"), "config")
    write_config(home, db_file="file.db3", database_url="postgresql://pat:hunter2@db.invalid/tam")
    assert in_force("database") == ("postgresql://pat:***@db.invalid/tam", "config")
    assert "hunter2" not in shown("config")
    monkeypatch.setenv("TAM_DB", "variable.db3")
    assert in_force("database") == (str(Path.cwd() / "variable.db3"), "TAM_DB")
    assert in_force("database", "--db flag.db3") == (str(Path.cwd() / "flag.db3"), "--db")


def test_where_the_project_comes_from(home, monkeypatch):
    write_config(home, current_project="config")
    assert in_force("project") == ("config", "config")
    Path(".tam.toml").write_text('project = "marker"\ndb_file = "elsewhere.db3"\n')
    assert in_force("project") == ("marker", ".tam.toml")
    assert in_force("database")[1] == "default"
    monkeypatch.setenv("TAM_PROJECT", "variable")
    assert in_force("project") == ("variable", "TAM_PROJECT")
    assert in_force("project", "--project flag") == ("flag", "--project")


def test_where_the_agent_and_role_come_from(monkeypatch):
    assert in_force("role") == ("human", "default")
    monkeypatch.setenv("TAM_AGENT", " ")
    assert in_force("agent")[0] is None
    monkeypatch.setenv("TAM_AGENT", "ada")
    assert (in_force("agent"), in_force("role")[0]) == (("ada", "TAM_AGENT"), "worker")
    assert in_force("agent", "--agent bob") == ("bob", "--agent")
    monkeypatch.setenv("TAM_ROLE", "leader")
    assert in_force("role") == ("leader", "TAM_ROLE")
    assert in_force("role", "--role remote-member") == ("remote-member", "--role")
    assert {refusal(f"config --agent {name}")["code"] for name in ("human", "me", "unassigned")} == {"invalid"}


def test_only_the_configs_project_reaches_another_projects_ids():
    for line in ("project add web", "project add api", "task add One --project api", "project use web"):
        data(line)
    assert reply("task show 1")["meta"]["project"] == "api"
    assert refusal("task show 1 --project web")["code"] == "not_found"
    data("init web")
    assert refusal("task show 1")["code"] == "not_found"


def test_with_no_agent_and_no_terminal_accepting_needs_the_role(web):
    web.agent("ada")("task.claim", id=web.add())
    web.agent("ada")("task.submit", id=1, summary="Done")
    assert refusal("task accept 1")["code"] == "forbidden"
    assert data("task accept 1", terminal=True)["task"]["state"] == "completed"


def test_the_dashboard_opens_only_on_a_terminal(web):
    opened = []

    def dashboard(settings, view, read_only):
        opened.append((settings.project, view, read_only))

    for line in ("", "-i", "--view plan --read-only --project api"):
        assert tam(line, terminal=True, dashboard=dashboard).code == 0
    assert opened == [("web", None, False), ("web", None, False), ("api", "plan", True)]
    assert shown("").startswith("Usage: tam")
    assert "needs a terminal" in tam("-i").err and refusal("")["code"] == "invalid"


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@t.invalid", *arguments], check=True)


def test_the_board_is_found_from_every_worktree(tmp_path, monkeypatch):
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    data("init web")
    data("task add One")
    worktrees = (Path(".worktrees/x").resolve(), tmp_path / "y")
    for folder in worktrees:
        git("worktree", "add", "-q", folder)
        (folder / "sub").mkdir()
    git("clone", "-q", "--bare", ".", tmp_path / "bare.git")
    git("-C", tmp_path / "bare.git", "worktree", "add", "-q", tmp_path / "z")
    for folder in worktrees:
        monkeypatch.chdir(folder / "sub")
        found = reply("task list")
        assert (found["meta"]["project"], found["data"]["count"]) == ("web", 1)
    monkeypatch.chdir(tmp_path / "z")
    assert data("init web")["path"] == str(tmp_path / "z/.tam.toml")
    assert data("task list")["count"] == 1


def test_the_first_write_in_a_fresh_clone_makes_the_project():
    Path(".tam.toml").write_text('project = "web"\n')
    assert data("task list")["tasks"] == data("project list") == []
    assert shown("project current") == "web\n"
    assert data("task add One")["task"]["project"] == "web"
