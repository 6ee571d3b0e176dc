"""Two transactions that really overlap: the first is held just before its commit while the second runs."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg
import pytest

from tam.errors import Conflict, Invalid, NotFound, TamError
from tam.exchange.doctor import examine
from tam.store import postgres, postgres_watch
from tests.support.board import Board, wait_until


class Race:
    def __init__(self, board, admin, pool):
        self.board, self._admin, self._pool = board, admin, pool
        self._gates = []

    def start(self, agent, operation, **arguments):
        """A future of the data or the error."""
        return self._pool.submit(self._call, lambda: None, agent, operation, arguments)

    def hold(self, agent, operation, **arguments):
        """Returns once the call has done all but commit."""
        reached, gate = threading.Event(), threading.Event()
        self._gates.append(gate)
        future = self._pool.submit(self._call, lambda: (reached.set(), gate.wait(30)), agent, operation, arguments)
        assert reached.wait(30)
        return future

    def release(self):
        while self._gates:
            self._gates.pop().set()

    def until_blocked(self):
        wait_until(lambda: self._admin.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())

    def overlap(self, first, second):
        """Each is (agent, operation, arguments). The second must be made to wait for the first."""
        futures = [self.hold(*first[:2], **first[2]), self.start(*second[:2], **second[2])]
        self.until_blocked()
        self.release()
        return [future.result() for future in futures]

    def _call(self, before_commit, agent, operation, arguments):
        actor = self.board.actor(agent)
        write = actor.session.write

        def held(work):
            def then_wait(tx):
                result = work(tx)
                tx.store.database.execute_sql("SELECT 1")  # sends the writes that were waiting
                before_commit()
                return result

            return then_wait

        actor.session.write = lambda work, **options: write(held(work), **options)
        try:
            return actor(operation, **arguments)
        except TamError as error:
            return error
        finally:
            self.board.store.close()


@pytest.fixture
def race(postgres_board, cluster):
    with cluster.admin() as admin, ThreadPoolExecutor(4) as pool:
        race = Race(postgres_board, admin, pool)
        yield race
        race.release()


def test_a_claim_skips_a_task_that_is_being_claimed(race):
    first, second = race.board.add(), race.board.add()
    held = race.hold("ada", "task.next", claim=True)
    assert race.start("bob", "task.next", claim=True).result(20)["task"]["id"] == second
    race.release()
    assert held.result()["task"]["id"] == first


def test_the_last_task_goes_to_one_claim(race):
    race.board.add()
    won, lost = race.overlap(("ada", "task.next", {"claim": True}), ("bob", "task.next", {"claim": True}))
    assert won["task"]["id"] == 1 and lost == {"task": None, "reason": "held"}


def test_a_task_that_is_only_being_commented_on_is_not_passed_over(race):
    race.board.add()
    _, claim = race.overlap((None, "task.comment", {"id": 1, "text": "Hi"}), ("bob", "task.next", {"claim": True}))
    assert [comment["text"] for comment in claim["handover"]["comments"]] == ["Hi"]


def test_a_claim_that_just_missed_a_task_does_not_call_for_a_human(race):
    race.board.add(depends_on=[race.board.add()])
    race.board.agent("ada")("task.claim", id=1)
    late = race.hold("bob", "task.next", claim=True)
    race.board.agent("ada")("task.done", id=1)
    race.release()
    assert late.result()["task"]["id"] == 2


def test_two_links_cannot_close_a_cycle(race):
    a, b, c, d = (race.board.add() for _ in range(4))
    race.board.human("task.depend", id=b, on=[c])
    race.board.human("task.depend", id=d, on=[a])
    made, refused = race.overlap(
        (None, "task.depend", {"id": a, "on": [b]}), (None, "task.depend", {"id": c, "on": [d]})
    )
    assert made["changed"] and "deadlock" in refused.message


def test_two_dependencies_that_finish_at_once_free_their_task_once(race):
    task = race.board.add(depends_on=[race.board.add(), race.board.add()])
    results = race.overlap((None, "task.done", {"id": 1}), (None, "task.done", {"id": 2}))
    assert [result["unblocked"] for result in results] == [[], [task]]
    assert race.board.human("task.next")["task"]["id"] == task


def test_a_link_to_a_task_that_is_finishing_holds_nothing_up(race):
    race.board.add()
    _, added = race.overlap((None, "task.done", {"id": 1}), (None, "task.add", {"title": "x", "depends_on": [1]}))
    assert race.board.human("task.next")["task"]["id"] == added["task"]["id"]


def test_one_idempotency_key_from_two_clients_makes_one_task(race):
    add = (None, "task.add", {"title": "x", "idempotency_key": "k"})
    assert [(made["task"]["id"], made["deduplicated"]) for made in race.overlap(add, add)] == [(1, False), (1, True)]


def test_two_fresh_clones_make_one_project(race, home):
    (home.parent / "work/.tam.toml").write_text('project = "shop"\n')
    race.board.project = "shop"
    add = (None, "task.add", {"title": "x"})
    assert all(made["task"] for made in race.overlap(add, add))
    assert race.board.actor()("task.list")["total"] == 2


def test_a_project_is_not_deleted_under_a_new_task(race):
    _, refused = race.overlap((None, "task.add", {"title": "x"}), (None, "project.del", {"name": "web"}))
    assert refused.code == "conflict"


def test_the_cursor_does_not_skip_a_write_that_began_first_and_committed_last(race):
    board = race.board
    board.add(), board.add()
    slow = race.hold("ada", "task.claim", id=1)
    board.agent("bob")("task.claim", id=2)
    page = board.human("events")
    race.release()
    slow.result()
    assert page["events"][-1]["task_id"] == 2
    assert [entry["task_id"] for entry in board.human("events", cursor=page["next_cursor"])["events"]] == [1]


def test_a_commit_that_has_its_event_ids_holds_back_later_ones(race, cluster):
    board = race.board
    board.add(), board.add()
    board.sql(
        "CREATE FUNCTION stall() RETURNS trigger AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END' "
        "LANGUAGE plpgsql; CREATE TRIGGER stall AFTER INSERT ON task_events "
        "FOR EACH ROW WHEN (NEW.task_id = 1) EXECUTE FUNCTION stall()"
    )
    cursor = board.human("events")["next_cursor"]
    with cluster.admin(board.database.rpartition("/")[2]) as admin:
        admin.execute("SELECT pg_advisory_lock(7)")
        calls = [race.start(None, "task.comment", id=1, text="First")]
        race.until_blocked()
        calls.append(race.start(None, "task.comment", id=2, text="Second"))
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        wait_until(lambda: calls[1].done() or admin.execute(waiting).fetchone() == (2,))
        assert board.human("events", cursor=cursor, all=True)["events"] == []
    assert all(call.result()["changed"] for call in calls)


def test_a_deadlock_is_retried(postgres_board):
    board, meeting, runs = postgres_board, threading.Barrier(2), []
    board.add(), board.add()

    def cross(order):
        def work(tx):
            runs.append(order)
            for task in order:
                board.store.database.execute_sql(f"UPDATE task SET failures = failures + 1 WHERE id = {task}")
                if task == order[0] and runs.count(order) == 1:
                    meeting.wait(30)

        with closing(board.store):
            board.store.transact("write", work)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(cross, [(1, 2), (2, 1)]))
    assert len(runs) >= 3 and board.sql("SELECT failures FROM task") == [(2,), (2,)]


def test_a_client_that_goes_silent_loses_its_locks_and_then_tries_again(race, monkeypatch):
    board = race.board
    board.add()
    with monkeypatch.context() as patch:
        patch.setattr(postgres, "SILENCE_SECONDS", 0.3)
        silent = race.hold(None, "task.add", title="Stalled", depends_on=[1])
    assert board.agent("ada")("task.claim", id=1)["changed"] and not silent.done()
    race.release()
    assert silent.result()["task"]["waiting_for"] == [1] and board.human("task.list")["total"] == 2


def test_leases_use_the_servers_clock(postgres_board, monkeypatch):
    board, now = postgres_board, time.time()
    board.agent("ada")("task.claim", id=board.add(), lease_seconds=600)
    monkeypatch.setattr(time, "time", lambda: now + 86_400)
    assert board.agent("bob").refused("task.claim", id=1).code == "conflict"
    board.agent("ada")("task.heartbeat", id=1, lease_seconds=600)
    assert board.sql("SELECT lease_expires_at FROM task")[0][0] < now + 3600


def test_a_watcher_wakes_on_notify_alone(postgres_board, monkeypatch):
    monkeypatch.setattr(postgres_watch, "POLL_SECONDS_LISTENING", 3600)
    monkeypatch.setattr(postgres_watch, "POLL_SECONDS_DEAF", 3600)
    with closing(postgres_board.store.watch()) as watcher:
        assert postgres_board.agent("ada")("task.next", claim=True)["task"] is None
        assert not watcher.wait(0.05)
        postgres_board.add(), postgres_board.add()
        assert watcher.wait(20)


def test_the_poll_finds_a_commit_that_sent_no_notice(postgres_board, cluster, monkeypatch):
    monkeypatch.setattr(postgres_watch, "POLL_SECONDS_LISTENING", 0.02)
    with closing(postgres_board.store.watch()) as watcher:
        assert not watcher.wait(0.1)
        with cluster.admin(postgres_board.database.rpartition("/")[2]) as admin:
            admin.execute("UPDATE project SET review = 1")
        assert watcher.wait(20)


def test_it_works_through_pgbouncer_and_leaves_nothing_on_its_connections(cluster):
    with cluster.pgbouncer(cluster.new_database(), pool_size=2) as url, Board(url) as board:

        def work(name):
            with closing(board.store):
                agent, done = board.agent(name), []
                while task := agent("task.next", claim=True, wait=0 if done else 30)["task"]:
                    done.append(agent("task.done", id=task["id"])["task"]["id"])
                return done

        with closing(board.store.watch()) as watcher:
            board.human("plan", tasks=[{"key": f"t{n}", "title": "x"} for n in range(40)])
            assert watcher.wait(20)
        with ThreadPoolExecutor(4) as pool:
            firsts = [board.agent(name)("task.next", claim=True)["task"]["id"] for name in "ab"]
            done = [task for own in pool.map(work, "cdef") for task in own]
        assert sorted(firsts + done) == list(range(1, 41))
        left = """SELECT (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels()),
            (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
            (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name !~ 'application_name|client_enc')"""
        with psycopg.connect(url) as one, psycopg.connect(url) as other:
            assert one.execute(left).fetchone() == other.execute(left).fetchone() == (0, 0, 0, 0)


def test_a_crowd_of_random_changes_keeps_every_rule(postgres_board):
    board, tasks = postgres_board, range(1, 13)
    for task in tasks:
        board.add(parent=task // 3 if 3 <= task < 9 else None, depends_on=[task - 8] * (task > 8))

    def meddle(seed):
        dice, changed = random.Random(seed), 0
        with closing(board.store):
            for _ in range(60):
                task, other = ({"id": dice.choice(tasks)}, dice.choice(tasks))
                operation, arguments = dice.choice(
                    [("task.done", task), ("task.reopen", task)] * 5
                    + [("task.next", {"claim": True}), ("task.release", task | {"force": True})]
                    + [("task.del", task), ("task.restore", task), ("task.update", task | {"parent": other})]
                    + [("task.depend", task | {"on": [other], "remove": remove}) for remove in (False, True)]
                )
                actor = board.agent(f"agent{seed}") if operation == "task.next" else board.actor()
                with suppress(Conflict, Invalid, NotFound):
                    changed += bool(actor(operation, **arguments).get("changed"))
        return changed

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(meddle, range(6))) > 30
    result = board.tam("doctor")
    assert result.code == 0, result


@pytest.mark.parametrize("order", [1, -1])
def test_a_task_stays_stranded_when_one_dependency_is_cancelled_as_another_is_reopened(race, order):
    board = race.board
    old, new = board.add(), board.add()
    child = board.add(parent=board.add(depends_on=[old, new]))
    board.human("task.cancel", id=old, reason="No")
    board.sql(f"UPDATE task SET since = 7 WHERE id = {old}")
    board.sql("UPDATE task SET stranded_since = 7 WHERE stranded_since IS NOT NULL")
    race.overlap(*[(None, "task.reopen", {"id": old}), (None, "task.cancel", {"id": new, "reason": "No"})][::order])
    assert [item["task_id"] for item in board.human("status")["attention"]] == [child - 1, child]
    assert examine(board.human.session)["faults"] == []
