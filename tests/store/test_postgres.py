"""What differs on PostgreSQL: first use, text, errors, round trips and plans."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tam.errors import TamError
from tam.store import open_store
from tam.store.models import FORMAT
from tam.text import TEXT_BYTES, fold
from tests.support.board import Board, run_tam
from tests.support.postgres import PASSWORD, USER, free_port
from tests.support.postgres_proxy import Proxy


def refusal(url):
    store = open_store(url)
    with pytest.raises(TamError) as caught:
        store.transact("read", lambda tx: None)
    store.close()
    assert PASSWORD not in caught.value.message
    return caught.value


def admin_of(cluster, url):
    return cluster.admin(url.rpartition("/")[2])


def test_clients_that_start_together_make_one_schema(cluster):
    url = cluster.new_database()

    def first_use(number):
        with Board(url, project=f"p{number}") as board:
            return board.add()

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(first_use, range(8))) == list(range(1, 9))


def test_it_leaves_other_programs_tables_alone(cluster):
    url = cluster.new_database()
    with admin_of(cluster, url) as admin:
        admin.execute(f"CREATE TABLE public.task (name text); CREATE SCHEMA tam AUTHORIZATION {USER}")
        admin.execute("CREATE TABLE tam.invoice (id int)")
        assert "another program's" in refusal(url).message
        admin.execute("DROP TABLE tam.invoice")
        with Board(url) as board:
            assert board.add() == 1
        assert admin.execute("SELECT * FROM public.task").fetchall() == []


def test_a_newer_format_is_refused_by_a_client_that_is_already_connected(postgres_board):
    postgres_board.sql(f"UPDATE board_format SET format = {FORMAT + 1}")
    assert "newer tam" in postgres_board.human.refused("task.add", title="x").message


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_refused(cluster, encoding):
    assert f"encoding is {encoding}" in refusal(cluster.new_database(f"ENCODING {encoding} TEMPLATE template0")).message


def test_order_ignores_the_servers_locale(cluster):
    tags = ["z", "é", "_a", "a b", "ab", "a-c", "\0", "\1", "\2", "a\0b", "a\1", "😀", "\uffee"]
    with Board(cluster.new_database("LOCALE_PROVIDER icu ICU_LOCALE 'en-US' TEMPLATE template0")) as board:
        board.add(tags=tags)
        assert board.sql("SELECT 'é' < 'z'") == [(True,)]
        assert [shelf[1:] for (shelf,) in board.sql("SELECT shelf FROM task_place ORDER BY shelf")] == [
            "",
            *sorted(tags),
        ]


def test_awkward_text_is_stored_and_searched_exactly(board):
    text = st.text(alphabet="\0\1\2NSns\\'\"%_{},;é😀", min_size=1, max_size=5)
    titles = {}

    @settings(max_examples=60)
    @given(text, text)
    def check(title, needle):
        made = board.add(title, description=needle)
        board.human("task.update", id=made, description=title)
        board.human("task.comment", id=made, text=title)
        shown = board.human("task.show", id=made)
        assert shown["task"]["title"] == shown["task"]["description"] == title
        assert shown["events"][-1]["metadata"]["text"] == title
        titles[made] = title
        for part in (needle, needle[:1]):
            found = {task["id"] for task in board.human("task.list", search=part, fields=["id"])["tasks"]}
            assert found == {number for number, stored in titles.items() if fold(part) in fold(stored)}

    check()


@pytest.mark.parametrize("odd", ["plain", "a\0b", "a\1Nb", "\\N\t\n"])
def test_awkward_text_survives_a_bulk_load(board, odd):
    tasks = [{"key": str(number), "title": "x", "description": odd * (number == 299)} for number in range(300)]
    assert board.task(board.human("plan", tasks=tasks)["ids"]["299"])["description"] == odd


def test_a_refusal_or_a_dry_run_uses_up_no_ids(board):
    board.human("plan", tasks=[{"key": "a", "title": "a"}], dry_run=True)
    board.human.refused("plan", tasks=[{"key": "a", "title": "a", "depends_on": ["a"]}])
    assert board.human("plan", tasks=[{"key": "a", "title": "a"}])["ids"] == {"a": 1}
    assert [board.add(), board.add(parent=1), board.add()] == [2, 3, 4]


@pytest.mark.parametrize("password", ["Xq1@Xq2", "Xq1/Xq2", "12/Xq2", "Xq1%zzXq2", "Xq1%00Xq2", "Xq1?Xq2", "Xq1 Xq2"])
def test_no_piece_of_an_unescaped_password_is_shown(cluster, password):
    assert "Xq" not in refusal(cluster.url("postgres", password=password)).message


def test_the_password_is_in_no_output_or_file(postgres_board, home):
    postgres_board.sql("ALTER TABLE task_search RENAME TO moved")
    results = [postgres_board.tam(*command) for command in (("config",), ("task", "add", "x", "--json"))]
    assert "task_search" in results[1].error["message"]
    files = [path.read_text() for path in home.rglob("*") if path.is_file()]
    assert PASSWORD not in repr([results, files])


def test_the_password_is_on_no_command_line_under_tam_run(postgres_board, tmp_path):
    postgres_board.add()
    seen = tmp_path / "seen.txt"
    child = (
        "import psutil, sys; "
        "run = next(p for p in psutil.Process().parents() if p.ppid() == int(sys.argv[2])); "
        "open(sys.argv[1], 'w').write(repr([p.cmdline() for p in (run, *run.children(recursive=True))]))"
    )
    result = postgres_board.tam("run", "--", sys.executable, "-c", child, seen, os.getpid())
    assert postgres_board.task(1)["state"] == "submitted", result
    assert "psutil" in seen.read_text() and PASSWORD not in seen.read_text() + repr(result)


def test_a_missing_driver_names_the_extra(tmp_path):
    (tmp_path / "psycopg.py").write_text("raise ImportError")
    env = {"TAM_DB": f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{free_port()}/x", "PYTHONPATH": str(tmp_path)}
    assert "tam-board[postgres]" in run_tam("project", "list", "--json", env=env).error["message"]


def test_sqlite_does_not_load_the_driver(sqlite_board):
    command = [sys.executable, "-X", "importtime", "-m", "tam", "--db", sqlite_board.database, "project", "list"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "tam.store.sqlite" in imports and "psycopg." not in imports and "tam.store.postgres" not in imports


def test_the_dearest_claim_takes_eight_round_trips(postgres_database):
    with Proxy(postgres_database) as proxy, Board(proxy.url) as board:
        board.human("task.done", id=board.add())
        task = board.add(tags=["a", "b", "c"], depends_on=[1])
        board.agent("bob")("task.claim", id=task)
        board.lapse_leases()
        trips, found = proxy.count(lambda: board.agent("ada")("task.next", claim=True, tags=["a", "b", "c"]))
        assert found["task"]["id"] == task and found["handover"]["dependencies"]
        assert 3 <= trips <= 8


def test_the_longest_comment_still_commits_in_one_round_trip(postgres_database):
    with Proxy(postgres_database) as proxy, Board(proxy.url) as board:
        task = board.add()
        short, long = (
            proxy.count(lambda text=text: board.human("task.comment", id=task, text=text))[0]
            for text in ("x", "x" * TEXT_BYTES)
        )
        assert long == short


def test_no_query_starts_worker_processes_even_where_they_look_free(postgres_board):
    postgres_board.add()
    free = (
        "parallel_setup_cost",
        "parallel_tuple_cost",
        "min_parallel_table_scan_size",
        "min_parallel_index_scan_size",
    )

    def explain(tx):
        tx.execute(";".join(f"SET LOCAL {name} = 0" for name in free))
        return tx.execute("SET LOCAL enable_seqscan = on; EXPLAIN SELECT * FROM task WHERE project_id + 0 = 1")

    assert "Gather" not in str(postgres_board.store.transact("read", explain))


def test_hot_calls_read_few_rows_straight_after_a_bulk_load(postgres_board):
    board, size = postgres_board, 3_000
    items = [
        {"key": f"t{n}", "title": "x", "priority": 1 + n % 5, "tags": ["even"] * (n % 2 == 0)}
        | {"depends_on": [f"t{n - 1}"] * (n % 4 == 3)}
        for n in range(size)
    ]
    transact, read = board.store.transact, []
    counter = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'tam'::regnamespace"

    def counted(mode, work):
        def between_counts(tx):
            (before,) = board.store.database.execute_sql(counter).fetchone()
            result = work(tx)
            read.append(board.store.database.execute_sql(counter).fetchone()[0] - before)
            return result

        return transact(mode, between_counts)

    board.store.transact = counted
    board.human("plan", tasks=items)
    assert size < read.pop() < 20 * size
    ada = board.agent("ada")
    task = ada("task.next", claim=True)["task"]["id"]
    board.human("task.comment", id=task, text="Mind the gap")
    ada("task.progress", id=task, note="Half way")
    ada("task.release", id=task)
    ada("task.done", id=ada("task.next", claim=True)["task"]["id"])
    ada("task.done", id=ada("task.claim", id=3)["task"]["id"])
    board.add(depends_on=[4], parent=5)
    board.task(8)
    board.human("status")
    board.human("events")
    ada("task.next", claim=True, tags=["even"])
    ada("task.list", tag=["even"], status="todo", priority=3, limit=5)
    ada("task.list", ready=True, limit=5)
    board.human("task.cancel", id=board.task(8)["depends_on"][0], reason="No")
    assert max(read) < 150, read
