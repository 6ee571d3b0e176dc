"""What the soak's agents do. They crowd round the same few tasks, so that they race."""

from collections import deque
from itertools import count

from tests.soak.ledger import MARK, entry_of

# A call of the command line costs about a hundred calls over MCP.
CLI_SHARE = 0.02
IDLE = {"next": 40, "add": 14, "plan": 3, "snatch": 8, "finish_anothers": 6, "comment": 8, "read": 8, "follow": 5}
BUSY = {"progress": 35, "finish": 35, "heartbeat": 8, "release": 3, "abandon": 1, "comment": 6, "add": 8, "read": 4}
LEADING = {"accept": 50, "plan": 5, "add": 10, "comment": 10, "read": 10, "follow": 15}


class Gossip:
    """What the agents tell each other."""

    def __init__(self):
        self.recent = deque([1], maxlen=12)
        self.submissions = deque()


class Agent:
    def __init__(self, name, leads, random, gossip, cli, mcp, cli_share):
        self.name, self.leads, self.random, self.gossip = name, leads, random, gossip
        self.cli, self.mcp, self.cli_share = cli, mcp, cli_share
        self.ledger, self.numbers = [], count()
        self.held = self.cursor = self.unanswered = None

    def step(self):
        """Exactly one call."""
        if self.unanswered and self.random.random() < 0.5:
            operation, arguments = self.unanswered
            self.call(operation, **arguments)
        else:
            weights = LEADING if self.leads else BUSY if self.held else IDLE
            getattr(self, self.random.choices(list(weights), list(weights.values()))[0])()

    def call(self, operation, **arguments):
        channel = self.cli if self.random.random() < self.cli_share else self.mcp
        told = channel.call(operation, **arguments)
        self.ledger.append(entry_of(self.name, channel, operation, arguments, told))
        # These promise that a repeat adds nothing.
        repeatable = operation in ("task.add", "plan", "task.submit", "task.accept", "task.done")
        self.unanswered = (operation, arguments) if told.outcome == "killed" and repeatable else None
        data = told.data if told.outcome == "ok" else {}
        if operation == "task.submit" and data and data["task"]["state"] == "submitted":
            self.gossip.submissions.append((data["task"]["id"], data["task"]["submission"]["id"]))
        return data

    def mark(self):
        return f"{MARK}{self.name}-{next(self.numbers)}"

    def someones(self):
        return self.random.choice(list(self.gossip.recent))

    def draft(self, title):
        words = f"{title} " * self.random.choice((1, 20, 200))
        return {"title": title, "description": words, "tags": ["soak", self.name]}

    def add(self):
        task = self.draft(self.mark())
        if self.random.random() < 0.3:
            task["depends_on"] = [self.someones()]
        self.call("task.add", **task, idempotency_key=task["title"])

    def plan(self):
        name = self.mark()
        epic, first, *rest = ({"key": (key := f"{name}/{part}"), **self.draft(key)} for part in range(4))
        children = [task | {"parent": epic["key"], "depends_on": [first["key"]]} for task in rest]
        self.call("plan", name=name, tasks=[epic, first, *children])

    def take(self, operation, **arguments):
        if task := self.call(operation, lease_seconds=self.random.choice((5, 5, 30)), **arguments).get("task"):
            self.held = {"id": task["id"], "attempt": task["attempt"]}
            self.gossip.recent.append(task["id"])

    def next(self):
        self.take("task.next", claim=True)

    def snatch(self):
        self.take("task.claim", id=self.someones(), force=self.random.random() < 0.5)

    def keep(self, operation, **arguments):
        if not self.call(operation, **self.held, **arguments) and self.ledger[-1].outcome != "killed":
            self.held = None

    def progress(self):
        self.keep("task.progress", note=self.mark())

    def heartbeat(self):
        self.keep("task.heartbeat", lease_seconds=5)

    def finish(self):
        self.keep(self.random.choice(("task.done", "task.done", "task.submit")), summary=self.mark())
        self.held = None

    def release(self):
        self.keep("task.release", note=self.mark())
        self.held = None

    def abandon(self):
        self.heartbeat()
        self.held = None

    def finish_anothers(self):
        self.call("task.done", id=self.someones(), summary=self.mark())

    def accept(self):
        try:
            # Now and then it stays in the line, so that two leaders accept the same one.
            id, submission = (
                self.gossip.submissions[0] if self.random.random() < 0.2 else self.gossip.submissions.popleft()
            )
        except IndexError:
            return self.read()
        return self.call("task.accept", id=id, submission=submission)

    def comment(self):
        self.call("task.comment", id=self.someones(), text=self.mark())

    def read(self):
        reads = (("status", {}), ("task.show", {"id": self.someones()}), ("task.list", {"ready": True, "limit": 5}))
        operation, arguments = self.random.choice(reads)
        self.call(operation, **arguments)

    def follow(self):
        # A leader's pages are long enough to keep up with the writers, where a skip could happen.
        page = self.call("events", cursor=self.cursor, limit=200 if self.leads else 10)
        self.cursor = page.get("next_cursor", self.cursor)
