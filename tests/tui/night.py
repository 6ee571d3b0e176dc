"""A made-up night's run on a real repository: 20 tasks, with three to review, a question and a conflict."""

import os
import time
from contextlib import contextmanager
from unittest.mock import patch

from tam.engine.request import Work
from tam.service import Session, landings, run_records, supervision
from tests.support import git
from tests.support.board import Board
from tests.tui.lively import START, in_utc

CART = '''\
"""The shopping cart."""

from decimal import Decimal


class Cart:
    def __init__(self):
        self.lines = {}

    def add(self, book, copies=1):
        self.lines[book] = self.lines.get(book, 0) + copies

    def remove(self, book):
        del self.lines[book]

    def is_empty(self):
        return not self.lines

    def count(self):
        return sum(self.lines.values())

    def total(self):
        return sum(book.price * copies for book, copies in self.lines.items())
'''
_RESERVING = CART.replace(
    "        self.lines[book] = self",
    "        if not stock.reserve(book, copies):  # held for 15 minutes\n"
    '            raise SoldOut(f"only {stock.left(book)} left")\n        self.lines[book] = self',
).replace("import Decimal\n", "import Decimal\n\nfrom shop import stock\nfrom shop.stock import SoldOut\n")
_RESERVING = _RESERVING.replace("return sum(book.price", "total = sum(book.price") + "        return Decimal(total)\n"
_STOCK = (
    'class SoldOut(Exception):\n    """Too few copies are left."""\n\n\ndef reserve(book, copies):\n    return True\n'
)
# title, summary, files
_REVIEWS = (
    (
        "Reserve stock at checkout",
        "Adding to the cart now reserves stock. No overselling in 5,000 races.",
        {"shop/cart.py": _RESERVING, "shop/stock.py": _STOCK, "docs/stock.md": "# Stock\n\nHeld for 15 minutes.\n"},
    ),
    ("Set the refund rules", "Refund at once under €40 within 30 days.", {"docs/refunds.md": "# Refunds\n"}),
    ("Email the receipt", "Receipts go out as text and HTML.", {"shop/mail.py": "SUBJECT = 'Your receipt'\n"}),
)
_LANDED = (
    "Design the orders schema|Add the cart API|Build the cart page|Take card payments|Fix one-cent error in totals|"
    "Run browser tests in CI|Find authors without accents|Lazy-load book covers|Seed a test shop|Publish a sitemap|"
    "Fix focus order in search|Fix the flaky login test|Accept ISBN-10 in search"
)
_CHECK = {"command": "true", "passed": True, "seconds": 14}
_DATE = f"{START} +0000"


class Night:
    """Plays a run's writes through the product, on a clock that it moves."""

    def __init__(self, board, clock):
        self.board, self.clock, self.person = board, clock, board.human.session
        self.root = str(git.init({"shop/cart.py": CART}))
        git.git("branch", "tam/main")
        limits = {"budget_usd": 20.0, "max_tokens": None, "max_attempts": None, "until": None}
        new = {"host": "laptop", "agent": "claude", "target": "tam/main", "workers": 3, **limits}
        self.run = run_records.start_run(self.person, new, 86_400).id

    def begin(self, title, minutes=6, **options):
        task_id = self.board.add(title, **options)
        agent = self.board.agent(f"claude-{task_id % 3 + 1}")
        agent.session = Session(agent.session.settings, agent.session.caller._replace(run=self.run), self.board.store)
        agent("task.claim", id=task_id, lease_seconds=3600)
        self.clock[0] += 60 * minutes + task_id
        spent = {"tokens": 9_000 * minutes + 700 * task_id, "cost_usd": minutes * 0.07 + task_id / 100}
        supervision.note_attempt(self.person, task_id, 1, heard=int(self.clock[0]) - 20, **spent)
        return task_id, agent

    def hand_in(self, task_id, agent, summary, files, queued=False, start="tam/main"):
        base, branch = git.git("rev-parse", "tam/main"), f"tam/task-{task_id}"
        commit = git.branch(branch, files, start)
        supervision.note_attempt(self.person, task_id, self.board.task(task_id)["attempt"], check_result=_CHECK)
        landings.hand_in(agent.session, task_id, Work(self.root, branch, commit, base, "tam/main", queued), summary)
        return commit

    def land(self, title):
        task_id, agent = self.begin(title)
        git.git("update-ref", "refs/heads/tam/main", commit := self._commit_for(task_id, title))
        landings.hand_in(agent.session, task_id, Work(self.root, "tam/main", commit, None, "tam/main", True), "Done")
        check = {"commit": commit, "passed": True, "seconds": 14, "at": ""}
        landings.mark_landed(self.person, task_id, commit, "tam/main", commit, {"check": check})

    def _commit_for(self, task_id, title):
        return git.git("commit-tree", "tam/main^{tree}", "-p", "tam/main", "-m", f"{title}\n\nTam-Task: {task_id}")

    def review(self, title, summary, files):
        task_id, agent = self.begin(title, 11, review=True)
        self.hand_in(task_id, agent, summary, files)
        return task_id, agent

    def end(self, needs_person=False, state="finished", cause=None):
        progress = {"state": state, "reason": None, "cause": cause, "resumes_at": None, "paused_seconds": 754}
        run_records.end_run(self.person, self.run, progress, needs_person=needs_person)

    def play(self):
        for title in _LANDED.split("|"):
            self.land(title)
        for each in _REVIEWS:
            self.review(*each)
        task_id, agent = self.begin("Look up VAT by country", 2)
        agent("task.ask", id=task_id, text="Which rates should I use?", options=["The EU's service", "A fixed table"])
        agent("task.release", id=task_id)
        task_id, agent = self.begin("Quote shipping by weight", 9)
        supervision.block(self.person, task_id, "Three attempts could not resolve the conflict in shop/cart.py.")
        supervision.note_attempt(self.person, task_id, 1, outcome="conflict")
        for title in ("Handle payment webhooks", "Build the address form"):
            self.begin(title, 7)
        progress = {"state": "running", "reason": None, "cause": None, "resumes_at": None, "paused_seconds": 754}
        run_records.renew_run(self.person, self.run, progress, 86_400)


@contextmanager
def night(database, start=START):
    """An empty run in a new repository in the working folder. Its commits' ids are the same each time."""
    clock = [float(start or time.time())]
    dates = {"GIT_AUTHOR_DATE": _DATE, "GIT_COMMITTER_DATE": _DATE}
    with (
        patch("time.time", lambda: clock[0]),
        in_utc(),
        patch.dict(os.environ, dates),
        Board(database, "bookshop") as board,
    ):
        yield Night(board, clock)
