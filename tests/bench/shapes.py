"""What the boards hold, in terms that tam and every peer can load. The same size and shape give the same tasks."""

import json
import random
from typing import NamedTuple

PROJECT = "web"
RARE_TAG = "rare"  # on task 2 alone
COMMON_TAG = "backend"  # on a quarter of the tasks
_TAGS = (COMMON_TAG, "frontend", "docs", "bug")
_VERBS = ("Add", "Fix", "Remove", "Rename", "Document", "Test", "Cache", "Retry", "Validate", "Migrate")
_VOCABULARY = """the a of to in and with when after before should must request parser session token cache index query
    schema config export upload button dialog timeout retry worker queue release branch build locale header cursor
    payload fixture endpoint migration permission dashboard notification Übersetzung naïve 設定"""
_WORDS = _VOCABULARY.split()


class Item(NamedTuple):
    id: int
    title: str
    description: str
    state: str  # as in tam, or "lapsed": in progress on a lease that ended
    priority: int
    tags: tuple[str, ...]
    depends_on: tuple[int, ...] = ()
    parent: int | None = None
    project: str = PROJECT


def _standard(item, size):
    """Of every ten, 1 to 6 are to do, 7 is in progress and the rest are done. Every fifth needs the one before."""
    state = "planned" if 1 <= item.id % 10 <= 6 else "in_progress" if item.id % 10 == 7 else "completed"
    return item._replace(state=state, depends_on=(item.id - 1,) if item.id % 5 == 0 else ())


def _mostly(state):
    """All but the newest 20."""
    return lambda item, size: item._replace(state=state) if item.id <= size - 20 else item._replace(priority=5)


def _mostly_waiting(item, size):
    """All wait for task 1, which is in progress, except the last 20 in pick order."""
    if item.id == 1:
        return item._replace(state="in_progress")
    return item._replace(depends_on=(1,)) if item.id <= size - 20 else item._replace(priority=5)


def _untidy(item, size):
    """A tenth each is cancelled, awaiting review, or held by an agent that went away."""
    item = _standard(item, size)
    return item._replace(state={6: "submitted", 7: "lapsed", 8: "cancelled"}.get(item.id % 10, item.state))


def _neglected(item, size):
    """The common tag is all done. Of the rest, a third waits for a cancelled task, and a third is assigned."""
    if item.id == 1:
        return item._replace(state="cancelled")
    if COMMON_TAG in item.tags:
        return item._replace(state="completed")
    return (item._replace(depends_on=(1,)), item._replace(state="assigned"), item)[item.id % 3]


def _many_projects(item, size):
    """A hundred tasks in each; the first hundred are in `PROJECT`."""
    return _standard(item, size)._replace(project=PROJECT if item.id <= 100 else f"project-{(item.id - 1) // 100}")


SHAPES = {
    "standard": _standard,
    "real_text": _standard,  # descriptions of 3.5 kB on average
    "long_log": _standard,  # see `items_of`
    "chain": lambda item, size: item._replace(depends_on=(item.id - 1,) if item.id > 1 else ()),
    "wide": lambda item, size: item._replace(parent=1 if item.id > 1 else None),
    "mostly_done": _mostly("completed"),
    "mostly_waiting": _mostly_waiting,
    "untidy": _untidy,
    "neglected": _neglected,
    "many_projects": _many_projects,
    "flat": lambda item, size: item,  # all ready
}


def items_of(size, shape="standard", real_board=None):
    """For `long_log`, the size is the number of events of task 1, on a board of 100."""
    texts = _real_texts(real_board) if shape == "real_text" and real_board else _made_up_texts(shape == "real_text")
    size = 100 if shape == "long_log" else size
    items = []
    for number in range(1, size + 1):
        title, description = texts[number % len(texts)]
        tags = (_TAGS[number % len(_TAGS)], *([RARE_TAG] if number == 2 else []))
        item = Item(number, f"{title} ({number})", description, "planned", 1 + number // 7 % 4, tags)
        items.append(SHAPES[shape](item, size))
    return items


def _real_texts(path):
    tasks = json.loads(path.read_text(encoding="utf-8"))["tasks"]
    return [(task["title"], task.get("description", "")) for task in tasks]


def _made_up_texts(long):
    chance = random.Random(1)

    def sentence():
        return " ".join(chance.choices(_WORDS, k=chance.randint(6, 14))).capitalize() + "."

    def description():
        if not long:
            return sentence()
        paragraphs = (" ".join(sentence() for _ in range(5)) for _ in range(chance.randint(1, 19)))
        return "\n\n".join(paragraphs)

    nouns = _WORDS[12:-3]
    return [(f"{chance.choice(_VERBS)} the {' '.join(chance.sample(nouns, 3))}", description()) for _ in range(613)]
