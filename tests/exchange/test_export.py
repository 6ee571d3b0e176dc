import csv
import io
import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from tam.errors import Invalid, TamError
from tam.exchange import lines
from tam.rules import CONTRACTS
from tam.store.models import Event, Project, Task
from tests.exchange.moving import beads_file, by_title, empty_out, exported, faults, imported
from tests.exchange.reading import SAMPLES, written
from tests.support.board import Board

SCHEMA = Draft202012Validator(json.loads((CONTRACTS / "export.schema.json").read_bytes()))
PLAN = [{"key": "a", "title": "Epic"}, {"key": "b", "title": "Part", "parent": "a", "depends_on": [1]}]


def lived_in(board):
    """Six tasks with leases, a submission, a replacement, a deleted task, links and keys."""
    agent = board.agent("a")
    board.add("First", idempotency_key="k", tags=["x", "y"], description="Two\r\nlines ")
    board.human("plan", tasks=PLAN)
    for title in ("Old", "New", "Gone"):
        board.add(title)
    board.human("task.depend", id=5, on=[6])
    board.human("task.del", id=6)
    board.human("task.cancel", id=4, reason="Replaced", replacement=5)
    agent("task.claim", id=1)
    agent("task.progress", id=1, note="Half")
    board.human("task.comment", id=1, text="Go on")
    agent("task.claim", id=5)
    agent("task.submit", id=5, summary="Done", deliverables=["a.py"])
    return board


@pytest.fixture
def other(tmp_path):
    with Board(str(tmp_path / "other.db3")) as board:
        yield board


def test_every_stored_column_is_exported_or_derived():
    derived = {"status", "gates", "open_children", "stranded_since", "event_count", "entry_count", "comment_count"}
    assert set(Task._meta.columns) == {*lines.TASK.columns, *derived, "open_questions"}
    assert set(Event._meta.columns) == set(lines.EVENT.columns)
    assert set(Project._meta.columns) == set(lines.PROJECT.columns)


def test_a_board_moves_to_another_database_and_back_unchanged(board, other, tmp_path):
    imported(lived_in(board), SAMPLES / "task-master.json")
    text, rows = exported(board), board.dump()
    for line in text.splitlines():
        SCHEMA.validate(json.loads(line))
    assert imported(other, written(tmp_path, text)) == {"created": 17, "existing": 0, "warnings": []}
    assert exported(other) == text
    empty_out(board)
    imported(board, written(tmp_path, exported(other)))
    rows["task_tally"] = [row for row in rows["task_tally"] if row[-1]]
    assert board.dump() == rows
    assert imported(board, SAMPLES / "task-master.json")["created"] == board.human("plan", tasks=PLAN)["created"] == 0
    assert board.agent("a")("task.done", id=1)["unblocked"] == [3]
    assert (board.add(), board.human("project.add", name="next")["project"]["id"]) == (18, 2)


TEXTS = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\"\\\n\r\u2028=' ,"), max_size=12)
IDS = st.integers(1, 4)
CALLS = {
    "task.add": {"title": TEXTS, "description": TEXTS, "tags": st.lists(TEXTS, max_size=2), "review": st.booleans()},
    "task.update": {"id": IDS, "title": TEXTS, "parent": IDS},
    "task.depend": {"id": IDS, "on": st.lists(IDS, min_size=1, max_size=2)},
    "task.delegate": {"id": IDS, "to": st.just("a")},
    "task.comment": {"id": IDS, "text": TEXTS},
    "task.progress": {"id": IDS, "note": TEXTS},
    "task.submit": {"id": IDS, "summary": TEXTS},
    "task.reject": {"id": IDS, "reason": TEXTS},
    "task.cancel": {"id": IDS, "reason": TEXTS},
    "project.add": {"name": TEXTS},
    **{f"task.{verb}": {"id": IDS} for verb in ("claim", "release", "done", "accept", "reopen", "del", "restore")},
}
STEPS = st.one_of(st.tuples(st.just(name), st.fixed_dictionaries(given)) for name, given in CALLS.items())


