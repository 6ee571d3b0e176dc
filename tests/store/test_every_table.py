"""Export, import, backup, grants and doctor follow from the models. These tests fail for a table that one misses."""

import json
from pathlib import Path

import peewee
import pytest
from jsonschema import Draft202012Validator

from tam.errors import Invalid, TamError
from tam.exchange.backup import back_up
from tam.exchange.restore import restore_backup
from tam.rules import CONTRACTS
from tam.store import models
from tam.store.models.base import Flag, Json, Reference, Seconds
from tam.store.models.plans import PlanKey
from tam.store.schema import MODELS
from tam.store.statement import insert
from tests.exchange.moving import empty_out, exported, faults, imported
from tests.exchange.reading import written
from tests.support.board import Board
from tests.support.old_boards import connect, old_database
from tests.support.postgres import PASSWORD, USER

SCHEMA = Draft202012Validator(json.loads((CONTRACTS / "export.schema.json").read_bytes()))
OTHERS = [model for model in MODELS if model.__module__ != models.__name__ and model is not PlanKey]
KEPT = [model for model in MODELS if model.exported and not model.derived]
SAMPLES = {
    Flag: 1,
    Seconds: 1_800_000_000,
    Json: '{"a":["é",1]}',
    peewee.IntegerField: 1,
    peewee.FloatField: 0.1,
    peewee.TextField: "it's\n\0 100%",
}


def name(model):
    return model._meta.table_name


def sample(column):
    if isinstance(column, Reference):
        return 1 if column.table in map(name, KEPT) or not column.null else None
    return next(SAMPLES[base] for base in type(column).__mro__ if base in SAMPLES)


def add_row(board, model, **values):
    row = {column.name: sample(column) for column in model._meta.sorted_fields if not column.auto_increment} | values
    board.store.transact("exclusive", lambda tx: tx.run_many(insert(model, tuple(row)), [row]))


def add_event(board, subject, project_id=1):
    columns = "subject, subject_id, project_id, event, created"
    values = f"'{subject}', 1, {project_id or 'NULL'}, 'noted', '2027-01-02 10:00:00'"
    board.sql(f"INSERT INTO task_events ({columns}) VALUES ({values})")


def filled(board):
    """A row in every table, with a value in each of its columns, and an event about each row that has an id."""
    board.human("project.edit", name="web", new_name="old")
    board.human("project.edit", name="old", new_name="web")
    board.human("plan", tasks=[{"key": "a", "title": "First"}, {"key": "b", "title": "Second", "depends_on": ["a"]}])
    board.sql("UPDATE task SET attempt = 1 WHERE id = 1")
    for model in OTHERS:
        add_row(board, model)
        if model._meta.auto_increment:
            add_event(board, name(model))
    add_event(board, "machine", None)
    assert all(rows(board, MODELS).values())
    return board


def rows(board, of=KEPT):
    columns = {name(model): ", ".join(f'"{column}"' for column in model._meta.columns) for model in of}
    return {table: sorted(board.sql(f"SELECT {columns[table]} FROM {table}"), key=repr) for table in columns}


@pytest.fixture
def other(tmp_path):
    with Board(str(tmp_path / "other.db3")) as board:
        yield board


def test_every_table_has_a_model_and_can_be_told_by_project(board):
    tables = board.human.session.read(lambda tx: board.store.database.get_tables())
    assert {table for table in tables if not table.startswith("sqlite_")} - {"board_format", "receipt"} == set(
        map(name, MODELS)
    )
    assert [model for model in KEPT if not {"task_id", "project_id"} & model._meta.columns.keys()] == [models.Project]


def test_an_export_carries_every_table_between_databases(board, other, tmp_path):
    before, text = rows(filled(board)), exported(board, all_projects=True)
    for line in text.splitlines():
        assert SCHEMA.is_valid(json.loads(line)), "contracts/export.schema.json must describe every line"
    imported(other, written(tmp_path, text))
    assert rows(other) == before and faults(other) == []
    assert not any(rows(other, [model for model in MODELS if not model.exported]).values())
    empty_out(board)
    imported(board, written(tmp_path, exported(other, all_projects=True)))
    assert rows(board) == before and faults(board) == []
    for model in KEPT:  # its sequence has caught up
        if model in OTHERS and model._meta.auto_increment:
            add_row(board, model)


def test_a_backup_restores_every_table(board, other, tmp_path):
    before = rows(filled(board))
    restore_backup(other.human.session, Path(back_up(board.human.session, tmp_path)["path"]))
    assert rows(other) == before and faults(other) == []


