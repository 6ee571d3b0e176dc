"""tam and the model take the same calls, and must agree after each."""

from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from tam.engine.request import Work
from tam.errors import TamError
from tam.service import landings, supervision
from tests.proof.model import FINISHED, TERMINAL, Model, Refusal
from tests.proof.moves import novel_move, random_move
from tests.proof.rules import after
from tests.proof.stored import EDGES

START = 1_800_000_000
TABLES = (
    "task_events",
    "task_attempt",
    "task_question",
    "landing",
    "task_link",
    "plan_key",
    "task_place",
    "task_search",
    "task_tally",
    "task",
)
ID_ARGUMENTS = ("id", "parent", "replacement", "depends_on", "on")
WORK = Work("repository", "branch", "a" * 40)
RUNNERS_CALLS = {
    "run.hand_in": lambda s, id, summary, queued=False: landings.hand_in(s, id, WORK._replace(queued=queued), summary),
    "run.land": lambda s, id: is_waiting(s, id) and landings.mark_landed(s, id, WORK.commit, "main", "b" * 40),
    "run.send_back": lambda s, id, failed=False: landings.send_back(s, id, WORK.commit, "No", {}, failed=failed),
    "run.block": lambda s, id, reason: supervision.block(s, id, reason),
    "run.excuse": lambda s, id: supervision.excuse(s, id, "Not its fault"),
}


def is_waiting(session, id):
    return getattr(landings.get(session, id), "state", None) == "waiting"