@settings(max_examples=20)
@given(steps=st.lists(STEPS, min_size=15, max_size=40))
def test_export_import_export_gives_the_same_bytes(board, tmp_path, steps):
    empty_out(board)
    board.human("project.add", name="web")
    for number in range(1, 5):
        board.add()
        if number % 2:
            board.agent("a")("task.claim", id=number)
    for name, arguments in steps:
        board.advance(1)
        with suppress(TamError):  # a step out of order is refused, and the rest go on
            (board.agent("a") if name[5:] in ("claim", "progress", "submit") else board.human)(name, **arguments)
    first = exported(board, all_projects=True)
    empty_out(board)
    assert imported(board, written(tmp_path, first))["warnings"] == []
    assert exported(board, all_projects=True) == first
    assert faults(board) == []


@pytest.mark.parametrize("version", range(3))
def test_a_board_of_the_rust_tam_moves_whole(board, tmp_path, version):
    (dump,) = (Path(__file__).parents[1] / "data").rglob(f"tam-v{version}.sql")
    with closing(sqlite3.connect(tmp_path / "old.db3")) as connection:
        connection.executescript(dump.read_text("utf-8"))
    with Board(str(tmp_path / "old.db3")) as old:
        assert faults(old) == []
        text = exported(old, all_projects=True)
    imported(board, written(tmp_path, text))
    assert (exported(board, all_projects=True), faults(board)) == (text, [])


def test_a_restore_keeps_the_empty_projects_that_are_there(board, other, tmp_path):
    board.human("project.edit", name="web", new_name="mine")
    imported(board, written(tmp_path, exported(lived_in(other), all_projects=True)))
    assert [(project["id"], project["name"]) for project in board.human("project.list")] == [(1, "web"), (2, "mine")]
    assert board.sql("SELECT name, project_id FROM project_former_name") == [("web", 2)]


def test_a_project_keeps_its_former_names(board, other, tmp_path):
    lived_in(other).human("project.edit", name="web", new_name="site")
    text = exported(other, all_projects=True)
    empty_out(board)
    imported(board, written(tmp_path, text))
    assert '"former_names":["web"]' in text and exported(board, all_projects=True) == text


def test_a_task_that_moves_twice_is_found_by_both_old_ids(sqlite_board, other, tmp_path):
    imported(other, written(tmp_path, "ID,Title\nA-7,Moved\n"))
    sqlite_board.add("Already here")
    imported(sqlite_board, written(tmp_path, exported(other)))
    for old_id in ("A-7", "web#1"):
        assert [task["id"] for task in sqlite_board.human("task.list", search=old_id)["tasks"]] == [2]


def test_elsewhere_ids_are_remapped(board, other, tmp_path):
    board.add("Already here", idempotency_key="k")
    path = written(tmp_path, exported(lived_in(other)))
    before, rehearsed = board.dump(), imported(board, path, dry_run=True)
    assert board.dump() == before
    assert imported(board, path) == rehearsed
    assert rehearsed["created"] == 6 and "idempotency key k" in rehearsed["warnings"][0]
    part = by_title(board)["Part"]
    assert (part["id"], part["parent"], part["depends_on"], part["created"]) == (4, 3, [2], other.task(3)["created"])
    assert board.human("task.show", id=5)["events"][-1]["metadata"]["replacement"] == 6
    assert [entry["action"] for entry in board.history(2)] == ["create", "claim", "progress"]
    assert [task["id"] for task in board.human("task.list", search="web#3")["tasks"]] == [4]
    other.human("task.edit", id=2, title="Renamed there")
    other.add("Added there", depends_on=[2])
    again = imported(board, written(tmp_path, exported(other)))
    assert (again["created"], again["existing"], board.task(8)["depends_on"], faults(board)) == (1, 6, [3], [])


