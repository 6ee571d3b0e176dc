"""What an agent asked and what it was told, kept outside the database."""

from typing import NamedTuple

MARK = "mark-"  # starts a text that only one request carries, so that its write can be found


class Entry(NamedTuple):
    agent: str
    channel: str
    operation: str
    outcome: str
    mark: str | None = None
    attempt: int | None = None  # the one that the request carried
    asked: list | None = None  # for new tasks: (title, description, tags, titles or ids it depends on, parent's title)
    task: list | None = None  # after a write: id, revision, state, attempt
    seen: list | None = None  # from the timeline: the entries' numbers
    message: str | None = None


def entry_of(agent, channel, operation, arguments, told):
    texts = (arguments.get(name) for name in ("title", "name", "note", "text", "summary"))
    mark = next((text for text in texts if text and text.startswith(MARK)), None)
    entry = Entry(agent, channel.name, operation, told.outcome, mark, arguments.get("attempt"))
    if operation in ("task.add", "plan"):
        fields = ("title", "description", "tags", "depends_on", "parent")
        entry = entry._replace(asked=[list(map(task.get, fields)) for task in arguments.get("tasks", [arguments])])
    if told.outcome != "ok":
        return entry._replace(message=told.data)
    if operation == "events":
        return entry._replace(seen=[event["seq"] for event in told.data["events"]])
    if operation != "task.comment" and (told.data.get("changed") or told.data.get("deduplicated") is False):
        return entry._replace(task=[told.data["task"][name] for name in ("id", "revision", "state", "attempt")])
    return entry
