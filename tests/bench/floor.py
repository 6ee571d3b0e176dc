"""Everyday `--json` calls beside the least that a program on the same libraries can take."""

import sys
from itertools import count
from statistics import median

from tests.bench.results import Row, Table, at_most
from tests.bench.script import Player, play_days
from tests.bench.timing import require, timed

TITLE = "Start-up"
ABOUT = (
    "The empty command imports typer and peewee, with the database drivers that SQLite does not need hidden, "
    "and prints a word. tam also starts with the garbage collector off, and then freezes what it has loaded. The "
    "tuned one does the same, and so is the least that any tam command could take."
)
EVERYDAY = ("status", "task list", "task show", "task next", "task next --claim", "task add", "task update")
EVERYDAY += ("task progress", "task done")
_EMPTY = """\
import sys
sys.modules.update(dict.fromkeys(["psycopg", "psycopg2", "psycopg2cffi", "pymysql", "MySQLdb"]))
import peewee, typer
app = typer.Typer()

@app.command()
def main():
    print("done", flush=True)
"""
_PROGRAMS = {"empty": f"{_EMPTY}app()\n", "tuned": f"import gc\ngc.disable()\n{_EMPTY}gc.freeze()\napp()\n"}


def run(bench):
    with bench.board(bench.medium) as board, Player(board, "json") as player:
        samples, turns = {name: [] for name in _PROGRAMS}, count()
        for name, text in _PROGRAMS.items():
            (board.folder / f"{name}.py").write_text(text)

        def time_an_empty_command():
            if (turn := next(turns) % 4) < len(_PROGRAMS):
                name = list(_PROGRAMS)[turn]
                done = timed([sys.executable, f"{name}.py"], env=board.env, cwd=board.folder, cpu=bench.cpu)
                require(done.out.strip() == "done", done)
                samples[name].append(done.ms)

        found = play_days([player], EVERYDAY, bench.rounds(41), time_an_empty_command)
    ms = {label: found[label, player] for label in EVERYDAY}
    empty, tuned, slowest = median(samples["empty"]), median(samples["tuned"]), max(ms, key=ms.get)
    yield Row("Slowest everyday `--json` call, to an empty command", ms[slowest] / empty, "×", at_most(1.2), slowest)
    yield Row("The same, to the tuned empty command", ms[slowest] / tuned, "×")
    floors = {"the empty command": empty, "the tuned empty command": tuned}
    rows = [[label, value, value / empty] for label, value in (floors | ms).items()]
    yield Table(f"On {bench.medium:,} tasks:", ("Command", "ms", "To the empty command"), rows)