@pytest.mark.parametrize("format_name", ["jsonl", "csv"])
def test_an_export_adds_nothing_to_its_own_board(board, tmp_path, format_name):
    path = written(tmp_path, exported(lived_in(board), format_name))
    board.human("task.edit", id=2, title="Renamed since")
    assert imported(board, path)["created"] == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.removesuffix('{"type":"end"}\n'), "cut short"),
        (lambda text: text + text, "one export at a time"),
        (lambda text: text.replace('"version":2', '"version":3'), ":1: .*upgrade tam"),
        (lambda text: text.replace('"priority":3', '"priority":"3"', 1), ":3: priority must be a whole number"),
        (lambda text: text.replace('"state":"in_progress"', '"state":"completed"', 1), ":3: .*assigned_agent"),
    ],
)
def test_a_damaged_export_is_refused(sqlite_board, other, tmp_path, change, cause):
    with pytest.raises(Invalid, match=cause):
        imported(sqlite_board, written(tmp_path, change(exported(lived_in(other)))))
    assert by_title(sqlite_board) == {}


def test_in_csv_a_formula_stays_text_and_comes_back_as_it_was(sqlite_board, other, tmp_path):
    texts = ["=SUM(A1)", "+1", "-1", "@cmd", "'=quoted", "''=twice", "'plain", "a;=b", "\t=x", " =x\r\ny ", 'say "hi"']
    for text in texts:
        sqlite_board.add(text, description=text, tags=["=tag", "b"], review=True)
    sqlite_board.human("task.update", id=2, parent=1)
    sqlite_board.human("task.depend", id=3, on=[1, 2])
    sheet = exported(sqlite_board, "csv")
    cells = [cell for row in csv.reader(io.StringIO(sheet, newline="")) for cell in row]
    assert "'=SUM(A1)" in cells and not [cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@\t\r"))]
    imported(other, written(tmp_path, sheet))
    for task_id in range(1, len(texts) + 1):
        assert other.task(task_id) == sqlite_board.task(task_id) | {"revision": 1}


def test_markdown_shows_live_tasks_and_keeps_titles_as_text(sqlite_board):
    lived_in(sqlite_board).add("<b>*x*</b> \x1b[2J", description="# Not a task\n```", depends_on=[1])
    text = exported(sqlite_board, "markdown")
    assert text.startswith("# web\n\n## 1. First\n\n- State: in_progress\n") and "Gone" not in text
    assert "## 7. \\<b\\>\\*x\\*\\</b\\> ␛\\[2J\n" in text and text.endswith("> # Not a task\n> ```\n\n")


def test_the_command_writes_a_file_or_standard_output_and_never_the_database(sqlite_board, tmp_path):
    board = lived_in(sqlite_board)
    assert board.tam("export").out == exported(board)
    target = written(tmp_path, "old", "board.csv")
    assert board.tam("export", "--output", target, "--json").data == {"format": "csv", "tasks": 5, "path": str(target)}
    assert target.read_bytes().decode() == exported(board, "csv")
    assert board.tam("export", "--output", board.database, "--json").error["code"] == "invalid"


def test_a_page_of_events_costs_no_more_on_a_larger_board(sqlite_board, tmp_path):
    def steps_a_task(count):
        comments = [{"text": "Hm"}] * 4
        imported(sqlite_board, beads_file(tmp_path, *((f"b-{n}", {"comments": comments}) for n in range(count))))
        sqlite_board.sql("ANALYZE")
        steps, connection = [], sqlite_board.store.database.connection()
        connection.set_progress_handler(lambda: steps.append(1), 100)
        exported(sqlite_board)
        connection.set_progress_handler(None, 0)
        return len(steps) / count

    assert 0 < steps_a_task(200) * 1.2 > steps_a_task(2_000)


def test_a_plans_key_that_the_board_has_stays_with_its_task(board, tmp_path):
    board.human("plan", tasks=[{"key": "a", "title": "Theirs"}], name="shared")
    (file := tmp_path / "theirs.jsonl").write_text(exported(board))
    empty_out(board)
    board.human("project.add", name="web")
    own = {"tasks": [{"key": "a", "title": "Ours"}], "name": "shared"}
    ids = board.human("plan", **own)["ids"]
    assert imported(board, file)["created"] == 1
    assert board.human("plan", **own)["ids"] == ids