class Comparison:
    """One emptied board, on a clock that moves only when told. The model numbers its tasks from 1."""

    def __init__(self, board, reached, tried=None):
        self.board, self.reached, self.tried = board, reached, Counter() if tried is None else tried
        self.model, self.made, self.actors, self.ids = Model(START), [], {}, {}
        for table in TABLES:
            board.sql(f"DELETE FROM {table}")
        board.sql("UPDATE project SET review = 0")
        board.store.transact = self.on_model_clock
        self.rows = self.stored_rows()

    def on_model_clock(self, mode, work):
        def moved(tx):
            tx.now = self.model.now
            return work(tx)

        return type(self.board.store).transact(self.board.store, mode, moved)

    def stored_rows(self):
        def work(_):
            run = self.board.store.database.execute_sql
            return [set(run(f"SELECT * FROM {table}").fetchall()) for table in (*TABLES[1:], "project")] + [
                run("SELECT count(*) FROM task_events").fetchall()
            ]

        return self.board.store.transact("read", work)

    def real(self, id):
        return sorted(map(self.real, id)) if isinstance(id, list | set | frozenset) else self.ids.get(id)

    def call(self, move):
        who = move.who
        if who not in self.actors:
            self.actors[who] = self.actor(who)
        arguments = {name: self.real(v) if name in ID_ARGUMENTS else v for name, v in move.arguments.items()}
        if not move.operation.startswith("run."):
            return self.actors[who](move.operation, **arguments)
        RUNNERS_CALLS[move.operation](self.actors[who].session, **arguments)
        return {"task": self.board.task(arguments["id"])}

    def actor(self, who):
        actor = self.board.actor(who.agent, who.role, attempt=who.attempt, at_terminal=who.at_terminal)
        facts = {"run": who.run or None, "read_only": who.token == "viewer"}
        facts["only_project"] = 99 if who.token == "elsewhere" else None
        if who.child:
            task, attempt = self.real(who.child[0]), who.child[1]
            facts |= {"attempt": attempt, "attempt_task": task, "started_for": (task, attempt)}
        actor.session.caller = actor.session.caller._replace(**facts)
        return actor

    def play(self, move):
        before = self.model
        try:
            expected, id = after(before, *move)
            objections = {}
        except Refusal as refusal:
            objections = refusal.objections
        try:
            answer = self.call(move)
        except TamError as error:
            if move.operation == "task.claim" and not objections and expected.jobs[id].state == "blocked":
                # The one refusal that writes: the third failure is kept, and the claimer is told no.
                self.model, self.rows = expected, self.stored_rows()
                self.compare()
                return
            assert error.code in objections.values(), f"refused as {error.code} ({error.message}), not {objections}"
            assert self.stored_rows() == self.rows, "a refusal changed something"
            self.reached.update(objections if len(objections) == 1 else ())
            return
        assert not objections, f"allowed in spite of {objections}"
        self.model = expected
        self.made.append(move)
        self.learn_ids(id, answer.get("task"))
        rows, self.rows = self.rows, self.stored_rows()
        if "changed" in answer and move.operation != "task.comment":
            assert answer["changed"] == (rows != self.rows), "`changed` is untrue"
        self.check_review(before, move)
        if "unblocked" in answer and expected.jobs[id].state == "completed" != before.jobs[id].state:
            freed = {job.id for job in expected.live() if before.waits(job) and expected.is_free(job)}
            freed -= {job.id for job in expected.live() if job.state in TERMINAL}
            assert sorted(answer["unblocked"]) == self.real(freed), "`unblocked` is untrue"
        self.compare()

    def learn_ids(self, id, task):
        if id:
            self.ids.setdefault(id, task and task["id"])
        assert (task and task["id"]) == self.real(id), "another task was picked"
        job = self.model.jobs.get(id)
        if job and job.submission and not job.submission.id:
            self.model.jobs[id] = job._replace(submission=job.submission._replace(id=task["submission"]["id"]))

    def pass_time(self, seconds):
        self.model.now += seconds
        self.compare()

    def check_review(self, before, move):
        """Said without the model's rules: only an attended leader, who did not submit it, ends a task's review."""
        for old in filter(before.reviewed, before.live()):
            new = self.model.jobs[old.id]
            completed = new.state == "completed" != old.state and not old.group and old.landing != "waiting"
            if completed or new.deleted or not self.model.reviewed(new):
                assert move.who.leads and not move.who.unattended, "review was got round"
            if completed and old.state == "submitted":
                assert old.submission.by != move.who.agent, "an agent accepted its own work"

    def compare(self):
        model, human = self.model, self.board.human
        shown = {task["id"]: task for task in human("task.list")["tasks"]}
        assert sorted(shown) == self.real([job.id for job in model.live()]), "other tasks are listed"
        for job in model.live():
            wanted = self.facts(job)
            differences = {
                k: (shown[self.real(job.id)][k], v) for k, v in wanted.items() if shown[self.real(job.id)][k] != v
            }
            assert not differences, f"differs in {list(differences)}: task {job.id} (is, should be) {differences}"
            self.reached.add(job.state)
        status = human("status")
        assert +Counter(status["states"]) == Counter(job.state for job in model.live()), "counts differ"
        attention = sorted({item["task_id"] for item in status["attention"] if item["reason"] != "not_landed"})
        assert attention == self.real([job.id for job in model.live() if model.needs_attention(job)]), "attention"
        ready = sorted(task["id"] for task in human("task.list", ready=True, fields=["id"])["tasks"])
        claimable = [job.id for job in model.queue(None) if not (model.lapsed(job) and job.failures == 2)]
        assert ready == self.real(claimable), "other tasks are ready"
        assert human("task.list", ready=True, limit=1)["total"] == len(ready), "the tally of ready tasks differs"
        waiting = self.board.sql("SELECT id FROM task WHERE is_deleted = 0 AND gates + open_children <> 0")
        assert sorted(id for (id,) in waiting) == self.real([job.id for job in model.live() if model.waits(job)]), (
            "gates"
        )
        for id, task in shown.items():
            at_work = task["state"] in ("assigned", "in_progress") and not task["lease_expired"]
            at_work |= (task["landing"] or {}).get("state") == "waiting"
            assert task["state"] in FINISHED or id in ready + attention or task["waiting_for"] or at_work, "stranded"

    def facts(self, job):
        model = self.model
        return {
            **{name: getattr(job, name) for name in ("state", "title", "priority", "attempt", "revision")},
            "tags": list(job.tags),
            "assigned_agent": job.holder,
            "lease_expires_at": job.until and f"{datetime.fromtimestamp(job.until, UTC):%Y-%m-%dT%H:%M:%S}Z",
            "lease_expired": model.lapsed(job),
            "review": model.reviewed(job),
            "group": job.group,
            "landing": {
                "waiting": {"state": "waiting", "into": None, "commit": None},
                "landed": {"state": "landed", "into": "main", "commit": "b" * 40},
            }.get(job.landing),
            "parent": self.real(job.parent) if model.is_live(job.parent) else None,
            "depends_on": self.real(set(filter(model.is_live, job.deps))),
            "waiting_for": [] if job.state in FINISHED else self.real(model.waits(job)),
        }

    def check_histories(self):
        entries, cursor, more = [], None, True
        while more:
            page = self.board.human("events", cursor=cursor, limit=200)
            entries, cursor, more = entries + page["events"], page["next_cursor"], page["has_more"]
        for job in self.model.live():
            chain = [entry for entry in entries if entry["task_id"] == self.real(job.id)]
            assert self.board.history(self.real(job.id)) == chain[-50:]
            assert (chain[0]["from"], chain[0]["action"], chain[-1]["to"]) == (None, "create", job.state)
            for last, entry in pairwise(chain):
                edge = (entry["action"], entry["from"], entry["to"])
                assert last["to"] == entry["from"] and last["ts"] <= entry["ts"] and edge in EDGES, (last, entry)
                self.reached.add(edge)


def machine_on(board):
    randoms = st.randoms(use_true_random=True)

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.game = Comparison(board, set())

        # One rule, since hypothesis switches rules off at random and the deep states need them all.
        @rule(random=randoms)
        def take_turns(self, random):
            for _ in range(5):
                take_turn(self.game, random, note)

        def teardown(self):
            self.game.check_histories()

    return Machine


def take_turn(game, random, log):
    roll = random.random()
    if roll < 0.08:
        seconds = random.choice((1, 5, 60, 899, 900))
        log(f"{seconds} s pass")
        return game.pass_time(seconds)
    if roll < 0.16 and game.made:
        move = random.choice(game.made[-3:])  # a retry, at once or late
    elif roll < 0.26:
        move = random_move(game.model, random)
    else:
        move = novel_move(game.model, random, game.tried, refused=roll < 0.5)
    log(str(move))
    return game.play(move)