def test_beside_other_rows_every_reference_follows_its_new_id(board, other, tmp_path):
    path = written(tmp_path, exported(filled(other)))
    filled(board).human("project.edit", name="web", new_name="mine")
    board.human("project.add", name="web")
    before = rows(board)
    imported(board, path)
    after, new_ids = rows(board), {"task": 3}
    for model in set(OTHERS) & set(KEPT):
        (row,) = set(after[name(model)]) - set(before[name(model)])
        for column, value in zip(model._meta.sorted_fields, row, strict=True):
            if isinstance(column, Reference) and column.table in after:
                assert value == new_ids.get(column.table, 2), column
        if model._meta.auto_increment:
            events = f"SELECT subject_id, project_id FROM task_events WHERE subject = '{name(model)}' ORDER BY id"
            assert board.sql(events) == [(1, 1), (2, 2)]
    assert (imported(board, path)["created"], rows(board), faults(board)) == (0, after, [])


def test_an_export_adds_nothing_to_its_own_board_after_its_rows_have_changed(sqlite_board, tmp_path):
    path = written(tmp_path, exported(filled(sqlite_board)))
    for model in OTHERS:
        for column in model._meta.sorted_fields:
            if column.null:
                sqlite_board.sql(f"UPDATE {name(model)} SET {column.name} = NULL")
    before = rows(sqlite_board)
    assert imported(sqlite_board, path)["created"] == 0 and rows(sqlite_board) == before


def test_a_restore_keeps_the_events_of_a_board_that_has_no_tasks(board, other, tmp_path):
    board.human("project.edit", name="web", new_name="mine")
    add_event(board, "machine")
    other.add()
    imported(board, written(tmp_path, exported(other, all_projects=True)))
    events = board.sql("SELECT subject, name FROM task_events e JOIN project p ON p.id = project_id ORDER BY e.id")
    assert events == [("machine", "mine"), ("task", "web")]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda line: [line, line], "appears twice"),
        (lambda line: [line | {"task_id": 9}], "no line above has the task 9"),
        (lambda line: [line | {"number": 2}], "task 1 has had no attempt 2"),
        (lambda line: [line | {"started": 5}], "started must be a time"),
        (lambda line: [line | {"cost_usd": "1"}], "cost_usd must be a number"),
        (lambda line: [line | {"check_result": "x"}], "check_result must be an object"),
    ],
)
def test_a_damaged_record_is_refused(sqlite_board, other, tmp_path, change, cause):
    lines = map(json.loads, exported(filled(other)).splitlines())
    changed = [new for line in lines for new in (change(line) if line.get("type") == "attempt" else [line])]
    with pytest.raises(Invalid, match=cause):
        imported(sqlite_board, written(tmp_path, "\n".join(map(json.dumps, changed))))
    assert rows(sqlite_board)["task"] == []


@pytest.mark.parametrize("model", OTHERS, ids=name)
def test_doctor_examines_every_table(sqlite_board, model):
    def after(damage):
        sqlite_board.store.close()
        with connect(sqlite_board.database) as database:
            database.execute(damage)
        return " ".join(fault["message"] for fault in faults(sqlite_board))

    assert faults(filled(sqlite_board)) == []
    for column in model._meta.sorted_fields:
        if isinstance(column, Reference) and column.table in map(name, MODELS):
            found = after(f"UPDATE {name(model)} SET {column.name} = 99")
            assert f"{column.table} 99: missing, though {name(model)} has rows" in found
    if model.exported:
        text = next(column.name for column in model._meta.sorted_fields if isinstance(column, peewee.TextField))
        assert "it holds bytes in place of text" in after(f"UPDATE {name(model)} SET {text} = x'ff'")
    assert f"table {name(model)}: missing" in after(f"DROP TABLE {name(model)}")


@pytest.mark.parametrize(("version", "first"), [(3, USER), (4, "admin")])
def test_every_role_can_use_every_table_whoever_upgrades(cluster, version, first):
    database = old_database(cluster, version).rpartition("/")[2]
    guest = f"Guest-{database}"
    with cluster.admin(database) as admin:
        admin.execute(f"CREATE ROLE \"{guest}\" LOGIN PASSWORD '{PASSWORD}'")
        for things in ("SCHEMA", "ALL TABLES IN SCHEMA", "ALL SEQUENCES IN SCHEMA"):
            admin.execute(f'GRANT ALL ON {things} tam TO "{guest}"')
        with pytest.raises(TamError, match=f"once as its owner, {USER}"):
            Board(cluster.url(database, user=guest))
        for user in (first, USER, guest):
            with Board(cluster.url(database, user=user)) as board:
                assert board.human("task.done", id=board.add())["task"]["state"] == "completed"
        rights = "SELECT DISTINCT relkind, relowner, (SELECT array_agg(a::text ORDER BY a::text) FROM unnest(relacl) a)"
        found = admin.execute(f"{rights} FROM pg_class WHERE relnamespace = 'tam'::regnamespace").fetchall()
    assert sorted(kind for kind, *_ in found) == ["S", "i", "r"]  # sequences, indexes and tables: each kind is alike
