"""Every reader, on seeded mutations of its sample: an import or a refusal with its place, and nothing else."""

import copy
import io
import json
import random
import shutil

import pytest

from tam.errors import Invalid
from tam.exchange.formats import FOREIGN
from tam.exchange.native import NativeBatch
from tam.exchange.source import CHUNK, RECORD_LIMIT, Source
from tests.exchange.moving import exported, faults, imported
from tests.exchange.reading import SAMPLES, written
from tests.exchange.test_export import lived_in
from tests.support.board import Board

ROUNDS = 60
PIECES = [
    *(b'"', b"'", b",", b";", b"\n", b"\r", b"\0", b"\xff", b"{", b"}", b"[", b"]", b":", b"\\", b"@", b"&a ", b"*a"),
    *(b"\n---\n", b"\\ud800", b"9" * 5000, b"-1", b"0000-00-00", b"31/31/31 99:99", "²٣".encode(), b"? [x]: y\n"),
]
VALUES = [None, True, 0, -1, 2**70, 1.5, float("inf"), "", " ", "x", "\ud800", "\0", "0001-01-01T00:00:00+09:00"]
VALUES += [[], [None], [[1]], [{}], {}, {"nodes": 1}, {"id": {}}, "y" * 3000, "9999-12-31T23:59:59Z", 2**53 - 1]


def with_bytes_changed(chance, content):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        content = content[:at] + chance.choice([b"", *PIECES]) + content[at + chance.choice([0, 0, 1, 7]) :]
    return content


def with_a_value_changed(chance, documents):
    documents = copy.deepcopy(documents)
    places, holders = [], [documents]
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                holders.append(holder[key])
    holder, key = chance.choice(places)
    holder[key] = chance.choice(VALUES)
    return "\n".join(map(json.dumps, documents)).encode()


def survives(board, path, **options):
    """Whether it was imported."""
    board.human("project.add", name=(name := f"p{len(board.human('project.list'))}"))
    board.human = board.actor(project=name)
    try:
        imported(board, path, **options)
    except Invalid as refusal:
        assert refusal.details["line"] >= 1
        return False
    return True


def fuzz(board, folder, content, documents=None):
    chance, outcomes = random.Random(len(content)), set()
    for round_number in range(ROUNDS):
        if documents and round_number % 3:
            changed = with_a_value_changed(chance, documents)
        else:
            changed = with_bytes_changed(chance, content)
        outcomes.add(survives(board, written(folder, changed)))
    assert outcomes == {True, False}
    assert exported(board, all_projects=True).endswith('{"type":"end"}\n')


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("*.*") if path.suffix != ".md"))
def test_a_changed_file(sqlite_board, tmp_path, name):
    content, documents = (SAMPLES / name).read_bytes(), None
    if ".json" in name:
        documents = list(map(json.loads, content.splitlines() if name.endswith("l") else [content]))
    fuzz(sqlite_board, tmp_path, content, documents)
    assert faults(sqlite_board) == []


def test_a_changed_export(sqlite_board, tmp_path):
    with Board(str(tmp_path / "source.db3")) as source:
        content = exported(lived_in(source)).encode()
    fuzz(sqlite_board, tmp_path, content, list(map(json.loads, content.splitlines())))
    assert {fault["check"] for fault in faults(sqlite_board)} <= {"history"}


def test_a_changed_backlog(sqlite_board, tmp_path):
    folder, chance, outcomes = shutil.copytree(SAMPLES / "backlog", tmp_path / "backlog"), random.Random(1), set()
    files = [folder / "config.yml", *folder.glob("tasks/task-2 *"), *folder.glob("milestones/*")]
    for _ in range(ROUNDS):
        content = (path := chance.choice(files)).read_bytes()
        path.write_bytes(with_bytes_changed(chance, content))
        outcomes.add(survives(sqlite_board, folder))
        path.write_bytes(content)
    assert (outcomes, faults(sqlite_board)) == ({True, False}, [])


class Endless(io.TextIOBase):
    def __init__(self, line):
        self.line, self.given = line, 0

    def read(self, size):
        self.given += size
        assert self.given < 3 * RECORD_LIMIT, "it reads on and on"
        return "x" * size

    def readline(self, size):
        return self.read(min(size, CHUNK)) + "\n" if self.line else self.read(size)


@pytest.mark.parametrize(
    ("name", "start", "in_lines"),
    [
        ("beads", '{"title": "', False),
        ("taskwarrior", '[{"description": "', False),
        ("task-master", '{"tasks": [{"title": "', False),
        ("github", '[{"title": "', False),
        ("tam", '{"format": "', False),
        ("csv", "Title\n", False),
        ("csv", 'Title\n"', True),
    ],
)
def test_a_record_with_no_end_is_refused_at_the_limit(name, start, in_lines):
    source = Source("endless", Endless(in_lines), head=start)
    with pytest.raises(Invalid, match="limit of 32 MiB"):
        list(FOREIGN[name].read(source) if name in FOREIGN else NativeBatch(source, None).read())


def test_a_huge_backlog_file_is_refused(sqlite_board, tmp_path):
    with written(tmp_path, "---\n", "tasks/task-1 - a.md").open("ab") as file:
        file.truncate(2 * RECORD_LIMIT)
    with pytest.raises(Invalid, match="limit of 32 MiB"):
        imported(sqlite_board, tmp_path)
